"""A memory's value, and the tier that follows from it.

Value decays lazily, as in the paper: V <- min(1, V * exp(-lambda * dt) + reward). Between two
touches it only falls, so the tier now follows from the tier at the last touch and the value now.
Decay therefore writes nothing, and a tier is right however far behind maintenance is.
"""

import math
from dataclasses import dataclass
from enum import IntEnum
from operator import attrgetter

from amvl.lifecycle.policy import Policy
from amvl.records import Tier, Volatility

NEVER = 1e300
_SLACK = 1_000  # Microseconds, so that rounding cannot make a demotion fall due too early.


class Seat(IntEnum):
    """Where a memory was put at its last touch. The last three make up the hot tier."""

    PAST = 0
    COLD = 1
    WARM = 2
    NEW = 3
    HOT = 4
    PINNED = 5


_UNMOVED = frozenset({Seat.PAST, Seat.COLD, Seat.PINNED})
TIERS: tuple[Tier, ...] = ("cold", "cold", "warm", "hot", "hot", "hot")


@dataclass(slots=True)
class Worth:
    """What the lifecycle keeps for one memory."""

    value: float
    valued_at: int
    seat: int
    uses: int
    last_used_at: int | None
    volatility: Volatility

    def copy(self) -> "Worth":
        return Worth(*_worth_fields(self))


_worth_fields = attrgetter(*Worth.__slots__)


def value_at(policy: Policy, worth: Worth, now: int) -> float:
    elapsed = now - worth.valued_at
    if elapsed <= 0:  # A clock that goes back must not raise values.
        return worth.value
    return worth.value * math.exp2(-elapsed / policy.half_lives[worth.volatility])


def seat_for(policy: Policy, seat: int, value: float) -> int:
    """Where decay to `value` has left a memory that was put in `seat`."""
    if value >= policy.hot_down or seat in _UNMOVED:
        return seat
    return Seat.COLD if value < policy.warm_down else Seat.WARM


def promoted(policy: Policy, seat: int, value: float) -> int:
    """The seat that `value` earns. The way up is stricter than the way down: no flapping."""
    if seat in (Seat.PAST, Seat.PINNED):
        return seat
    if value >= policy.hot_up:
        return Seat.HOT
    seat = seat_for(policy, seat, value)
    return Seat.WARM if seat == Seat.COLD and value >= policy.warm_up else seat


def touch(policy: Policy, worth: Worth, now: int, change: float, uses: int = 0) -> None:
    """Decay `worth` to `now`, add `change`, and move it to the seat that it then earns."""
    decayed = value_at(policy, worth, now)
    worth.value = min(1.0, max(0.0, decayed + change))
    worth.valued_at = max(now, worth.valued_at)  # Or the same days would be decayed twice.
    seat = seat_for(policy, worth.seat, min(decayed, worth.value))
    worth.seat = promoted(policy, seat, worth.value) if change > 0 else seat
    if uses:
        worth.uses += uses
        worth.last_used_at = max(now, worth.last_used_at or now)


def standing(policy: Policy, worth: Worth) -> float:
    """When decay takes the memory out of its seat.

    This is ln V + lambda * t on another scale. Time never changes its order, so an index on it
    finds the least valuable memories, and those due for demotion, by a range scan.
    """
    if worth.seat in (Seat.PAST, Seat.PINNED):
        return NEVER
    level = policy.hot_down if worth.seat > Seat.WARM else policy.warm_down
    if worth.seat == Seat.COLD:
        level = policy.evict_below or level
    halvings = math.log2(max(worth.value, 1e-300) / level)
    return worth.valued_at + halvings * policy.half_lives[worth.volatility] + _SLACK
