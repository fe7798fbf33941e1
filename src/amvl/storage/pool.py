"""Connections for many threads, none of which is open across a fork.

A child that inherits an open connection shares its socket or, with SQLite, believes that it holds
file locks which it does not. So a fork waits for running transactions and closes everything; both
processes then reconnect on demand.

All pools share one lock, because one thread may be inside transactions on two stores. A thread
that holds a connection is never kept waiting for another, and never waits for itself.
"""

import os
import threading
import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, Generic, Protocol, TypeVar

from amvl.errors import StorageError


class Closable(Protocol):
    def close(self) -> None: ...


C = TypeVar("C", bound=Closable)


class _Shared:
    def __init__(self) -> None:
        self.pools: weakref.WeakSet[Pool[Any]] = weakref.WeakSet()
        self.reset_in_child()

    def reset_in_child(self) -> None:
        self.lock = threading.RLock()  # A signal handler may close a store.
        self.changed = threading.Condition(self.lock)
        self.forking = False

    def before_fork(self) -> None:
        self.lock.acquire()
        self.changed.wait_for(lambda: not self.forking)
        self.forking = True
        self.changed.wait_for(lambda: not any(pool.lent_to_others() for pool in self.pools))
        for pool in list(self.pools):
            pool.close_idle()

    def after_fork(self) -> None:
        self.forking = False
        self.changed.notify_all()
        self.lock.release()

    def must_wait(self, thread: int) -> bool:
        return self.forking and not any(thread in pool.borrowers for pool in self.pools)


_shared = _Shared()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_shared.before_fork,
        after_in_parent=_shared.after_fork,
        after_in_child=_shared.reset_in_child,
    )


class Pool(Generic[C]):
    """Connections by role. The last role named is closed last."""

    def __init__(self, connect: Callable[[str], C], roles: tuple[str, ...], most_idle: int) -> None:
        self._most_idle = most_idle
        self._connect = connect
        self._idle: dict[str, list[C]] = {role: [] for role in roles}
        self._closed = False
        self.borrowers: list[int] = []
        """The thread that has each lent connection."""
        with _shared.lock:
            _shared.pools.add(self)

    def borrow(self, role: str) -> C:
        """A connection, which the same thread must give back."""
        thread = threading.get_ident()
        with _shared.lock:
            while _shared.must_wait(thread):
                _shared.changed.wait()
            if self._closed:
                raise StorageError("the store is closed")
            self.borrowers.append(thread)
            if idle := self._idle[role]:
                return idle.pop()
        try:
            return self._connect(role)
        except BaseException:
            self.give_back(role, None)
            raise

    def give_back(self, role: str, connection: C | None) -> None:
        with _shared.lock:
            self.borrowers.remove(threading.get_ident())
            if self._closed or _shared.forking:
                _shared.changed.notify_all()
            if connection is not None:
                if len(self._idle[role]) < self._most_idle and not self._closed:
                    self._idle[role].append(connection)
                else:
                    connection.close()

    def lent_to_others(self) -> bool:
        return any(thread != threading.get_ident() for thread in self.borrowers)

    def close_idle(self) -> None:
        for idle in self._idle.values():
            while idle:
                idle.pop().close()

    def discard_idle(self) -> None:
        with _shared.lock:
            self.close_idle()

    def close(self) -> None:
        """Lend no more, wait for other threads' transactions, and close every connection."""
        with _shared.lock:
            self._closed = True
            _shared.changed.wait_for(lambda: not self.lent_to_others())
            self.close_idle()


def undisturbed() -> AbstractContextManager[object]:
    """While this is held, no thread of this process can fork, or borrow a connection."""
    return _shared.lock
