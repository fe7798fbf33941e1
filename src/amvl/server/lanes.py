"""Blocking work runs in threads behind a short queue. Past that, a request is refused at once.

Searches and writes have a lane each, so writers that wait for the lock cannot hold up searches.
"""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from amvl.server.refusals import Refusal

T = TypeVar("T")

LONGEST_WAIT_SECONDS = 10.0


class Lane:
    """Used from the event loop only."""

    def __init__(self, name: str, threads: int, queue: int) -> None:
        self._threads = ThreadPoolExecutor(threads, f"amvl-{name}")
        self._room = threads + queue
        self.busy = 0

    def admit(self) -> None:
        if self.busy >= self._room:
            raise Refusal(429, "the server is overloaded, and nothing was done; try again shortly")

    async def run(self, work: Callable[[], T]) -> T:
        self.admit()
        deadline = time.monotonic() + LONGEST_WAIT_SECONDS

        def unless_stale() -> T:
            if time.monotonic() > deadline:
                raise Refusal(503, "the request waited too long, and nothing was done; try again")
            return work()

        return await self.insist(unless_stale)

    async def insist(self, work: Callable[[], T]) -> T:
        """Run the rest of a request that was admitted earlier."""
        self.busy += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, work)
        finally:
            self.busy -= 1

    def close(self) -> None:
        self._threads.shutdown()
