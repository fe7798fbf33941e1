"""`amvl bench target`: a latency target under a step in load."""

import random
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import cycle, pairwise
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import amvl
from amvl._util.arrays import Floats
from amvl.bench import datasets, scratch, timing, vectors
from amvl.bench.datasets import Question
from amvl.bench.recall import share_found
from amvl.bench.tables import Table
from amvl.engine.search.budget import queued_ms

_EMBEDDER = "fast"
_TARGET = 8  # Times the median search.
_PHASES = {"before": 0.3, "step": 0.8, "after": 0.3}
"""Arrivals, as a share of what the full budget can serve."""

Asked = tuple[Question, Floats]


class Sample(NamedTuple):
    second: float
    ms: float
    share: float
    found: float


def _phase(
    scope: amvl.Scope, ids: list[str], asked: Iterator[Asked], rate: float, seconds: float
) -> list[Sample]:
    """Random arrivals at one server, which knows how long each has waited, as the gateway does."""
    draw, samples, due = random.Random(0), [], 0.0
    started = time.perf_counter()
    while (due := due + draw.expovariate(rate)) < seconds:
        question, vector = next(asked)
        if (early := started + due - time.perf_counter()) > 0:
            time.sleep(early)
        queued_ms.set(max(0.0, time.perf_counter() - started - due) * 1000)
        hits = scope.recall(question.text, vector=vector, learn=False)
        ms = (time.perf_counter() - started - due) * 1000
        found = share_found(question, ids, (hit.memory.id for hit in hits))
        samples.append(Sample(due, ms, hits.work.budget_share, found))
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
    say: Callable[[str], None],
) -> dict[str, Any]:
    corpus = datasets.load_buried(locomo, filler, size, "scattered")
    asked = list(zip(corpus.questions, vectors.question_vectors(_EMBEDDER, corpus), strict=True))
    random.Random(0).shuffle(asked)
    traces = {}
    with scratch.store() as target, amvl.open(target, embedder=_EMBEDDER) as store:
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


def tables(report: dict[str, Any]) -> Iterator[Table]:
    for name, phases in report["runs"].items():
        title = f"A target of {report['target_ms']:.1f} ms" if name == "target" else "No target"
        yield Table(title, {phase: _column(figures) for phase, figures in phases.items()})


def _column(figures: dict[str, float]) -> dict[str, str]:
    return {
        "p50 / p99 ms": timing.pair(figures),
        "recall@10": f"{figures['recall']:.3f}",
        "budget share: least, last": f"{figures['least_share']:.2f}, {figures['last_share']:.2f}",
        "changes of direction": f"{figures['reversals']:.0f}",
    }


def _draw(path: Path, traces: dict[str, dict[str, list[Sample]]], goal: float, span: float) -> None:
    from amvl.bench import plots

    with plots.panels(path, "A latency target under a step in load", 2, share_y=False) as [
        latency,
        budget,
    ]:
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
        plots.plain_numbers(latency.yaxis)
        budget.set(xlabel="seconds", ylabel="share of the budget", ylim=(0, 1.05))
        for axes in (latency, budget):
            axes.axvspan(span, 2 * span, color="grey", alpha=0.12, label="load step")
