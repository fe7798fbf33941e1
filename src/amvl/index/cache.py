"""What a process keeps in RAM: a capped, rebuildable cache of the scopes that it has searched."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any, Generic, TypeVar

import numpy as np

from amvl._util.arrays import Floats
from amvl._util.forks import reset_after_fork
from amvl.index import changes
from amvl.index.columns import Column
from amvl.index.entries import Packed
from amvl.index.term_lists import TermList
from amvl.index.vectors.hot import HotSet
from amvl.index.vectors.nodes import VECTOR_SUM, Node
from amvl.storage.database import Transaction
from amvl.storage.scopes import ScopeRow

V = TypeVar("V")

_EMPTY_CACHE_BYTES = 4096
_BUCKET_BYTES = 80
_MOST_PRELOADED = 8
_GAP_SECONDS = 0.001


class Cache(Generic[V]):
    """Values by id. The first in is the first out, so that a hit costs only the lookup."""

    __slots__ = ("_size", "items", "nbytes")

    def __init__(self, size: Callable[[V], int]) -> None:
        self.items: dict[int, V] = {}
        self.nbytes = 0
        self._size = size

    def add(self, found: dict[int, V]) -> None:
        """Take in values whose ids are not here."""
        self.items.update(found)
        self.nbytes += sum(map(self._size, found.values()))

    def discard(self, keys: Iterable[int]) -> None:
        for key in keys:
            if key in self.items:
                self.nbytes -= self._size(self.items.pop(key))

    def shed(self, nbytes: int) -> None:
        count = len(self.items) * nbytes // max(self.nbytes, 1) + 1
        self.discard(list(islice(self.items, count)))


# Each includes what Python's own objects take.
def _entry_size(packed: Packed) -> int:
    return 260 + len(packed[0]) + len(packed[1])


def _node_size(node: Node | None) -> int:
    return 800 + (node.nbytes if node else 0)


def _list_size(found: TermList) -> int:
    return 400 + len(found.head.body) + len(found.newest)


class ScopeCache:
    """One scope as of one version. A request holds `lock` from before its snapshot to the end."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.counted_bytes = 0
        self.clear()

    def clear(self) -> None:
        self.identity = (0, 0)
        self.version = self.stamp = 0
        self.requests = 0
        self.preloaded = (0, 0)
        """The last node and the last entry that have been read ahead of need."""
        self.entries = Cache(_entry_size)
        self.nodes = Cache(_node_size)
        self.lists = Cache(_list_size)
        self.bucket_versions: dict[int, int] = {}
        """A list that was read before its bucket's version is out of date."""
        self.vector_sum: bytes | None = None
        self.mean: Floats | None = None
        self.columns: dict[str, Column] = {}
        self.hot: HotSet | None = None

    @property
    def nbytes(self) -> int:
        total = _EMPTY_CACHE_BYTES + self.entries.nbytes + self.nodes.nbytes + self.lists.nbytes
        total += _BUCKET_BYTES * len(self.bucket_versions)
        for column in self.columns.values():
            total += column.nbytes
        return total if self.hot is None else total + self.hot.nbytes

    def catch_up(self, tx: Transaction, scope: ScopeRow) -> None:
        identity, known = (scope.id, scope.generation), (self.version, self.stamp)
        if identity == self.identity and (scope.version, scope.stamp) == known:
            return
        log = changes.since(tx, scope, *known) if identity == self.identity else None
        if log is None:
            self.clear()
        for change in log or ():
            self._apply(change)
            self.bucket_versions.update(dict.fromkeys(change.term_buckets, scope.version))
        self.identity, self.version, self.stamp = identity, scope.version, scope.stamp

    def _apply(self, change: changes.Changes) -> None:
        self.entries.discard(change.entries)
        self.nodes.discard(change.nodes)
        if VECTOR_SUM in change.nodes:
            self.vector_sum = self.mean = None
        for column in self.columns.values():
            column.forget(np.fromiter(change.entries, np.int64))
        if self.hot is not None:
            for seq in change.heated | change.cooled:
                self.hot.discard(seq)
            self.hot.awaited |= change.heated

    def shed(self, nbytes: int) -> None:
        caches: list[Cache[Any]] = [self.entries, self.nodes, self.lists]
        largest = max(caches, key=lambda cache: cache.nbytes)
        if largest.nbytes >= nbytes:
            largest.shed(nbytes)
        elif self.columns:
            del self.columns[next(iter(self.columns))]
        else:
            for cache in caches:
                cache.shed(cache.nbytes)


class ScopeCaches:
    """The caches of all scopes under one cap. The least recently used go first."""

    def __init__(self) -> None:
        self.reset_in_child()
        reset_after_fork(self)

    def reset_in_child(self) -> None:
        self._lock = threading.Lock()
        self._caches: OrderedDict[str, ScopeCache] = OrderedDict()
        self.nbytes = 0
        self.last_used = 0.0
        self.gap = 0.0
        """Seconds from the end of one search to the start of the latest."""

    def of(self, name: str) -> ScopeCache:
        with self._lock:
            if (cache := self._caches.get(name)) is None:
                cache = self._caches[name] = ScopeCache()
            self._caches.move_to_end(name)
            return cache

    def account(self, name: str, cache: ScopeCache, cap: int) -> None:
        """Count what a request added to `cache`, whose lock it holds, and get back under `cap`."""
        size = cache.nbytes
        if size > cap:
            cache.shed(size - cap + cap // 512)
            size = cache.nbytes
        if size == cache.counted_bytes:
            return
        with self._lock:
            if self._caches.get(name) is cache:
                self.nbytes += size - cache.counted_bytes
                cache.counted_bytes = size
            while self.nbytes > cap and len(self._caches) > 1:
                self.nbytes -= self._caches.popitem(last=False)[1].counted_bytes

    def saturated(self) -> bool:
        """Whether searches are coming back to back, with no gap for other work."""
        return self.gap < _GAP_SECONDS and time.perf_counter() - self.last_used < 50 * _GAP_SECONDS

    def latest(self) -> list[tuple[str, ScopeCache]]:
        with self._lock:
            return list(islice(reversed(self._caches.items()), _MOST_PRELOADED))

    def forget(self, name: str) -> None:
        with self._lock:
            if (cache := self._caches.pop(name, None)) is not None:
                self.nbytes -= cache.counted_bytes

    def clear(self) -> None:
        with self._lock:
            self._caches.clear()
            self.nbytes = 0
