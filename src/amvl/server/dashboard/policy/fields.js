// The policy's boxes, built from whichever fields the server has, and what is typed in them.

import { el } from "../core/dom.js";
import { CHOICES, GROUPS } from "./help.js";
import { state } from "../core/state.js";

const NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;
const IN_THOUSANDS = /^[1-9]\d{0,2}([, ]\d{3})+(\.\d+)?$/;

function control(name, value, usual) {
  if (typeof value === "boolean") return el("input", { type: "checkbox", defaultChecked: value });
  if (name in CHOICES) {
    const choices = [...new Set([...CHOICES[name], value])];
    return el("select", {}, choices.map((each) => new Option(each, each, each === value, each === value)));
  }
  // Only a setting that is off by default can be off.
  const placeholder = usual === null ? "off" : "";
  const inputMode = typeof usual === "string" ? "text" : "decimal";
  return el("input", { defaultValue: value ?? "", placeholder, inputMode, autocomplete: "off" });
}

/** A card for each group of settings. `defaults` is the default preset. */
export function cards(policy, defaults) {
  function field([name, help]) {
    const input = Object.assign(control(name, policy[name], defaults[name]), { name, disabled: !state.write });
    const label = el("span", {}, el("code", {}, name), el("span.muted.small", {}, help));
    return el("label.field", {}, label, input, el("span.error.small"));
  }

  const known = Object.assign({}, ...Object.values(GROUPS));
  const others = Object.keys(policy).filter((name) => !(name in known));
  const groups = { ...GROUPS, Other: Object.fromEntries(others.map((name) => [name, ""])) };
  return Object.entries(groups).flatMap(([title, help]) => {
    const fields = Object.entries(help).filter(([name]) => name in policy);
    return fields.length ? el("div.card.stack", {}, el("h3", {}, title), fields.map(field)) : [];
  });
}

/** `{value}`, or `{fault}` if the box holds no value. The server judges ranges. */
export function readField(input, usual) {
  if (input.type === "checkbox") return { value: input.checked };
  const typed = input.value.trim();
  if (typeof usual === "string") return { value: typed };
  if (typed === "") return usual === null ? { value: null } : { fault: `Enter a number. The default is ${usual}.` };
  const digits = IN_THOUSANDS.test(typed) ? typed.replace(/[, ]/g, "") : typed;
  if (NUMBER.test(digits) && Number.isFinite(Number(digits))) return { value: Number(digits) };
  if (/^\d*,\d+$/.test(typed)) return { fault: `Write a decimal with a point, as in ${typed.replace(",", ".")}.` };
  return { fault: usual === null ? "Enter a number, or leave it empty for off." : `Enter a number, such as ${usual}.` };
}

export function markFault(input, fault = "") {
  input.ariaInvalid = String(Boolean(fault));
  input.nextSibling.textContent = fault;
}
