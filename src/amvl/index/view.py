"""What a process keeps in RAM: a capped, rebuildable view of the scopes that it has searched."""

import threading
from collections import OrderedDict
from itertools import islice
from typing import Generic, TypeVar

import numpy as np

from amvl.arrays import Floats
from amvl.forks import reset_after_fork
from amvl.index import changes
from amvl.index.columns import Column
from amvl.index.entries import Packed
from amvl.index.hot import HotSet
from amvl.index.nodes import Node
from amvl.storage.database import Transaction
from amvl.storage.scopes import ScopeRow

V = TypeVar("V")

_EMPTY_VIEW_BYTES = 4096


class Cache(Generic[V]):
    """Values by id. The first in is the first out, so that a hit costs only the lookup."""

    __slots__ = ("items", "nbytes")

    def __init__(self) -> None:
        self.items: dict[int, V] = {}
        self.nbytes = 0

    def discard(self, keys: set[int] | list[int]) -> None:
        # Values are of much the same size, so the mean stands for each.
        before = len(self.items)
        for key in keys:
            self.items.pop(key, None)
        self.nbytes = self.nbytes * len(self.items) // max(before, 1)

    def shed(self, nbytes: int) -> None:
        count = len(self.items) * nbytes // max(self.nbytes, 1) + 1
        self.discard(list(islice(self.items, count)))


class View:
    """One scope as of one version. A request holds `lock` from before its snapshot to the end."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.counted_bytes = 0
        self.clear()

    def clear(self) -> None:
        self.identity = (0, 0)
        self.version = 0
        self.entries: Cache[Packed] = Cache()
        self.nodes: Cache[Node | None] = Cache()
        self.vectors: dict[int, Floats] = {}
        self.columns: dict[str, Column] = {}
        self.hot: HotSet | None = None

    @property
    def nbytes(self) -> int:
        total = _EMPTY_VIEW_BYTES + self.entries.nbytes + self.nodes.nbytes
        for column in self.columns.values():
            total += column.nbytes
        return total if self.hot is None else total + self.hot.nbytes

    def catch_up(self, tx: Transaction, scope: ScopeRow) -> None:
        identity = (scope.id, scope.generation)
        if identity == self.identity and scope.version == self.version:
            return
        log = changes.since(tx, scope, self.version) if identity == self.identity else None
        if log is None:
            self.clear()
        for change in log or ():
            self._apply(change)
        self.identity, self.version = identity, scope.version

    def _apply(self, change: changes.Changes) -> None:
        self.entries.discard(change.entries)
        self.nodes.discard(change.nodes)
        for number in change.nodes & self.vectors.keys():
            del self.vectors[number]
        for column in self.columns.values():
            column.forget(np.fromiter(change.entries, np.int64))
        if self.hot is not None:
            for seq in change.heated | change.cooled:
                self.hot.discard(seq)
            self.hot.awaited |= change.heated

    def shed(self, nbytes: int) -> None:
        larger = self.entries if self.entries.nbytes > self.nodes.nbytes else self.nodes
        if larger.nbytes >= nbytes:
            larger.shed(nbytes)
        elif self.columns:
            del self.columns[next(iter(self.columns))]
        else:
            self.entries, self.nodes = Cache(), Cache()


class Views:
    """The views of all scopes under one cap. The least recently used go first."""

    def __init__(self) -> None:
        self.reset_in_child()
        reset_after_fork(self)

    def reset_in_child(self) -> None:
        self._lock = threading.Lock()
        self._views: OrderedDict[str, View] = OrderedDict()
        self.nbytes = 0

    def of(self, name: str) -> View:
        with self._lock:
            if (view := self._views.get(name)) is None:
                view = self._views[name] = View()
            self._views.move_to_end(name)
            return view

    def account(self, name: str, view: View, cap: int) -> None:
        """Count what a request added to `view`, whose lock it holds, and get back under `cap`."""
        size = view.nbytes
        if size > cap:
            view.shed(size - cap + cap // 512)
            size = view.nbytes
        if size == view.counted_bytes:
            return
        with self._lock:
            if self._views.get(name) is view:
                self.nbytes += size - view.counted_bytes
                view.counted_bytes = size
            while self.nbytes > cap and len(self._views) > 1:
                self.nbytes -= self._views.popitem(last=False)[1].counted_bytes

    def forget(self, name: str) -> None:
        with self._lock:
            if (view := self._views.pop(name, None)) is not None:
                self.nbytes -= view.counted_bytes

    def clear(self) -> None:
        with self._lock:
            self._views.clear()
            self.nbytes = 0
