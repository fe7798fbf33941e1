"""A forked child has its parent's locks, but not the threads that would release them."""

import os
import weakref
from typing import Protocol


class Resettable(Protocol):
    def reset_in_child(self) -> None: ...


_watched: weakref.WeakSet[Resettable] = weakref.WeakSet()


def reset_after_fork(owner: Resettable) -> None:
    _watched.add(owner)


def _reset_all() -> None:
    for owner in list(_watched):
        owner.reset_in_child()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_all)
