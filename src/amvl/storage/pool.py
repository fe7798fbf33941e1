"""SQLite connections for many threads, none of which is open across a fork.

A child that inherits an open connection believes that it holds file locks which it does not, and
so does every connection that it opens later. So a fork waits for running transactions and closes
everything; both processes then reconnect on demand.
"""

import os
import threading
import weakref
from collections.abc import Callable
from typing import Any, Generic, Protocol, TypeVar

from amvl.errors import StorageError


class Closable(Protocol):
    def close(self) -> None: ...


C = TypeVar("C", bound=Closable)

_MAX_IDLE = 4


class Pool(Generic[C]):
    """Connections by role. The last role named is closed last."""

    def __init__(self, connect: Callable[[str], C], roles: tuple[str, ...]) -> None:
        self._connect = connect
        self._idle: dict[str, list[C]] = {role: [] for role in roles}
        self._lent = 0
        self._draining = False
        self._closed = False
        self._lock = threading.Lock()
        self._changed = threading.Condition(self._lock)
        _pools.add(self)

    def borrow(self, role: str) -> C:
        with self._lock:
            while self._draining:
                self._changed.wait()
            if self._closed:
                raise StorageError("the store is closed")
            self._lent += 1
            if idle := self._idle[role]:
                return idle.pop()
        try:
            return self._connect(role)
        except BaseException:
            self.give_back(role, None)
            raise

    def give_back(self, role: str, connection: C | None) -> None:
        with self._lock:
            self._lent -= 1
            if connection is not None:
                if len(self._idle[role]) < _MAX_IDLE:
                    self._idle[role].append(connection)
                else:
                    connection.close()
            if self._draining:
                self._changed.notify_all()

    def drain(self) -> None:
        """Wait for lent connections, close them all, and lend no more until `resume`."""
        with self._lock:
            self._changed.wait_for(lambda: not self._draining)
            self._draining = True
            self._changed.wait_for(lambda: self._lent == 0)
            for idle in self._idle.values():
                while idle:
                    idle.pop().close()

    def resume(self) -> None:
        with self._lock:
            self._draining = False
            self._changed.notify_all()

    def close(self) -> None:
        self.drain()
        self._closed = True
        self.resume()

    def reset_in_child(self) -> None:
        self._lock = threading.Lock()
        self._changed = threading.Condition(self._lock)
        self._draining = False


_pools: weakref.WeakSet[Pool[Any]] = weakref.WeakSet()
_forking = threading.local()


def _before_fork() -> None:
    _forking.pools = sorted(_pools, key=id)
    for pool in _forking.pools:
        pool.drain()


def _after_fork(action: Callable[[Pool[Closable]], None]) -> None:
    while _forking.pools:
        action(_forking.pools.pop())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=lambda: _after_fork(Pool.resume),
        after_in_child=lambda: _after_fork(Pool.reset_in_child),
    )
