"""What a query says about time, in English or as an ISO date."""

import re
from calendar import timegm
from dataclasses import dataclass
from functools import lru_cache

from amvl._util import times
from amvl.text.english import MONTHS
from amvl.text.terms import term_id

_ORDINAL = "(?:st|nd|rd|th)?"
_DATE = re.compile(
    r"\b(?:(?P<iso_year>\d{4})-(?P<iso_month>\d\d)-(?P<iso_day>\d\d)"
    rf"|(?P<lead>(?:in|of|during) )?(?:(?P<day_before>\d\d?){_ORDINAL} (?:of )?)?"
    rf"(?P<month>{'|'.join(MONTHS)})(?: (?P<day_after>\d\d?){_ORDINAL}\b)?"
    r"(?:,? ?(?P<year>\d{4}))?"
    r"|(?:in|of|during) (?P<only_year>(?:19|20)\d\d))\b"
)
_ASKS_WHEN = re.compile(r"^\W*when\b|\bhow long\b|\b(?:what|which) (?:year|month|date|day|time)\b")
_AFTERMATH = 7 * times.DAY  # People tell of things after they happen.
_YEARS_BACK = 8  # How far back a month without a year may be.


@dataclass(frozen=True, slots=True)
class Period:
    """A day, month or year, in each year that it could mean."""

    starts: list[int]
    length: int
    words: str
    """How the query named it."""

    def month_terms(self) -> set[int]:
        if self.length > 60 * times.DAY:
            return set()
        return {month_term(start) for start in self.starts}


def asks_when(query: str) -> bool:
    return _ASKS_WHEN.search(query.lower()) is not None


def period(query: str, now: int) -> Period | None:
    """The first date that the query names."""
    for match in _DATE.finditer(query.lower()):
        year = match["iso_year"] or match["year"] or match["only_year"]
        day = match["iso_day"] or match["day_before"] or match["day_after"]
        month = MONTHS.index(match["month"]) + 1 if match["month"] else int(match["iso_month"] or 0)
        if not (year or day or match["lead"]):  # "May I", "ask April"
            continue
        if day and not (1 <= month <= 12 and 1 <= int(day) <= 31):
            continue
        if not 1 < int(year or 2) < 9999:
            continue
        this_year = times.to_datetime(now).year
        years = [int(year)] if year else range(this_year - _YEARS_BACK, this_year + 1)
        starts = [timegm((y, month or 1, int(day or 1), 0, 0, 0)) * times.SECOND for y in years]
        days = 1 if day else 31 if month else 365
        return Period(starts, days * times.DAY + _AFTERMATH, match[0])
    return None


def month_term(at: int) -> int:
    """A term that every memory of a month carries, so that a date can find candidates."""
    return _month_term(at // times.DAY)


@lru_cache(maxsize=4096)
def _month_term(day: int) -> int:
    date = times.to_datetime(day * times.DAY)
    return term_id(f" {date.year}-{date.month}")
