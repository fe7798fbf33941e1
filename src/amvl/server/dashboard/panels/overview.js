// The live panels: tiers, latency and mean work.

import { call } from "../core/api.js";
import { byId, el, empty, figures, segment } from "../core/dom.js";
import { count, ms, plural } from "../core/format.js";
import { TIERS } from "../memory/card.js";
import { panel } from "../core/panel.js";
import { on, state } from "../core/state.js";
import { view } from "../core/view.js";
import { narrowing, workMeters } from "./work.js";

const POLL_MS = 2000;
const SAMPLES = 60;
const samples = [];

const complain = (error) => (byId("offline").textContent = `These figures are out of date: ${error.message}`);

function drawTiers(stats) {
  const filled = TIERS.filter((tier) => stats[tier]);
  const rest = `${count(stats.pinned)} pinned · ${count(stats.past)} past · ${count(stats.pending_vectors)} pending vectors`;
  byId("offline").textContent = "";
  return [
    el("p.muted", {}, el("strong.total", {}, count(stats.count)), stats.count === 1 ? " memory" : " memories"),
    el("div.bar", {}, filled.map((tier) => segment(stats[tier] / stats.count, tier))),
    figures(TIERS.map((tier) => [tier, count(stats[tier])])),
    el("p.muted.small", {}, rest),
  ];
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

function drawLatency(activity) {
  if (!activity.searches) {
    samples.length = 0;
    return empty("No recent searches", "Run one below, or from an agent.");
  }
  if (samples.push(activity.ms.p95) > SAMPLES) samples.shift();
  const traffic = `${plural(activity.searches, "search", "searches")}, ${activity.per_second.toFixed(2)} a second`;
  return [
    figures(Object.entries(activity.ms).map(([name, taken]) => [name, ms(taken)])),
    sparkline(samples),
    el("p.muted.small", {}, `p95 over time · ${traffic}`),
  ];
}

function drawMeanWork({ searches, mean_work: mean, latest }) {
  if (!searches) return empty("Nothing scanned yet", "Every search stops at a fixed budget.");
  return [workMeters(mean, latest.budget), ...narrowing(latest)];
}

const live = (id, read, draw) => panel(byId(id), { read, draw, outdated: complain });

let activity; // One request serves two panels.
const tiers = live("tiers", (query) => call("GET", "/v1/stats", { query }), drawTiers);
const latency = live("latency", () => activity, drawLatency);
const meanWork = live("mean-work", () => activity, drawMeanWork);
const loadTiers = () => tiers({ scope: view.scope });

function loadActivity() {
  activity = call("GET", "/v1/activity");
  return Promise.all([latency(), meanWork()]);
}

async function poll() {
  if (!document.hidden) await Promise.all([loadTiers(), state.wholeStore && loadActivity()]);
  setTimeout(poll, POLL_MS);
}

export function startOverview() {
  on(["view", "change"], loadTiers);
  poll();
}
