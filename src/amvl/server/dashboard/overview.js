// The live panels: tiers, latency and mean work.

import { call, latestOnly } from "./api.js";
import { byId, el, empty, figures, segment } from "./dom.js";
import { count, ms, plural } from "./format.js";
import { TIERS } from "./memory.js";
import { on, state } from "./state.js";
import { narrowing, workMeters } from "./work.js";

const POLL_MS = 2000;
const SAMPLES = 60;
const samples = [];
const showStats = latestOnly();

const complain = (error) => (byId("offline").textContent = `These figures are out of date: ${error.message}`);

function drawTiers(stats) {
  const filled = TIERS.filter((tier) => stats[tier]);
  const rest = `${count(stats.pinned)} pinned · ${count(stats.past)} past · ${count(stats.pending_vectors)} pending vectors`;
  byId("offline").textContent = "";
  byId("tiers").replaceChildren(
    el("p.muted", {}, el("strong.total", {}, count(stats.count)), stats.count === 1 ? " memory" : " memories"),
    el("div.bar", {}, filled.map((tier) => segment(stats[tier] / stats.count, tier))),
    figures(TIERS.map((tier) => [tier, count(stats[tier])])),
    el("p.muted.small", {}, rest),
  );
}

function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function sparkline(values) {
  const drawn = values.length > 1 ? values : [values[0], values[0]];
  const top = Math.max(...drawn) * 1.15 || 1;
  const points = drawn.map((value, at) => `${at / (drawn.length - 1)},${1 - value / top}`).join(" ");
  return svg(
    "svg",
    { class: "sparkline", viewBox: "0 0 1 1", preserveAspectRatio: "none", "aria-hidden": true },
    svg("polygon", { points: `0,1 ${points} 1,1` }),
    svg("polyline", { points }),
  );
}

function drawActivity(activity) {
  if (!activity.searches) {
    samples.length = 0;
    byId("latency").replaceChildren(empty("No recent searches", "Run one below, or from an agent."));
    byId("mean-work").replaceChildren(empty("Nothing scanned yet", "Every search stops at a fixed budget."));
    return;
  }
  if (samples.push(activity.ms.p95) > SAMPLES) samples.shift();
  const traffic = `${plural(activity.searches, "search", "searches")}, ${activity.per_second.toFixed(2)} a second`;
  byId("latency").replaceChildren(
    figures(Object.entries(activity.ms).map(([name, taken]) => [name, ms(taken)])),
    sparkline(samples),
    el("p.muted.small", {}, `p95 over time · ${traffic}`),
  );
  const { mean_work: mean, latest } = activity;
  byId("mean-work").replaceChildren(workMeters(mean, latest.budget), ...narrowing(latest));
}

const loadTiers = () =>
  showStats(call("GET", "/v1/stats", { query: { scope: state.scope } }), drawTiers, complain);

async function refresh() {
  await loadTiers();
  if (state.wholeStore) await call("GET", "/v1/activity").then(drawActivity, complain);
}

async function poll() {
  if (!document.hidden) await refresh();
  setTimeout(poll, POLL_MS);
}

export function startOverview() {
  on("scope", loadTiers);
  on("change", loadTiers);
  poll();
}
