// One memory, and what can be done to it.

import { call } from "./api.js";
import { ask, closer, openDialog } from "./dialogs.js";
import { button, el, toast } from "./dom.js";
import { editMemory, pathOf, write } from "./editor.js";
import { moment, plural } from "./format.js";
import { state } from "./state.js";
import { clamped, opening } from "./text.js";

export const TIERS = ["hot", "warm", "cold"];
export const STATES = ["active", "summarised", "superseded", "expired"];

const badge = (name) => el("span", { className: `badge ${name}` }, name);
const fact = (text) => el("bdi", {}, text);

function facts(memory) {
  return [
    badge(memory.state === "active" ? memory.tier : memory.state),
    memory.kind !== "original" && badge(memory.kind),
    memory.pinned && badge("pinned"),
    memory.key && fact(`key: ${memory.key}`),
    memory.speaker && fact(`by ${memory.speaker}`),
    fact(`value ${memory.value.toFixed(2)}`),
    fact(moment(memory.at)),
  ];
}

function details(memory) {
  const rows = Object.entries({
    id: memory.id,
    used: plural(memory.uses, "time", "times"),
    volatility: memory.volatility,
    conversation: memory.conversation,
    expires: memory.expires_at && moment(memory.expires_at),
    metadata: Object.keys(memory.metadata).length && JSON.stringify(memory.metadata),
  }).filter(([, value]) => value);
  const list = el("dl", {}, rows.flatMap(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]));
  return el("details.facts", {}, el("summary", {}, "Details"), list);
}

async function showHistory(memory) {
  const { memories } = await call("GET", `${pathOf(memory)}/history`, { query: { scope: memory.scope } });
  const form = (each) =>
    el("article.memory", {}, clamped(each.text), el("div.row.facts", {}, facts(each)), details(each));
  openDialog(
    "History",
    el("p.muted", {}, memories.length > 1 ? "Newest first." : "This memory has not been changed."),
    el("div.list", {}, memories.reverse().map(form)),
    el("div.row.end", {}, closer("Close")),
  );
}

function togglePin(memory) {
  const body = { scope: memory.scope, pinned: !memory.pinned };
  return write(body.pinned ? "Pinned" : "Unpinned", "PATCH", pathOf(memory), { body });
}

function confirmDelete(memory) {
  const reach = memory.state === "superseded" ? "Its key's other versions stay." : "Its history is erased too.";
  ask({
    title: "Delete this memory?",
    content: [
      el("p.text", { dir: "auto" }, opening(memory.text)),
      el("p.muted", {}, `${reach} This cannot be undone.`),
    ],
    verb: "Delete",
    destructive: true,
    action: () => write("Deleted", "DELETE", pathOf(memory), { query: { scope: memory.scope } }),
  });
}

function actions(memory) {
  const action = (name, run, label = name) => {
    const attempt = async () => run(memory);
    const node = button(label, () => attempt().catch((error) => toast(error.message)), ".quiet");
    node.dataset.focus = `${name} ${memory.id}`;
    return node;
  };
  const editable = state.write && ["active", "summarised"].includes(memory.state);
  return el(
    "div.actions",
    {},
    editable && action("Pin", togglePin, memory.pinned ? "Unpin" : "Pin"),
    editable && action("Edit", editMemory),
    action("History", showHistory),
    state.write && action("Delete", confirmDelete),
  );
}

export function memoryRow(memory, preview) {
  const footer = el("div.row.facts", {}, facts(memory), actions(memory));
  return el("article.memory", {}, clamped(memory.text, preview), footer);
}

/** Replaces a list without sending a keyboard user back to the top of the page. */
export function redraw(container, ...rows) {
  const focused = document.activeElement?.dataset.focus;
  container.replaceChildren(...rows);
  if (focused) container.querySelector(`[data-focus="${CSS.escape(focused)}"]`)?.focus();
}
