"""A search, checked and ready to run against each of its scopes."""

import time
from collections.abc import Hashable
from contextvars import ContextVar
from dataclasses import dataclass

from amvl import validation
from amvl.embedding import Floors
from amvl.filters.clauses import Clause
from amvl.lifecycle.policy import UNLIMITED, Policy
from amvl.ranking.query import Query
from amvl.records import Budget, Hit, Work
from amvl.storage.memories import Stored

ROWS_PER_HIT = 8
_LEAST_ROWS = 256  # Fewer save little time, and cost much recall.

queued_ms: ContextVar[float] = ContextVar("queued_ms", default=0.0)
"""How long a front end kept the current request waiting. It counts against a latency target."""


@dataclass(slots=True)
class Request:
    query: Query
    policy: Policy
    now: int
    k: int
    clause: Clause | None
    as_of: int | None
    floors: Floors | None
    relevant_only: bool
    """Leave out what does not bear on the query, rather than always give k hits."""
    learn: bool
    most_chars: int | None
    may_widen: bool
    """The budget is the policy's own, which makes room for the hot tiers of many scopes."""


@dataclass(slots=True)
class Found:
    hit: Hit
    row: Stored
    scope_id: int
    kind: Hashable
    order: tuple[int, int]
    deserves_reward: bool


def budget_for(policy: Policy, asked: object, k: int, scopes: int, share: float) -> Budget:
    """The policy's budget, or the caller's. A number is vectors, with the rest in proportion."""
    budget = policy.budget
    if isinstance(asked, Budget):
        names = Budget.__slots__
        budget = Budget(*(validation.whole(n, getattr(asked, n), 16, UNLIMITED) for n in names))
    elif asked is None and share < 1:
        budget = _narrowed(budget, share)
    elif asked is not None:
        vectors = min(validation.whole("budget", asked, 16, 2**63), UNLIMITED)
        usual = Policy().budget if budget.vectors == UNLIMITED else budget
        rest = (
            usual.postings,
            min(usual.rows, 65_536 * usual.vectors // vectors),
            usual.attributes,
        )
        budget = Budget(vectors, *(max(16, part * vectors // usual.vectors) for part in rest))
    if budget.rows < (needed := ROWS_PER_HIT * k * scopes):
        return Budget(budget.vectors, budget.postings, needed, budget.attributes)
    return budget


def _narrowed(budget: Budget, share: float) -> Budget:
    """Attributes stay, because a filter that is cut short returns too few hits."""
    parts = (budget.vectors, budget.postings, budget.rows)
    vectors, postings, rows = (max(16, round(part * share)) for part in parts)
    return Budget(vectors, postings, max(rows, min(budget.rows, _LEAST_ROWS)), budget.attributes)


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
