"""TTL. amvl hides an item the moment that it expires; this renews items, and erases them."""

import logging
import threading
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta

import amvl
from amvl.integrations.langgraph import items, namespaces, writing

_SLACK = 1.1


def refresh(store: amvl.Store, memories: Iterable[amvl.Memory]) -> None:
    """Let each last its TTL from now. A tenth more is given, so the next reads write nothing."""
    for memory in memories:
        if memory.expires_at is not None and items.TTL in memory.metadata:
            scope, ttl = store.scope(memory.scope), timedelta(minutes=memory.metadata[items.TTL])
            if memory.expires_at - (now := scope.now()) < ttl:
                with suppress(amvl.NotFound):  # Deleted since it was read.
                    scope.update(memory.id, expires_at=now + ttl * _SLACK)


def sweep(store: amvl.Store) -> int:
    scopes = map(store.scope, namespaces.under(store, ()))
    return sum(writing.erase_expired(scope, scope.list(state="expired")) for scope in scopes)


class Sweeper:
    """Sweeps at an interval until it is stopped."""

    def __init__(self, store: amvl.Store, minutes: float) -> None:
        self._stopping = threading.Event()
        self._thread = threading.Thread(
            target=self._run, args=(store, 60 * minutes), name="amvl-ttl-sweeper", daemon=True
        )
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    def _run(self, store: amvl.Store, seconds: float) -> None:
        while not self._stopping.wait(seconds):
            try:
                sweep(store)
            except amvl.Error as error:
                logging.getLogger("amvl").warning("Expired items were not erased: %s", error)
