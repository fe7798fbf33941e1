"""Blocking work runs in threads behind a short queue. Past that, a request is refused at once.

Searches and writes have a lane each, so writers that wait for the lock cannot hold up searches.
A search that cannot wait for anything skips the threads: it takes less than a millisecond, and
handing it over, then sharing the interpreter with the loop, would add half as much again.
"""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from amvl.engine.request import queued_ms
from amvl.server.refusals import Refusal

T = TypeVar("T")

LONGEST_WAIT_SECONDS = 10.0


def _unless_stale(work: Callable[[], T], arrived: float) -> T:
    if (waited := time.monotonic() - arrived) > LONGEST_WAIT_SECONDS:
        raise Refusal(503, "the request waited too long, and nothing was done; try again")
    queued_ms.set(waited * 1000)
    return work()


class Lane:
    """Used from the event loop only."""

    def __init__(self, name: str, threads: int, queue: int) -> None:
        self._threads = ThreadPoolExecutor(threads, f"amvl-{name}")
        self._room = threads + queue
        self._turnstile = asyncio.Lock()
        self._in_threads = 0
        self._on_loop = 0

    def admit(self) -> None:
        if self._in_threads + self._on_loop >= self._room:
            raise Refusal(429, "the server is overloaded, and nothing was done; try again shortly")

    async def run(self, work: Callable[[], T]) -> T:
        self.admit()
        return await self.insist(partial(_unless_stale, work, time.monotonic()))

    async def run_here(self, work: Callable[[], T]) -> T:
        """One at a time, with a turn of the loop between, so that arrivals are not kept waiting."""
        self.admit()
        queued = partial(_unless_stale, work, time.monotonic())
        self._on_loop += 1
        try:
            async with self._turnstile:
                await asyncio.sleep(0)
                # A search in a thread may hold the scope's cache for long.
                return await self.insist(queued) if self._in_threads else queued()
        finally:
            self._on_loop -= 1

    async def insist(self, work: Callable[[], T]) -> T:
        """Run the rest of a request that was admitted earlier."""
        self._in_threads += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, work)
        finally:
            self._in_threads -= 1

    def close(self) -> None:
        self._threads.shutdown()
