// The one way that a part of the page is filled from the server.
//
// A panel never shows one subject's data under another's name: it is cleared as soon as it is asked
// for something else, and a reply that a later request has overtaken is dropped.

import { button, el } from "./dom.js";

const loading = () => el("p.empty.loading", { role: "status" }, "Loading…");

const failure = (error, retry) =>
  el("div.empty", {}, el("p.error", { role: "alert" }, error.message), button("Try again", retry));

/** Replaces a list without sending a keyboard user back to the top of the page. */
function redraw(container, nodes) {
  const focused = document.activeElement?.dataset.focus;
  container.replaceChildren(...nodes);
  if (focused) container.querySelector(`[data-focus="${CSS.escape(focused)}"]`)?.focus();
}

/**
 * Makes `load(subject)`, which fills `container` with the nodes of `draw(await read(subject))`.
 * If `draw` returns nothing, what is there stays. So it does when a refresh fails, if there is an
 * `outdated` to say so.
 */
export function panel(container, { read, draw, outdated }) {
  let latest;
  let drawn = null;

  return async function load(subject = {}) {
    const request = (latest = Symbol());
    const name = JSON.stringify(subject);
    if (name !== drawn) {
      drawn = null;
      container.replaceChildren(loading());
    }
    container.ariaBusy = "true";
    try {
      const reply = await read(subject);
      if (request !== latest) return;
      const nodes = draw(reply);
      if (nodes) redraw(container, [nodes].flat());
      drawn = name;
    } catch (error) {
      if (request !== latest) return;
      if (drawn && outdated) return outdated(error);
      drawn = null;
      container.replaceChildren(failure(error, () => load(subject)));
    } finally {
      if (request === latest) container.ariaBusy = "false";
    }
  };
}
