"""Stopping when asked to, as on Ctrl-C."""

from collections.abc import Iterator
from contextlib import contextmanager
from signal import SIGTERM, default_int_handler, signal


@contextmanager
def interruptible() -> Iterator[None]:
    """SIGTERM raises `KeyboardInterrupt` in the block, so that what it began is cleared up."""
    previous = signal(SIGTERM, default_int_handler)
    try:
        yield
    finally:
        signal(SIGTERM, previous)
