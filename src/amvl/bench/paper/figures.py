"""The experiment's plots. Importing this needs the `bench` extra."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from amvl.bench.paper.runner import Trace
from amvl.bench.paper.workload import KINDS, READS
from amvl.bench.plots import COLOURS, panels
from amvl.bench.results import Figures

_POLICIES = dict(zip(("default", "paper", "lru", "ttl", "exhaustive"), COLOURS, strict=False))
_TIERS = {"hot": "#B2182B", "warm": "#F4A582", "cold": "#92C5DE"}


def draw(folder: Path, traces: Mapping[str, Trace], policies: Figures) -> None:
    _latency(folder / "latency_ccdf.png", traces)
    _candidates(folder / "candidates_cdf.png", traces)
    _tiers(folder / "tiers.png", traces)
    _recall(folder / "recall_by_age.png", policies)


def _line(policy: str) -> Figures:
    # Dashed, as it often lies on top of `default`.
    dashes = "--" if policy == "exhaustive" else "-"
    return {"label": policy, "color": _POLICIES[policy], "linestyle": dashes}


def _sorted(trace: Trace, kinds: Sequence[str], measure: str) -> NDArray[np.float64]:
    return np.sort([getattr(s, measure) for s in trace.samples if s.request.kind in kinds])


def _latency(path: Path, traces: Mapping[str, Trace]) -> None:
    with panels(path, "Latency", len(KINDS)) as row:
        for axes, kind in zip(row, KINDS, strict=True):
            for policy, trace in traces.items():
                taken = _sorted(trace, [kind], "ms")
                axes.step(taken, np.arange(len(taken), 0, -1) / len(taken), **_line(policy))
            axes.set(title=kind, xlabel="milliseconds", xscale="log", yscale="log")
        row[0].set_ylabel("share of requests at least this slow")


def _candidates(path: Path, traces: Mapping[str, Trace]) -> None:
    measures = {"vectors": "vectors scanned", "candidates": "candidates: rows read"}
    with panels(path, "What one read searches", len(measures)) as row:
        for axes, (measure, label) in zip(row, measures.items(), strict=True):
            for policy, trace in traces.items():
                counts = _sorted(trace, READS, measure)
                shares = np.arange(1, len(counts) + 1) / len(counts)
                axes.step(counts, shares, where="post", **_line(policy))
            axes.set(xlabel=label, xscale="log")
        row[0].set_ylabel("share of reads with at most this many")


def _tiers(path: Path, traces: Mapping[str, Trace]) -> None:
    with panels(path, "Tiers over time", len(traces), width=2.7) as row:
        for axes, (policy, trace) in zip(row, traces.items(), strict=True):
            days = [day for day, _ in trace.tiers]
            sizes = [[getattr(stats, tier) for _, stats in trace.tiers] for tier in _TIERS]
            axes.stackplot(days, sizes, labels=list(_TIERS), colors=list(_TIERS.values()))
            axes.set(title=policy, xlabel="simulated day", xlim=(0, days[-1]))
        row[0].set_ylabel("live memories")
        row[0].yaxis.set_major_formatter("{x:,.0f}")


def _recall(path: Path, policies: Figures) -> None:
    with panels(path, "Does the needed memory come back?", len(READS)) as row:
        for axes, kind in zip(row, READS, strict=True):
            for policy, figures in policies.items():
                by_age = figures["kinds"][kind]["recall"]["by_age"]
                axes.plot(list(by_age), list(by_age.values()), marker="o", **_line(policy))
            axes.set(title=kind, xlabel="age of the needed memory, days", ylim=(-0.03, 1.03))
        row[0].set_ylabel("share found")
