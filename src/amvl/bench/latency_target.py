"""`amvl bench target`: a latency target under a step in load."""

import random
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import accumulate, count, cycle, pairwise, takewhile
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import amvl
from amvl._util.arrays import Floats
from amvl.bench import datasets, scratch, timing, vectors
from amvl.bench.datasets import Question
from amvl.bench.recall import share_found
from amvl.bench.results import Figures, Say
from amvl.bench.tables import Table
from amvl.engine.search.budget import queued_ms

_EMBEDDER = "fast"
_TARGET = 8  # Times the median search.
_PHASES = {"before": 0.3, "step": 0.8, "after": 0.3}
"""Arrivals, as a share of what the full budget can serve."""
_ROWS = {
    "p50 / p99 ms": "{p50:.2f} / {p99:.2f}",
    "recall@10": "{recall:.3f}",
    "budget share: least, last": "{least_share:.2f}, {last_share:.2f}",
    "changes of direction": "{reversals}",
}

Asked = tuple[Question, Floats]


class Sample(NamedTuple):
    second: float
    ms: float
    share: float
    found: float


def _phase(
    scope: amvl.Scope, ids: list[str], asked: Iterator[Asked], rate: float, seconds: float
) -> list[Sample]:
    """Random arrivals in one queue. As in the server, a search knows how long it has waited."""
    draw, samples = random.Random(0), []
    endless = accumulate(draw.expovariate(rate) for _ in count())
    arrivals = list(takewhile(lambda second: second < seconds, endless))
    for second, due in zip(arrivals, timing.paced(arrivals), strict=True):
        question, vector = next(asked)
        queued_ms.set(max(0.0, time.perf_counter() - due) * 1000)
        hits, ms = timing.timed(
            partial(scope.recall, question.text, vector=vector, learn=False), due
        )
        found = share_found(question, ids, (hit.memory.id for hit in hits))
        samples.append(Sample(second, ms, hits.work.budget_share, found))
    return samples


def _summary(samples: list[Sample]) -> dict[str, float]:
    """The first fifth is left out of the latency: that is the time to adapt."""
    shares = [sample.share for sample in samples]
    moves = [b > a for a, b in pairwise(shares) if a != b]
    return {
        **timing.percentiles([sample.ms for sample in samples[len(samples) // 5 :]]),
        "recall": fmean(sample.found for sample in samples),
        "least_share": min(shares),
        "last_share": shares[-1],
        "reversals": sum(a != b for a, b in pairwise(moves)),
    }


def run(
    locomo: Path,
    filler: Path,
    size: int,
    seconds: float,
    out: Path | None,
    say: Say,
) -> Figures:
    corpus = datasets.load_buried(locomo, filler, size, "scattered")
    asked = list(zip(corpus.questions, vectors.question_vectors(_EMBEDDER, corpus), strict=True))
    random.Random(0).shuffle(asked)
    traces = {}
    with scratch.opened(embedder=_EMBEDDER) as store:
        say(f"a load of {size:,} memories")
        scope = store.scope("bench")
        ids = scope.add_many(corpus.items)
        del corpus
        timing.freeze_heap()
        for _ in range(2):  # The first round fills the caches.
            taken = timing.closed_loop(
                partial(scope.recall, q.text, vector=v, learn=False) for q, v in asked
            )
        goal = _TARGET * timing.percentiles(taken)["p50"]
        for name, ms in (("no target", None), ("target", goal)):
            say(name)
            store.set_policy(replace(store.policy, p99_target_ms=ms))
            _phase(scope, ids, cycle(asked), 500 / fmean(taken), seconds / 3)
            traces[name] = {
                phase: _phase(scope, ids, cycle(asked), load * 1000 / fmean(taken), seconds)
                for phase, load in _PHASES.items()
            }
    if out is not None:
        _draw(out / "target.png", traces, goal, seconds)
    runs = {name: {p: _summary(s) for p, s in own.items()} for name, own in traces.items()}
    return {"machine": timing.machine(), "size": size, "target_ms": goal, "runs": runs}


def tables(report: Figures) -> Iterator[Table]:
    for name, phases in report["runs"].items():
        title = f"A target of {report['target_ms']:.1f} ms" if name == "target" else "No target"
        yield Table.of(title, phases, _ROWS)


def _draw(path: Path, traces: dict[str, dict[str, list[Sample]]], goal: float, span: float) -> None:
    from amvl.bench import plots

    with plots.panels(path, "A latency target under a step in load", 2, share_y=False) as row:
        latency, budget = row
        for name, phases in traces.items():
            line = [
                sample._replace(second=sample.second + index * span)
                for index, own in enumerate(phases.values())
                for sample in own
            ]
            by_second: dict[int, list[float]] = {}
            for sample in line:
                by_second.setdefault(int(sample.second), []).append(sample.ms)
            tails = [timing.percentiles(own)["p99"] for own in by_second.values()]
            latency.plot([second + 0.5 for second in by_second], tails, label=name)
            budget.plot([s.second for s in line], [s.share for s in line], label=name)
        latency.axhline(goal, color="grey", linestyle=":", label="the target")
        latency.set(xlabel="seconds", ylabel="p99 in each second, ms", yscale="log")
        budget.set(xlabel="seconds", ylabel="share of the budget", ylim=(0, 1.05))
        for axes in row:
            axes.axvspan(span, 2 * span, color="grey", alpha=0.12, label="load step")
