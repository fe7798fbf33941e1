"""Builds a store, serves it, and runs each phase."""

from collections.abc import Callable, Iterator
from pathlib import Path

import amvl
from amvl.bench import datasets, remote, scratch, timing, vectors
from amvl.bench.gateway import phases
from amvl.bench.gateway.phases import Figures
from amvl.bench.tables import Table
from amvl.records import DEFAULT_SCOPE

_EMBEDDER = "fast"
_QUERIES = 2000


def _build(path: str, locomo: Path, filler: Path, size: int) -> phases.Queries:
    corpus = datasets.load_buried(locomo, filler, size, "scattered")
    with amvl.open(path, embedder=_EMBEDDER) as store:
        store.scope(DEFAULT_SCOPE).add_many(corpus.items)
    texts = datasets.search_texts(corpus, filler, min(size, _QUERIES))
    return phases.Queries(texts, vectors.embed(_EMBEDDER, texts, query=True))


def run(
    locomo: Path, filler: Path, size: int, seconds: float, say: Callable[[str], None]
) -> Figures:
    report: Figures = {"machine": timing.machine(), "size": size, "seconds": seconds}
    with scratch.store() as path:
        say(f"a load of {size:,} memories")
        queries = timing.in_fresh_process(_build, path, locomo, filler, size)
        with remote.serving(path) as server:
            say("one client")
            with amvl.open(path) as store:
                report["overhead"] = phases.overhead(server, store.scope(DEFAULT_SCOPE), queries)
            say("searches at the sustainable rate, then at twice that")
            report["full"] = phases.closed_load(server, queries, seconds / 30, writes=False)
            rate = 2 * report["full"]["per_second"]
            report["overload"] = phases.open_load(server, queries, rate, seconds / 15)
            say(f"{phases.CLIENTS} clients for {seconds:g} s")
            report["soak"] = phases.closed_load(server, queries, seconds, writes=True)
    return report


def tables(report: Figures) -> Iterator[Table]:
    overhead = report["overhead"]
    single = {name: {"p50 / p99 ms": timing.pair(overhead[name])} for name in ("library", "empty")}
    single["http"] = {
        "p50 / p99 ms": timing.pair(overhead["http"]),
        "empty routes added": f"{overhead['empty_routes_added']:.2f}",
    }
    yield Table("One client", single)
    yield Table("Under load", {name: _load(report[name]) for name in ("full", "overload", "soak")})


def _load(figures: Figures) -> dict[str, str]:
    cells = {
        "accepted a second": f"{figures['per_second']:,.0f}",
        "accepted, p50 / p99 ms": timing.pair(figures["accepted"]),
        **{f"status {status}": f"{count:,}" for status, count in figures["statuses"].items()},
    }
    if figures["refused"]:
        cells["refused, p50 / p99 ms"] = timing.pair(figures["refused"])
    if memory := figures.get("private_mb"):
        cells["private MB: start, middle, end"] = ", ".join(
            f"{memory[at]:.0f}" for at in (0, len(memory) // 2, -1)
        )
    return cells
