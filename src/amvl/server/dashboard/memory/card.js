// One memory, and what can be done to it.

import { deleteMemory } from "./deletion.js";
import { closer, openDialog } from "../core/dialogs.js";
import { button, el, toast } from "../core/dom.js";
import { editMemory } from "./editor.js";
import { moment, plural } from "../core/format.js";
import { panel } from "../core/panel.js";
import { done, isEditable, readHistory, update } from "./requests.js";
import { state } from "../core/state.js";
import { clamped } from "./text.js";

export const TIERS = ["hot", "warm", "cold"];
export const STATES = ["active", "summarised", "scheduled", "superseded", "expired"];

const badge = (name) => el("span", { className: `badge ${name}` }, name);
const fact = (text) => el("bdi", {}, text);
const edited = (memory) => memory.edited_at && `edited ${moment(memory.edited_at)}`;

function facts(memory, dates = [moment(memory.at), edited(memory)]) {
  return [
    badge(memory.state === "active" ? memory.tier : memory.state),
    memory.kind !== "original" && badge(memory.kind),
    memory.pinned && badge("pinned"),
    memory.key && fact(`key: ${memory.key}`),
    memory.speaker && fact(`by ${memory.speaker}`),
    fact(`value ${memory.value.toFixed(2)}`),
    ...dates.filter(Boolean).map(fact),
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

function showHistory(memory) {
  function form(each) {
    const footer = el("div.row.facts", {}, facts(each, [edited(each) ?? moment(each.at)]));
    return el("article.memory", {}, clamped(each.text), footer, details(each));
  }

  const draw = (forms) => [
    el("p.muted", {}, forms.length > 1 ? "Newest first." : "This memory has not been changed."),
    el("div.list", {}, forms.reverse().map(form)),
  ];
  // Focus starts here rather than on Close, which a long history would push out of sight.
  const content = el("div", { tabIndex: -1, autofocus: true });
  openDialog("History", content, el("div.row.end", {}, closer("Close")));
  panel(content, { read: () => readHistory(memory), draw })();
}

async function togglePin(memory) {
  await update(memory, { pinned: !memory.pinned });
  done(memory.pinned ? "Unpinned" : "Pinned");
}

function actions(memory) {
  const action = (name, run, label = name) => {
    const attempt = async () => run(memory);
    const node = button(label, () => attempt().catch((error) => toast(error.message)), ".quiet");
    node.dataset.focus = `${name} ${memory.id}`;
    return node;
  };
  const editable = state.write && isEditable(memory);
  return el(
    "div.actions",
    {},
    editable && action("Pin", togglePin, memory.pinned ? "Unpin" : "Pin"),
    editable && action("Edit", editMemory),
    action("History", showHistory),
    state.write && action("Delete", deleteMemory),
  );
}

export function memoryRow(memory, preview) {
  const footer = el("div.row.facts", {}, facts(memory), actions(memory));
  return el("article.memory", {}, clamped(memory.text, preview), footer);
}
