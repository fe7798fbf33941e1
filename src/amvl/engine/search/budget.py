"""How much a request may scan, how its scopes share that, and how long it took."""

import time
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from dataclasses import replace

from amvl.engine.search.request import Request
from amvl.index.reader import Reader
from amvl.lifecycle.policy import UNLIMITED, Policy
from amvl.records import Budget, Work

_ROWS_PER_HIT = 8
_LEAST_ROWS = 256  # Fewer save little time, and cost much recall.

queued_ms: ContextVar[float] = ContextVar("queued_ms", default=0.0)
"""How long a front end kept the current request waiting. It counts against a latency target."""


def work_for(request: Request, share: float) -> Work:
    """An empty record of work, with the caller's budget or else `share` of the policy's."""
    budget, asked = request.policy.budget, request.budget
    if asked is not None:
        budget, share = asked if isinstance(asked, Budget) else _scaled(budget, asked), 1.0
    elif share < 1:
        budget = _narrowed(budget, share)
    if budget.rows < (needed := _ROWS_PER_HIT * request.k * len(request.scopes)):
        budget = replace(budget, rows=needed)
    return Work(budget, budget_share=share)


def _scaled(budget: Budget, vectors: int) -> Budget:
    usual = Policy().budget if budget.vectors == UNLIMITED else budget
    rest = (usual.postings, min(usual.rows, 65_536 * usual.vectors // vectors), usual.attributes)
    return Budget(vectors, *(max(16, part * vectors // usual.vectors) for part in rest))


def _narrowed(budget: Budget, share: float) -> Budget:
    """Attributes stay, because a filter that is cut short returns too few hits."""
    parts = (budget.vectors, budget.postings, budget.rows)
    vectors, postings, rows = (max(16, round(part * share)) for part in parts)
    return Budget(vectors, postings, max(rows, min(budget.rows, _LEAST_ROWS)), budget.attributes)


def share_out(
    readers: Sequence[Reader], request: Request, work: Work
) -> Iterator[tuple[Reader, int]]:
    """Each reader with its part of the budget, and how many hot vectors it may scan.

    Hot tiers are served first. Of the rest each scope gets an equal part of what is left, the
    smallest first, so that what it does not need goes to the larger.
    """
    if len(readers) == 1:
        yield readers[0], work.budget.vectors // 2
        return
    is_bounded = work.budget.vectors < UNLIMITED
    hot = {r: len(r.hot()) if is_bounded and request.policy.hot_cap else 0 for r in readers}
    owed, room = sum(hot.values()), work.budget.vectors // 2
    if owed > room and request.budget is None and work.budget_share == 1:
        work.budget = replace(work.budget, vectors=work.budget.vectors + owed - room)
    elif owed > room:
        hot = {reader: count * room // owed for reader, count in hot.items()}
    for index, reader in enumerate(sorted(readers, key=lambda reader: reader.scope.entries)):
        left = len(readers) - index
        parts = {
            name: most if most == UNLIMITED else (most - getattr(work, name)) // left
            for name in Budget.__slots__
            for most in [getattr(work.budget, name)]
        }
        if is_bounded:
            spare = work.budget.vectors - work.vectors - sum(hot.values())
            parts["vectors"] = hot[reader] + spare // left
        reader.work = part = Work(Budget(**parts))
        most_hot = hot.pop(reader)
        yield reader, most_hot if is_bounded else UNLIMITED
        for name in Budget.__slots__:
            setattr(work, name, getattr(work, name) + getattr(part, name))
        work.exhaustive &= part.exhaustive
        work.filter_settled &= part.filter_settled


class Stopwatch:
    """Adds the time between laps to the stages of a request's work."""

    __slots__ = ("_last", "_stages")

    def __init__(self, work: Work) -> None:
        self._stages = work.stage_ms
        self._last = time.perf_counter()

    def lap(self, stage: str) -> float:
        now = time.perf_counter()
        self._stages[stage] = self._stages.get(stage, 0.0) + (now - self._last) * 1000
        self._last = now
        return now
