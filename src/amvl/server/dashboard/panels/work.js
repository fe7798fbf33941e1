// What a search cost.

import { el, meter } from "../core/dom.js";
import { compact, ms, plural } from "../core/format.js";

const UNLIMITED = 2 ** 40;

export function workMeters(used, budget) {
  const row = ([name, most]) => {
    const limit = most >= UNLIMITED ? "∞" : compact(most);
    return meter(name, used[name] / most, `${compact(Math.round(used[name]))} / ${limit}`);
  };
  return el("div.work", {}, Object.entries(budget).map(row));
}

export function narrowing({ budget_share: share }) {
  if (share >= 1) return [];
  const percent = Number((share * 100).toPrecision(3));
  return [el("p.muted.small", {}, `The latency target has narrowed the budget to ${percent}%.`)];
}

export function workCard(work) {
  const stages = Object.entries(work.stage_ms);
  const total = stages.reduce((sum, [, taken]) => sum + taken, 0);
  const notes = [
    work.exhaustive ? "Everything eligible was searched." : "Only part of the scope was searched.",
    work.keyword_only && "The embedder failed, so only keywords were used.",
    work.pending_vectors &&
      `Only keywords can find ${plural(work.pending_vectors, "memory", "memories")} so far.`,
  ];
  return el(
    "aside.card.stack",
    {},
    el("h3", {}, "Work for this request"),
    workMeters(work, work.budget),
    ...narrowing(work),
    el("p.muted.small", {}, notes.filter(Boolean).join(" ")),
    el("h3.score", {}, "Time", el("span", {}, ms(total))),
    el("div.work", {}, stages.map(([name, taken]) => meter(name, taken / total, ms(taken)))),
  );
}
