"""Blocking work runs in threads behind a short queue. Past that, a request is refused at once.

Threads and places in the queue are shared out by key and scope. A search that cannot block runs
inline, on the event loop: handing it to a thread costs about a sixth more CPU time.
"""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar
from weakref import WeakValueDictionary

from amvl.engine.search.budget import queued_ms
from amvl.server.admission.shares import Owner, Shares
from amvl.server.http_errors import HttpError

T = TypeVar("T")

LONGEST_WAIT_SECONDS = 10.0
BULK_WAIT_SECONDS = 120.0
"""Large requests wait for each other, and each may take long."""
_INSTANT_SECONDS = 0.02


def waited_too_long() -> HttpError:
    return HttpError(503, "the request waited too long, and nothing was done; try again")


class Pool:
    """Used from the event loop only. One scope gets half of `threads`, and `queue` places."""

    def __init__(
        self,
        name: str,
        threads: int,
        queue: int,
        unread: Shares,
        max_wait: float = LONGEST_WAIT_SECONDS,
    ) -> None:
        self._pool = ThreadPoolExecutor(threads, f"amvl-{name}")
        self._threads = Shares(threads, "threads")
        self._places = Shares(threads + 2 * queue, "places in the queue")
        self._unread, self._max_wait = unread, max_wait
        self._inline_locks: WeakValueDictionary[Owner, _InlineLock] = WeakValueDictionary()

    async def run(self, work: Callable[[], T], owner: Owner) -> T:
        with self._places.held(owner):
            return await self._in_thread(work, owner, time.monotonic())

    async def run_inline(self, work: Callable[[], T], owner: Owner) -> T:
        """On the event loop, one of each owner's at a turn, so that others are not held up."""
        arrived = time.monotonic()
        inline_lock = self._inline_locks.setdefault(owner, _InlineLock())
        with self._places.held(owner):
            async with inline_lock:
                await asyncio.sleep(0)
                # A search in a thread may hold the scope's cache for long.
                if self._threads.taken or inline_lock.slow:
                    return await self._in_thread(partial(inline_lock.timed, work), owner, arrived)
                queued_ms.set(self._checked_wait(owner, arrived) * 1000)
                return inline_lock.timed(work)

    async def run_admitted(self, work: Callable[[], T], owner: Owner) -> T:
        """For work that is counted elsewhere, or was admitted earlier. It is never refused."""
        return await self._in_thread(work, owner, None)

    async def _in_thread(self, work: Callable[[], T], owner: Owner, arrived: float | None) -> T:
        def timed() -> T:
            queued_ms.set(waited * 1000)
            return work()

        await self._threads.wait_for(owner)
        try:
            waited = 0 if arrived is None else self._checked_wait(owner, arrived)
            return await asyncio.get_running_loop().run_in_executor(self._pool, timed)
        finally:
            self._threads.give_back(owner)

    def _checked_wait(self, owner: Owner, arrived: float) -> float:
        """Seconds spent in the queue. This is the last moment at which work can be refused."""
        self._unread.require(owner)
        if (waited := time.monotonic() - arrived) > self._max_wait:
            raise waited_too_long()
        return waited

    def close(self) -> None:
        self._pool.shutdown()


class _InlineLock(asyncio.Lock):
    slow = False
    """The owner's last search was not instant after all, as when its hits are huge."""

    def timed(self, work: Callable[[], T]) -> T:
        started = time.thread_time()
        try:
            return work()
        finally:
            self.slow = time.thread_time() - started > _INSTANT_SECONDS
