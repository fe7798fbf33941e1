// A memory's text. Only the start of a long one enters the page until it is asked for.

import { button, el } from "../core/dom.js";
import { count } from "../core/format.js";

const CHARACTERS = 360;
const LINES = 5;

export function opening(text) {
  const lines = text.slice(0, CHARACTERS).split("\n").slice(0, LINES).join("\n");
  // The cut may fall inside a surrogate pair.
  return lines === text ? text : `${lines.replace(/[\ud800-\udbff]$/, "")}…`;
}

export const quoted = (text) => el("blockquote", {}, clamped(text));

export function clamped(text, preview = opening(text)) {
  const body = el("p.text", { dir: "auto" }, preview);
  if (preview === text) return body;
  const more = `Show all ${count([...text].length)} characters`;
  const toggle = button(more, flip, ".quiet");
  toggle.ariaExpanded = "false";

  function flip() {
    const expanded = body.classList.toggle("expanded");
    body.textContent = expanded ? text : preview;
    toggle.textContent = expanded ? "Show less" : more;
    toggle.ariaExpanded = String(expanded);
  }

  return el("div", {}, body, toggle);
}
