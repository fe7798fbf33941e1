"""Timings of a built store. Each function runs in a fresh process, with the vectors given."""

import random
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import count, islice, takewhile
from statistics import median
from typing import Any

import numpy as np

import amvl
from amvl._util.arrays import Floats
from amvl.bench import timing
from amvl.bench.scale import filters
from amvl.errors import MissingExtra

try:
    from threadpoolctl import threadpool_limits
except ImportError as error:
    raise MissingExtra.of("This benchmark", "bench") from error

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
        self._store, self._traffic = store, traffic
        self._random = random.Random(0)
        self._unasked = iter(zip(traffic.texts, traffic.vectors, strict=True))

    def take(
        self, count: int, where: Callable[[int], Any] = lambda _: None, *, learn: bool = False
    ) -> list[timing.Call]:
        return [
            partial(
                self._store.scope(self._random.choice(self._traffic.scopes)).recall,
                text,
                vector=vector,
                where=where(self._random.randrange(filters.VALUES)),
                learn=learn,
            )
            for text, vector in islice(self._unasked, count)
        ]

    def warm_up(self) -> None:
        timing.open_loop(self.take(self._traffic.count // 4), SEARCHES_PER_SECOND)

    def open_loop(self, *, learn: bool = False) -> dict[str, float]:
        calls = self.take(self._traffic.count, learn=learn)
        return timing.percentiles(timing.open_loop(calls, SEARCHES_PER_SECOND))


def first_result(traffic: Traffic) -> float:
    """Milliseconds to open the store and get one answer, with amvl already imported."""
    opener, started = amvl.open, time.perf_counter()
    with opener(traffic.path) as store:
        store.scope(traffic.scopes[0]).recall(
            traffic.texts[0], vector=traffic.vectors[0], learn=False
        )
        return (time.perf_counter() - started) * 1000


def quiet(traffic: Traffic, *, filtered: bool) -> dict[str, Any]:
    with amvl.open(traffic.path) as store:
        searches = _Searches(store, traffic)
        searches.warm_up()
        report: dict[str, Any] = {"open_loop": searches.open_loop()}
        shares = {"none": lambda _: None} | (filters.BY_SHARE if filtered else {})
        taken: dict[str, list[float]] = {share: [] for share in shares}
        for _ in range(10):  # In turns, so that all meet the same caches and the same noise.
            for share, where in shares.items():
                taken[share] += timing.closed_loop(searches.take(traffic.count // 10, where))
        report["closed_loop"] = {share: timing.percentiles(own) for share, own in taken.items()}
        return report | {"private_mb": timing.private_mb()}


def under_policy(traffic: Traffic, policy: str) -> dict[str, float]:
    with amvl.open(traffic.path, policy=policy) as store:
        searches = _Searches(store, traffic)
        timing.closed_loop(searches.take(traffic.count // 8))
        return timing.percentiles(timing.closed_loop(searches.take(traffic.count // 4)))


@contextmanager
def _writing(scope: amvl.Scope, traffic: Traffic) -> Iterator[list[float]]:
    """A thread that adds at a steady rate. Afterwards the list holds each add's milliseconds."""
    stop, taken = threading.Event(), list[float]()

    def add(number: int) -> None:
        at = -1 - number % len(traffic.texts)
        text, metadata = (
            f"{traffic.texts[at]} ({number})",
            filters.metadata(number % filters.VALUES),
        )
        scope.add(text, metadata=metadata, vector=traffic.vectors[at])

    def write() -> None:
        numbers = takewhile(lambda _: not stop.is_set(), count())
        taken.extend(timing.open_loop((partial(add, n) for n in numbers), ADDS_PER_SECOND))

    thread = threading.Thread(target=write)
    thread.start()
    try:
        yield taken
    finally:
        stop.set()
        thread.join()


def busy(traffic: Traffic) -> dict[str, Any]:
    """Searches that earn rewards, beside a writer and maintenance in the same process."""
    with amvl.open(traffic.path) as store:
        searches = _Searches(store, traffic)
        searches.warm_up()
        with _writing(store.scope(traffic.scopes[0]), traffic) as adds:
            found = searches.open_loop(learn=True)
        return {
            "open_loop": found,
            "adds": timing.percentiles(adds),
            "private_mb": timing.private_mb(),
        }


def numpy_scan() -> float:
    """Milliseconds for one thread to scan 100,000 x 384 floats: the yardstick for a search."""
    matrix = np.random.default_rng(0).random((100_000, 384), np.float32)
    with threadpool_limits(1):
        return median(timing.closed_loop([partial(matrix.dot, matrix[0])] * 50))
