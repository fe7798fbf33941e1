// The policy's form, built from whichever fields the server has.

import { call } from "./api.js";
import { ask } from "./dialogs.js";
import { button, byId, el } from "./dom.js";
import { plural } from "./format.js";
import { CHOICES, DELETING_FIELDS, GROUPS, PRESETS } from "./policy-help.js";
import { announce, on, state } from "./state.js";

let saved = {};
const inputs = new Map();

function control(name, value) {
  if (typeof value === "boolean") return el("input", { type: "checkbox", defaultChecked: value });
  if (name in CHOICES) {
    const choices = [...new Set([...CHOICES[name], value])];
    return el("select", {}, choices.map((each) => new Option(each, each, each === value, each === value)));
  }
  const inputMode = typeof value === "number" ? "decimal" : "text";
  return el("input", { defaultValue: value ?? "", placeholder: "none", inputMode, autocomplete: "off" });
}

/** A null says nothing of its field's type, so what is not a number goes as typed for the server to judge. */
function read(name, input) {
  if (input.type === "checkbox") return input.checked;
  const typed = input.value.trim();
  if (typed === "") return null;
  return typeof saved[name] !== "string" && Number.isFinite(Number(typed)) ? Number(typed) : typed;
}

function edits() {
  const values = [...inputs].map(([name, input]) => [name, read(name, input)]);
  return Object.fromEntries(values.filter(([name, value]) => value !== saved[name]));
}

function markEdits() {
  const changes = edits();
  const number = Object.keys(changes).length;
  for (const [name, input] of inputs) input.classList.toggle("changed", name in changes);
  byId("policy-save").disabled = !number;
  byId("policy-status").textContent = number ? plural(number, "unsaved change", "unsaved changes") : "";
  byId("policy-error").textContent = "";
}

function field([name, help]) {
  const input = Object.assign(control(name, saved[name]), { name, disabled: !state.write });
  inputs.set(name, input);
  const label = el("span", {}, el("code", {}, name), el("span.muted.small", {}, help));
  return el("label.field", {}, label, input);
}

function draw(policy) {
  saved = policy;
  inputs.clear();
  const known = Object.assign({}, ...Object.values(GROUPS));
  const others = Object.keys(policy).filter((name) => !(name in known));
  const groups = { ...GROUPS, Other: Object.fromEntries(others.map((name) => [name, ""])) };
  const cards = Object.entries(groups).flatMap(([title, help]) => {
    const fields = Object.entries(help).filter(([name]) => name in policy);
    return fields.length ? el("div.card.stack", {}, el("h3", {}, title), fields.map(field)) : [];
  });
  byId("policy-fields").replaceChildren(...cards);
  markEdits();
}

async function save(body) {
  draw(await call("PATCH", "/v1/policy", { body }));
  byId("policy-status").textContent = "Saved";
  announce("change");
}

const warning = (what) => el("p.error", {}, `${what} This applies to every scope, and cannot be undone.`);

async function submit() {
  const changes = edits();
  const current = await call("GET", "/v1/policy"); // Someone may have changed it since it was drawn.
  const deleting = Object.keys(DELETING_FIELDS).filter((name) => changes[name] != null);
  // With eviction on, nearly every setting bears on what is deleted.
  if (current.evict_below != null && !("evict_below" in changes)) deleting.push("evict_below");
  if (!deleting.length) return save({ changes });
  ask({
    title: "This change deletes memories",
    content: deleting.map((name) => warning(DELETING_FIELDS[name](changes[name] ?? current[name]))),
    verb: "Save and allow deletion",
    destructive: true,
    action: () => save({ changes }),
  });
}

function presetButton([preset, { does, deletes }]) {
  const confirm = () =>
    ask({
      title: `Use the ${preset} preset?`,
      content: [el("p", {}, `${does} It replaces every setting.`), deletes && warning(deletes)].filter(Boolean),
      verb: deletes ? "Apply and allow deletion" : "Apply",
      destructive: Boolean(deletes),
      action: () => save({ preset }),
    });
  return Object.assign(button(preset, confirm), { title: does });
}

function load() {
  if (Object.keys(edits()).length) return;
  call("GET", "/v1/policy").then(draw, (error) => {
    inputs.clear();
    byId("policy-fields").replaceChildren(el("p.error", { role: "alert" }, error.message));
  });
}

export function startPolicy() {
  const form = byId("policy-form");
  form.onsubmit = (event) => {
    event.preventDefault();
    submit().catch((error) => (byId("policy-error").textContent = error.message));
  };
  form.oninput = markEdits;
  form.onreset = () => setTimeout(markEdits); // The event comes before the values go back.
  byId("presets").append("Presets", ...Object.entries(PRESETS).map(presetButton));
  on("show:policy", load);
}
