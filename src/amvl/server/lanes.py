"""Blocking work runs in threads behind a short queue. Past that, a request is refused at once.

Threads and places in the queue are shared out by key and scope. A search that cannot wait for
anything skips the threads: it takes less than a millisecond, and handing it over, then sharing
the interpreter with the loop, would add half as much again.
"""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar
from weakref import WeakValueDictionary

from amvl.engine.search.budget import queued_ms
from amvl.server.refusals import Refusal
from amvl.server.shares import Owner, Shares

T = TypeVar("T")

LONGEST_WAIT_SECONDS = 10.0
BULK_WAIT_SECONDS = 120.0
"""Large requests wait for each other, and each may take long."""
_INSTANT_SECONDS = 0.02


def waited_too_long() -> Refusal:
    return Refusal(503, "the request waited too long, and nothing was done; try again")


class Lane:
    """Used from the event loop only. One scope gets half of `threads`, and `queue` places."""

    def __init__(
        self,
        name: str,
        threads: int,
        queue: int,
        unread: Shares,
        patience: float = LONGEST_WAIT_SECONDS,
    ) -> None:
        self._pool = ThreadPoolExecutor(threads, f"amvl-{name}")
        self._threads = Shares(threads, "threads")
        self._places = Shares(threads + 2 * queue, "places in the queue")
        self._unread, self._patience = unread, patience
        self._turnstiles: WeakValueDictionary[Owner, _Turnstile] = WeakValueDictionary()

    async def run(self, work: Callable[[], T], owner: Owner) -> T:
        with self._places.held(owner):
            return await self._in_thread(work, owner, time.monotonic())

    async def run_here(self, work: Callable[[], T], owner: Owner) -> T:
        """One of each owner's for each turn of the loop, so that arrivals are not kept waiting."""
        arrived = time.monotonic()
        turnstile = self._turnstiles.setdefault(owner, _Turnstile())
        with self._places.held(owner):
            async with turnstile:
                await asyncio.sleep(0)
                # A search in a thread may hold the scope's cache for long.
                if self._threads.taken or turnstile.slow:
                    return await self._in_thread(partial(turnstile.timed, work), owner, arrived)
                queued_ms.set(self._waited(owner, arrived) * 1000)
                return turnstile.timed(work)

    async def insist(self, work: Callable[[], T], owner: Owner) -> T:
        """Run work that is counted elsewhere, or was admitted earlier, and is not refused here."""
        return await self._in_thread(work, owner, None)

    async def _in_thread(self, work: Callable[[], T], owner: Owner, arrived: float | None) -> T:
        def timed() -> T:
            queued_ms.set(waited * 1000)
            return work()

        await self._threads.wait_for(owner)
        try:
            waited = 0 if arrived is None else self._waited(owner, arrived)
            return await asyncio.get_running_loop().run_in_executor(self._pool, timed)
        finally:
            self._threads.give_back(owner)

    def _waited(self, owner: Owner, arrived: float) -> float:
        """Asked when a request's turn comes, since a refusal after that would be too late."""
        self._unread.require(owner)
        if (waited := time.monotonic() - arrived) > self._patience:
            raise waited_too_long()
        return waited

    def close(self) -> None:
        self._pool.shutdown()


class _Turnstile(asyncio.Lock):
    slow = False
    """The owner's last search was not instant after all, as when its hits are huge."""

    def timed(self, work: Callable[[], T]) -> T:
        started = time.thread_time()
        try:
            return work()
        finally:
            self.slow = time.thread_time() - started > _INSTANT_SECONDS
