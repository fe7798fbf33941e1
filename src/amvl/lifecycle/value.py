"""A memory's value, and the tier that follows from it.

Value decays lazily, as in the paper: V <- min(1, V * exp(-lambda * dt) + reward). Between two
updates it only falls, so the tier now follows from the tier at the last update and the value now.
Decay therefore writes nothing, and a tier is right however far behind maintenance is.
"""

import math
from dataclasses import dataclass, fields
from enum import IntEnum
from operator import attrgetter

from amvl.lifecycle.policy import Policy
from amvl.records import Tier, Volatility

NEVER = 1e300
_SLACK = 1_000  # Microseconds, so that rounding cannot make a demotion fall due too early.


class TierState(IntEnum):
    """The tier that a memory was put in at its last update. The last three are all hot."""

    PAST = 0
    """Superseded or expired."""
    COLD = 1
    WARM = 2
    NEW = 3
    """Hot because it is recent."""
    HOT = 4
    PINNED = 5


_UNAFFECTED_BY_DECAY = frozenset({TierState.PAST, TierState.COLD, TierState.PINNED})
TIERS: tuple[Tier, ...] = ("cold", "cold", "warm", "hot", "hot", "hot")


@dataclass
class Valuation:
    """The part of a memory's row that the lifecycle keeps."""

    value: float = 0.0
    valued_at: int = 0
    tier_state: int = TierState.COLD
    uses: int = 0
    last_used_at: int | None = None
    volatility: Volatility = "normal"

    def valuation(self) -> "Valuation":
        """A copy of these fields alone."""
        return Valuation(*_valuation_fields(self))


_valuation_fields = attrgetter(*(field.name for field in fields(Valuation)))


def value_at(policy: Policy, memory: Valuation, now: int) -> float:
    elapsed = now - memory.valued_at
    if elapsed <= 0:  # A clock that goes back must not raise values.
        return memory.value
    return memory.value * math.exp2(-elapsed / policy.half_lives[memory.volatility])


def decayed_state(policy: Policy, state: int, value: float) -> int:
    """Where decay to `value` has left a memory that was put in `state`."""
    if value >= policy.hot_down or state in _UNAFFECTED_BY_DECAY:
        return state
    return TierState.COLD if value < policy.warm_down else TierState.WARM


def state_at(policy: Policy, memory: Valuation, now: int) -> int:
    return decayed_state(policy, memory.tier_state, value_at(policy, memory, now))


def promoted(policy: Policy, state: int, value: float) -> int:
    """The state that `value` earns. Thresholds are higher going up, so tiers do not flap."""
    if state in (TierState.PAST, TierState.PINNED):
        return state
    if value >= policy.hot_up:
        return TierState.HOT
    state = decayed_state(policy, state, value)
    return TierState.WARM if state == TierState.COLD and value >= policy.warm_up else state


def touch(policy: Policy, memory: Valuation, now: int, change: float, uses: int = 0) -> None:
    """Decay the value to `now`, add `change`, and move to the tier that it then earns."""
    decayed = value_at(policy, memory, now)
    memory.value = min(1.0, max(0.0, decayed + change))
    memory.valued_at = max(now, memory.valued_at)  # Or the same days would be decayed twice.
    state = decayed_state(policy, memory.tier_state, min(decayed, memory.value))
    memory.tier_state = promoted(policy, state, memory.value) if change > 0 else state
    if uses:
        memory.uses += uses
        memory.last_used_at = max(now, memory.last_used_at or now)


def demotion_time(policy: Policy, memory: Valuation) -> float:
    """When decay takes the memory out of its tier.

    This is ln V + lambda * t on another scale. Time never changes its order, so an index on it
    finds the least valuable memories, and those due for demotion, by a range scan.
    """
    if memory.tier_state in (TierState.PAST, TierState.PINNED):
        return NEVER
    level = policy.hot_down if memory.tier_state > TierState.WARM else policy.warm_down
    if memory.tier_state == TierState.COLD:
        level = policy.evict_below or level
    halvings = math.log2(max(memory.value, 1e-300) / level)
    return memory.valued_at + halvings * policy.half_lives[memory.volatility] + _SLACK
