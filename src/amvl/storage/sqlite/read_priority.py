"""Within a process, a writer steps aside for readers.

Two busy Python threads take turns at every SQL statement and most numpy calls, so a search that
overlaps a write takes as long as both, and more. A write can better afford the wait, up to a limit.
"""

import threading
import time

ALLOWANCE_SECONDS = 0.005
"""The most that one transaction waits, so that endless reads cannot starve writes."""


class ReadPriority:
    def __init__(self) -> None:
        self._readers: list[None] = []  # Appending and popping need no lock.
        self._clear = threading.Event()
        self._waiting = False
        self.allowance = 0.0

    def begin_read(self) -> None:
        self._readers.append(None)

    def end_read(self) -> None:
        if self._readers:  # A forked child starts with none.
            self._readers.pop()
        if self._waiting and not self._readers:
            self._clear.set()

    def give_way(self) -> None:
        """Called by the one thread that holds the write lock."""
        if self._readers and self.allowance > 0:
            started = time.perf_counter()
            self._clear.clear()
            self._waiting = True
            if self._readers:
                self._clear.wait(self.allowance)
            self._waiting = False
            self.allowance -= time.perf_counter() - started
