"""Builds each store, scores it straight after the load, then times them all one after another."""

import random
import time
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

import amvl
from amvl.bench import datasets, scratch, timing, vectors
from amvl.bench.datasets import Corpus, Item, Placement
from amvl.bench.results import Figures, Say
from amvl.bench.scale import filters, quality, serving
from amvl.bench.timing import in_fresh_process
from amvl.errors import InvalidInput

SIZES = (1_000, 10_000, 100_000, 300_000, 1_000_000)
_OPENINGS = 5


@dataclass(frozen=True)
class Plan:
    locomo: Path
    filler: Path
    embedder: str
    sizes: list[int]
    placements: list[Placement]
    """The last is the one that is timed, and filtered."""
    batch: int | None
    scopes: int
    queries: int
    server: str | None = None


def _items(plan: Plan, corpus: Corpus) -> list[Item]:
    draw = random.Random(0).randrange
    items = vectors.with_vectors(plan.embedder, corpus)
    for item in items:
        item["metadata"] = filters.metadata(draw(filters.VALUES))
    return items


def _build(plan: Plan, size: int, where: Placement, path: str) -> Figures:
    corpus = datasets.load_buried(plan.locomo, plan.filler, size, where)
    if not corpus.questions:
        raise InvalidInput(f"no conversation of {plan.locomo} fits in {size:,} memories")
    items, step = _items(plan, corpus), plan.batch or size
    with amvl.open(path, embedder=plan.embedder) as store:
        scope, started = store.scope(quality.SCOPE), time.perf_counter()
        ids = [id for at in range(0, size, step) for id in scope.add_many(items[at : at + step])]
        seconds = time.perf_counter() - started
        filtered = where == plan.placements[-1] and size == plan.sizes[-1]
        numbers = [item["metadata"]["n"] for item in items if filtered]
        questions, queries = corpus.questions, vectors.question_vectors(plan.embedder, corpus)
        del corpus, items
        scores = quality.measure(store, path, ids, questions, queries, numbers)
    scratch.settle(path)
    return {"load_seconds": seconds, "file_mb": scratch.megabytes(path), "by_filter": scores}


def _spread(plan: Plan, names: list[str], path: str) -> Figures:
    size = plan.sizes[-1]
    items = _items(plan, datasets.load_buried(plan.locomo, plan.filler, size, "scattered"))
    with amvl.open(path, embedder=plan.embedder) as store:
        started = time.perf_counter()
        for index, name in enumerate(names):
            store.scope(name).add_many(
                items[index * size // len(names) : (index + 1) * size // len(names)]
            )
        seconds = time.perf_counter() - started
    scratch.settle(path)
    return {"load_seconds": seconds, "file_mb": scratch.megabytes(path)}


def _time(traffic: serving.Traffic, *, filtered: bool) -> Figures:
    openings = [in_fresh_process(serving.first_result, traffic) for _ in range(_OPENINGS)]
    report = {
        "first_result_ms": median(openings),
        "quiet": in_fresh_process(serving.quiet, traffic, filtered=filtered),
    }
    if len(traffic.scopes) == 1:
        report["by_policy"] = {
            policy: in_fresh_process(serving.under_policy, traffic, policy)
            for policy in ("default", "ttl")
        }
    return report | {"busy": in_fresh_process(serving.busy, traffic)}


def _traffic(plan: Plan) -> serving.Traffic:
    questions = [question for part in datasets.locomo(plan.locomo) for question in part.questions]
    texts = datasets.search_texts(
        Corpus("", [], questions), plan.filler, serving.PHASES * plan.queries
    )
    queries = vectors.embed(plan.embedder, texts, query=True)
    return serving.Traffic("", [quality.SCOPE], texts, queries, len(texts) // serving.PHASES)


def run(plan: Plan, say: Say) -> Figures:
    report: Figures = {"machine": timing.machine(), "embedder": plan.embedder, "sizes": []}
    paths = {}
    with ExitStack() as stores:
        for size in plan.sizes:
            placements, latest = {}, stores.enter_context(ExitStack())
            for where in plan.placements:
                say(f"{size:,} memories, LoCoMo {where}")
                latest.close()
                paths[size] = path = latest.enter_context(scratch.store(plan.server))
                placements[where] = in_fresh_process(_build, plan, size, where, path)
            report["sizes"].append({"size": size, "placements": placements, **placements[where]})
        if not plan.queries:
            return report
        traffic = _traffic(plan)
        report["numpy_scan_ms"] = in_fresh_process(timing.numpy_scan)
        for figures in report["sizes"]:
            say(f"timings at {figures['size']:,}")
            own = replace(traffic, path=paths[figures["size"]])
            figures |= _time(own, filtered=figures["size"] == plan.sizes[-1])
        if plan.scopes:
            say(f"{plan.sizes[-1]:,} memories in {plan.scopes:,} scopes")
            names = [f"user-{number}" for number in range(min(plan.scopes, plan.sizes[-1]))]
            path = stores.enter_context(scratch.store(plan.server))
            own = replace(traffic, path=path, scopes=names)
            built = in_fresh_process(_spread, plan, names, own.path)
            report["spread"] = {"size": plan.sizes[-1], "scopes": len(names), **built}
            report["spread"] |= _time(own, filtered=False)
    return report
