"""Timings of a built store. Each function runs in a fresh process, with the vectors given."""

import random
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import count, islice, takewhile
from typing import Any

import amvl
from amvl._util.arrays import Floats
from amvl.bench import timing
from amvl.bench.results import Figures
from amvl.bench.scale import filters

SEARCHES_PER_SECOND = 200
ADDS_PER_SECOND = 100
PHASES = 7
"""Each takes its own queries, so that none is ever asked twice."""


@dataclass(frozen=True)
class Traffic:
    path: str
    scopes: list[str]
    texts: list[str]
    vectors: Floats
    count: int
    """Queries for each figure. A quarter as many come first, to warm up."""


class _Searches:
    def __init__(self, store: amvl.Store, traffic: Traffic) -> None:
        self._store, self._scopes = store, traffic.scopes
        self._random = random.Random(0)
        self._unasked = zip(traffic.texts, traffic.vectors, strict=True)

    def take(
        self, count: int, where: Callable[[int], Any] = lambda _: None, *, learn: bool = False
    ) -> Iterator[timing.Call]:
        for text, vector in islice(self._unasked, count):
            scope = self._store.scope(self._random.choice(self._scopes))
            chosen = where(self._random.randrange(filters.VALUES))
            yield partial(scope.recall, text, vector=vector, where=chosen, learn=learn)

    def open_loop(self, count: int, *, learn: bool = False) -> dict[str, float]:
        calls = list(self.take(count, learn=learn))
        return timing.percentiles(timing.open_loop(calls, SEARCHES_PER_SECOND))


def first_result(traffic: Traffic) -> float:
    """Milliseconds to open the store and get one answer, with amvl already imported."""
    opener, started = amvl.open, time.perf_counter()
    with opener(traffic.path) as store:
        store.scope(traffic.scopes[0]).recall(
            traffic.texts[0], vector=traffic.vectors[0], learn=False
        )
        return (time.perf_counter() - started) * 1000


def quiet(traffic: Traffic, *, filtered: bool) -> Figures:
    with amvl.open(traffic.path) as store:
        searches = _Searches(store, traffic)
        searches.open_loop(traffic.count // 4)
        found = searches.open_loop(traffic.count)
        shares = {"none": lambda _: None} | (filters.BY_SHARE if filtered else {})
        calls = {share: searches.take(traffic.count, where) for share, where in shares.items()}
        taken = timing.in_turns(calls, max(1, traffic.count // 10), warm_up=False)
        closed = {share: timing.percentiles(own) for share, own in taken.items()}
        return {"open_loop": found, "closed_loop": closed, "private_mb": timing.private_mb()}


def under_policy(traffic: Traffic, policy: str) -> dict[str, float]:
    with amvl.open(traffic.path, policy=policy) as store:
        searches = _Searches(store, traffic)
        timing.closed_loop(searches.take(traffic.count // 8))
        return timing.percentiles(timing.closed_loop(searches.take(traffic.count // 4)))


def _adds(scope: amvl.Scope, traffic: Traffic, stop: threading.Event) -> Iterator[timing.Call]:
    for number in takewhile(lambda _: not stop.is_set(), count()):
        at, metadata = -1 - number % len(traffic.texts), filters.metadata(number % filters.VALUES)
        text = f"{traffic.texts[at]} ({number})"
        yield partial(scope.add, text, metadata=metadata, vector=traffic.vectors[at])


def busy(traffic: Traffic) -> Figures:
    """Searches that earn rewards, beside a writer and maintenance in the same process."""
    with amvl.open(traffic.path) as store, ThreadPoolExecutor(1) as writer:
        searches, stop = _Searches(store, traffic), threading.Event()
        searches.open_loop(traffic.count // 4)
        calls = _adds(store.scope(traffic.scopes[0]), traffic, stop)
        writing = writer.submit(timing.open_loop, calls, ADDS_PER_SECOND)
        try:
            found = searches.open_loop(traffic.count, learn=True)
        finally:
            stop.set()
        adds = timing.percentiles(writing.result())
        return {"open_loop": found, "adds": adds, "private_mb": timing.private_mb()}
