"""Terms that let a date find entries.

An entry carries the UTC day and month when it was said, and those that it tells of. A short period
searches by day, and a long one by month. An entry that tells of several days has no room for each,
so it carries "some days of this month", which short periods search for too.
"""

from collections.abc import Sequence
from datetime import date
from functools import lru_cache

from amvl._util.times import DAY
from amvl.text.terms import term_id
from amvl.text.time.memory import Told

_EPOCH = date(1970, 1, 1).toordinal()
_LAST_DAY = date.max.toordinal()
_MOST_TERMS = 16
_SHORT = 10 * DAY
_WIDEST_OFFSET = 14 * DAY // 24


def index_terms(at: int, told: Told | None) -> list[int]:
    """At most six terms for an entry said at `at`."""
    today = at // DAY
    terms = [_term("day", today), _term("month", _month(today))]
    if told:
        # The same time of day on each day told of is within that day, whatever the zone.
        first, last = today + told.first_day, today + told.first_day + told.days - 1
        months = range(_month(first), _month(last) + 1)
        if told.days <= 2:
            terms += [_term("day", first), _term("day", last)]
        elif len(months) <= 2:
            terms += [_term("days of", month) for month in months]
        terms += [_term("month", month) for month in months[max(len(months) - 4, 0) // 2 :][:4]]
    return list(dict.fromkeys(terms))


def search_terms(spans: Sequence[tuple[int, int]]) -> set[int]:
    """Sixteen terms at most for the likeliest spans, and two for the edges of the first."""
    terms: list[int] = []
    edges: list[int] = []
    for start, end in spans:
        first, last = start // DAY, (end - 1) // DAY
        if end - start <= _SHORT:
            terms += [_term("day", day) for day in range(first, last + 1)]
            edges += [_term("days of", _month(day)) for day in (first, last)]
        else:
            # A local month spills into the next UTC one by hours: that takes a day's term.
            low, high = (
                _month(t // DAY) for t in (start + _WIDEST_OFFSET, end - _WIDEST_OFFSET - 1)
            )
            terms += [_term("month", month) for month in range(high, low - 1, -1)[:_MOST_TERMS]]
            edges += [_term("day", day) for day in (first, last) if not low <= _month(day) <= high]
    return {*list(dict.fromkeys(terms))[:_MOST_TERMS], *edges[:2]}


@lru_cache(maxsize=4096)
def _month(day: int) -> int:
    when = date.fromordinal(min(max(day + _EPOCH, 1), _LAST_DAY))
    return when.year * 12 + when.month - 1


@lru_cache(maxsize=4096)
def _term(unit: str, number: int) -> int:
    return term_id(f" {unit} {number}")  # No word starts with a space.
