"""The time that a memory tells of, which is often not the time when it was said."""

from datetime import datetime
from typing import NamedTuple

from amvl.text.time.mentions import mentions

_FARTHEST = 30_000
_LONGEST = 250
_NIGHT_ENDS = 6  # The hours up to this one belong to the night before.


class Told(NamedTuple):
    first_day: int
    """Counted from the local day on which it was said."""
    days: int


def told(text: str, said: datetime) -> Told | None:
    """The first definite time in the text. Today counts only if there is no other."""
    found = None
    for mention in mentions(text, said, is_query=False):
        start, end = mention.spans[0]
        if mention.lead in ("before", "after"):
            continue
        first_day = start.toordinal() - said.toordinal()
        days = max(end.toordinal() - start.toordinal() + (end.hour > _NIGHT_ENDS), 1)
        if abs(first_day) <= _FARTHEST and days <= _LONGEST:
            found = Told(first_day, days)
            if found != (0, 1):
                break
    return found
