// Modal dialogs. The browser's own element traps focus, and closes on Escape.

import { button, el } from "./dom.js";

export function openDialog(title, ...content) {
  const body = el("div.stack", {}, el("h2", {}, title), ...content);
  const dialog = el("dialog", { ariaLabel: title, onclose: () => dialog.remove() }, body);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

export const closer = (label) => button(label, ({ target }) => target.closest("dialog").close());

/** Runs `action` on confirmation. If that fails, the dialog stays open and says why. */
export function ask({ title, content, verb, destructive = false, action }) {
  const error = el("p.error", { role: "alert" });
  const submit = el(destructive ? "button.destructive" : "button.primary", {}, verb);
  const buttons = el("div.row.end", {}, closer("Cancel"), submit);
  const form = el("form.stack", {}, content, error, buttons);
  const dialog = openDialog(title, form);
  form.onsubmit = async (event) => {
    event.preventDefault();
    submit.disabled = true;
    try {
      await action();
      dialog.close();
    } catch ({ message }) {
      error.textContent = message;
      submit.disabled = false;
    }
  };
}
