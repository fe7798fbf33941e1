// A scope's memories, a page at a time, newest first.

import { call, latestOnly } from "./api.js";
import { byId, empty, failure, options } from "./dom.js";
import { memoryRow, redraw, STATES, TIERS } from "./memory.js";
import { on, state } from "./state.js";

const PAGE = 25;
const show = latestOnly();
let cursors = [null]; // Of each page up to this one: the server only pages one way.
let next = null;

function nothing() {
  if (byId("tier").value !== "all" || !["current", "all"].includes(byId("state").value)) {
    return empty("No memories match", "Try another tier or state.");
  }
  const advice = state.write ? "Add one, or let an agent store some." : "They appear once an agent stores some.";
  return empty("No memories in this scope yet", advice);
}

function drawPager(cursor) {
  next = cursor;
  byId("newer").disabled = cursors.length === 1;
  byId("older").disabled = next === null;
  byId("page").textContent = `Page ${cursors.length}`;
}

function draw({ memories, cursor }) {
  if (!memories.length && cursor === null && cursors.length > 1) return turnTo(cursors.slice(0, -1));
  redraw(byId("memories"), ...(memories.length ? memories.map((each) => memoryRow(each)) : [nothing()]));
  drawPager(cursor);
}

function load() {
  if (byId("browse").hidden) return;
  const tier = byId("tier").value;
  const query = {
    scope: state.scope,
    tier: tier === "all" ? null : tier,
    state: byId("state").value,
    newest_first: true,
    limit: PAGE,
    cursor: cursors.at(-1),
  };
  show(call("GET", "/v1/memories", { query }), draw, (error) => {
    byId("memories").replaceChildren(failure(error));
    drawPager(null);
  });
}

function turnTo(trail) {
  cursors = trail;
  next = null;
  load();
}

export function startBrowse() {
  const restart = () => turnTo([null]);
  byId("tier").append(...options(["all", ...TIERS]));
  byId("state").append(...options(["current", ...STATES, "all"]));
  byId("tier").onchange = byId("state").onchange = restart;
  byId("older").onclick = () => next !== null && turnTo([...cursors, next]);
  byId("newer").onclick = () => cursors.length > 1 && turnTo(cursors.slice(0, -1));
  on("scope", restart);
  on("change", load);
  on("show:browse", load);
}
