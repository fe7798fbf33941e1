// The forms that add and correct a memory.

import { call } from "./api.js";
import { ask } from "./dialogs.js";
import { el, options, toast } from "./dom.js";
import { announce, state } from "./state.js";

export const pathOf = (memory) => `/v1/memories/${encodeURIComponent(memory.id)}`;

export async function write(done, ...request) {
  await call(...request);
  toast(done);
  announce("change");
}

const labelled = (name, input) => el("label", {}, name, input);
const textBox = (value) => el("textarea", { value, rows: 5, required: true, dir: "auto" });

function volatilityBox(value, ...extra) {
  const select = el("select", {}, options([...extra, "lasting", "normal", "fleeting"]));
  return Object.assign(select, { value });
}

export function addMemory() {
  const text = textBox("");
  const key = el("input", { placeholder: "Names a fact that can change, such as home" });
  const volatility = volatilityBox("automatic", "automatic");
  const pinned = el("input", { type: "checkbox" });
  ask({
    title: "Add a memory",
    content: [
      labelled("Text", text),
      labelled("Key (optional)", key),
      labelled("Volatility", volatility),
      el("label.inline", {}, pinned, "Pin it, so that it is in every prompt"),
    ],
    verb: "Save",
    action() {
      const body = { scope: state.scope, text: text.value };
      if (volatility.value !== "automatic") body.volatility = volatility.value;
      if (key.value) body.key = key.value;
      if (pinned.checked) body.pinned = true;
      return write("Added", "POST", "/v1/memories", { body });
    },
  });
}

export function editMemory(memory) {
  const inputs = { text: textBox(memory.text), volatility: volatilityBox(memory.volatility) };
  // Compared with what the box held, since it rewrites line endings.
  const before = { text: inputs.text.value, volatility: memory.volatility };
  ask({
    title: "Edit this memory",
    content: [
      labelled("Text", inputs.text),
      labelled("Volatility", inputs.volatility),
      el("p.muted.small", {}, "The earlier text stays in its history, but is no longer searched."),
    ],
    verb: "Save",
    async action() {
      const changed = Object.keys(inputs).filter((name) => inputs[name].value !== before[name]);
      if (!changed.length) return;
      const changes = Object.fromEntries(changed.map((name) => [name, inputs[name].value]));
      if (changes.text && memory.text.includes("\r\n")) changes.text = changes.text.replaceAll("\n", "\r\n");
      await write("Saved", "PATCH", pathOf(memory), { body: { scope: memory.scope, ...changes } });
    },
  });
}
