"""From a row to the `Memory` that a caller sees."""

import json

from amvl.lifecycle.policy import Policy
from amvl.lifecycle.rewards import RewardBuffer
from amvl.lifecycle.value import TIERS, Seat, seat_for, value_at
from amvl.records import Memory, State
from amvl.storage.memories import Stored
from amvl.storage.scopes import ScopeRow
from amvl.times import to_datetime

_PAST = Seat.PAST.value
_UNEARNED = (Seat.PAST, Seat.PINNED)


class Presenter:
    """Presents one scope's rows at one moment, with the rewards that are not yet written."""

    __slots__ = ("_now", "_policy", "_rewards", "_scope")

    def __init__(self, policy: Policy, rewards: RewardBuffer, scope: ScopeRow, now: int) -> None:
        self._policy = policy
        self._rewards = None if rewards.unused else rewards
        self._scope = scope
        self._now = now

    def memory(self, row: Stored) -> Memory:
        scope = self._scope
        if self._rewards is not None:
            stored = row.worth
            row.worth = self._rewards.current((scope.name, scope.id, row.seq), stored)
            if row.worth.seat != stored.seat and stored.seat in _UNEARNED:
                row.worth = row.worth.copy()
                row.worth.seat = stored.seat
        return present(self._policy, scope.name, row, self._now)


def present(policy: Policy, scope: str, row: Stored, now: int) -> Memory:
    worth = row.worth
    value, seat = value_at(policy, worth, now), worth.seat
    state: State = "active"
    if seat == _PAST or (row.ends_at is not None and row.ends_at <= now):
        state, seat = "superseded" if row.is_superseded(now) else "expired", _PAST
    elif row.timed and row.is_scheduled(now):
        state = "scheduled"
    tier = TIERS[seat_for(policy, seat, value)]
    if row.summary and state == "active" and tier == "cold":  # Use makes it active again.
        state = "summarised"
    created_at = to_datetime(row.created_at)
    return Memory(
        row.id,
        row.text,
        row.key,
        json.loads(row.metadata) if row.metadata else {},
        row.speaker,
        row.conversation,
        created_at if row.at == row.created_at else to_datetime(row.at),
        row.pinned == 1,
        value,
        tier,
        state,
        worth.volatility,
        row.parents() if row.depends_on else (),
        created_at,
        None if row.expires_at is None else to_datetime(row.expires_at),
        None if worth.last_used_at is None else to_datetime(worth.last_used_at),
        worth.uses,
        scope,
        row.kind or "original",
        row.summary or None,
        row.revision,
        None if row.edited_at is None else to_datetime(row.edited_at),
    )
