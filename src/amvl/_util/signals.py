"""Stopping when asked to, as on Ctrl-C."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from signal import SIGTERM, Signals, default_int_handler, signal
from types import FrameType


@contextmanager
def handled_by(
    handler: Callable[[int, FrameType | None], object], *signals: Signals
) -> Iterator[None]:
    previous = {each: signal(each, handler) for each in signals}
    try:
        yield
    finally:
        for each, own in previous.items():
            signal(each, own)


def interruptible() -> AbstractContextManager[None]:
    """SIGTERM raises `KeyboardInterrupt` in the block, so that what it began is cleared up."""
    return handled_by(default_int_handler, SIGTERM)
