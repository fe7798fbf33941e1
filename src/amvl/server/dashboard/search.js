// Searches, and explains each score.

import { call, latestOnly } from "./api.js";
import { byId, el, empty, failure, meter } from "./dom.js";
import { memoryRow, redraw } from "./memory.js";
import { on, state } from "./state.js";
import { opening } from "./text.js";
import { workCard } from "./work.js";

const MEANINGS = {
  vector: "How near its meaning is to the query's",
  keyword: "Words shared with the query, the rarest counting most",
  conversation: "What it takes from neighbouring turns",
  speaker: "The query names its speaker",
  time: "It fits a time that the query names or asks for",
  prior: "How much it says, whatever the query",
  recency: "It is the newer of two near-identical statements",
};
const show = latestOnly();
let asked = null;

function explanation({ score, parts }, scale) {
  const all = Object.entries(parts);
  const bar = ([name, part]) =>
    Object.assign(meter(name, part / scale, part.toFixed(3)), { title: MEANINGS[name] ?? "" });
  return el(
    "div.parts",
    {},
    el("p.score", {}, "Score", el("span", {}, score.toFixed(3))),
    all.filter(([, part]) => part !== 0).map(bar),
  );
}

function preview({ memory, passage }) {
  return !passage || memory.text.startsWith(passage) ? opening(memory.text) : `…${opening(passage)}`;
}

function draw({ hits, work }) {
  // One scale for every hit, so that bars can be compared down the list.
  const scale = Math.max(...hits.flatMap((hit) => Object.values(hit.parts).map(Math.abs)));
  const row = (hit) => el("div.hit", {}, memoryRow(hit.memory, preview(hit)), explanation(hit, scale));
  const none = empty("Nothing found", "This scope may be empty. Check the scope at the top of the page.");
  const list = el("div.card.list", {}, hits.length ? hits.map(row) : none);
  redraw(byId("results"), el("div.found", {}, list, workCard(work)));
}

const notice = (content) => byId("results").replaceChildren(el("div.card", {}, content));

function search() {
  if (asked === null) return;
  // Looking must not change what is looked at.
  const body = { scope: state.scope, query: asked, k: Number(byId("k").value), learn: false };
  show(call("POST", "/v1/recall", { body }), draw, (error) => notice(failure(error)));
}

export function startSearch() {
  byId("search-form").onsubmit = (event) => {
    event.preventDefault();
    asked = byId("query").value;
    search();
  };
  byId("k").onchange = search;
  on("scope", search);
  on("change", search);
  notice(
    empty(
      "See what an agent would recall, and why",
      "Each hit comes with the parts of its score. Searching here changes no memory's value.",
    ),
  );
}
