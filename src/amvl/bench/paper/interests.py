"""Which question each read asks. Nothing here knows of tiers, half-lives or any policy."""

import random
from bisect import bisect_left
from collections.abc import Sequence

_PLACES = 64
_SKEW = 0.8  # Zipf's exponent, as measured for web requests (Breslau et al., 1999).
_MEAN_LIFE_DAYS = 28
_RETURNING_SHARE = 1 / 3
DORMANT_DAYS = 60


def choose(days: Sequence[float], ready: Sequence[float], rng: random.Random) -> list[int]:
    """A question for each read. Reads fall on `days`; a question can be asked from `ready` on."""
    chosen = _recurring(days, ready, rng)
    _add_one_offs(chosen, days, ready, rng)
    return chosen


def _recurring(days: Sequence[float], ready: Sequence[float], rng: random.Random) -> list[int]:
    """A ranked list of interests, of which a few give way each day."""
    places = max(1, min(_PLACES, len(ready) // 8))
    weights = [rank**-_SKEW for rank in range(1, places + 1)]
    current: dict[int, int] = {}
    dropped: dict[int, float] = {}
    unasked = list(range(len(ready)))
    chosen: list[int] = []
    today = int(days[0]) - 1

    def successor(day: float) -> int | None:
        dormant = [question for question, since in dropped.items() if day - since >= DORMANT_DAYS]
        fresh = [question for question in unasked if ready[question] <= day]
        if dormant and (not fresh or rng.random() < _RETURNING_SHARE):
            del dropped[question := rng.choice(dormant)]
        elif fresh:
            unasked.remove(question := rng.choice(fresh))
        else:
            return None
        return question

    for day in days:
        while today < int(day):
            today += 1
            for place in range(places):
                due = place not in current or rng.random() < 1 / _MEAN_LIFE_DAYS
                if due and (question := successor(day)) is not None:
                    if place in current:
                        dropped[current[place]] = day
                    current[place] = question
        chosen += rng.choices(list(current.values()), [weights[place] for place in current])
    return chosen


def _add_one_offs(
    chosen: list[int], days: Sequence[float], ready: Sequence[float], rng: random.Random
) -> None:
    """Every other question takes one read, at any time after its evidence."""
    others = sorted(set(range(len(ready))) - set(chosen))
    free = list(range(len(days)))
    # Capped, so that they stay a tail in a short workload.
    for question in rng.sample(others, min(len(others), len(days) // 5)):
        first = bisect_left(free, ready[question], key=days.__getitem__)
        if first < len(free):
            chosen[free.pop(rng.randrange(first, len(free)))] = question
