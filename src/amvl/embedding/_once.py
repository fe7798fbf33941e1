"""Models and clients are loaded on first use, and shared by every store in the process."""

import os
import threading
from collections.abc import Callable, Hashable
from typing import Generic, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


class once_per_process(Generic[P, T]):
    """Like `functools.cache`, but racing threads share one load and a forked child loads anew.

    A failure is not remembered, so the next call tries again.
    """

    def __init__(self, load: Callable[P, T]) -> None:
        self._load = load
        self._lock = threading.Lock()
        self._loaded: dict[Hashable, T] = {}
        self._inherited: list[T] = []
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._start_over)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> T:
        key = (args, *kwargs.items())
        if key not in self._loaded:
            with self._lock:
                if key not in self._loaded:
                    self._loaded[key] = self._load(*args, **kwargs)
        return self._loaded[key]

    def _start_over(self) -> None:
        # The parent's objects hold its sockets, and locks whose owners no longer exist.
        # Even their destructors could hang, so they are kept but never used.
        self._inherited.extend(self._loaded.values())
        self._loaded = {}
        self._lock = threading.Lock()
