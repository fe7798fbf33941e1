"""The period that a query names, in the zone of whoever asks."""

from collections.abc import Sequence
from datetime import UTC, timedelta, tzinfo
from functools import cache

from amvl._util import times
from amvl.engine.search.request import Request
from amvl.index import attributes
from amvl.index.reader import Reader
from amvl.ranking.query import Query
from amvl.ranking.times import Asked
from amvl.text import terms, time

_UNDER_WAY = 30 * times.MINUTE  # What was said since then is part of this conversation.
_CONVERSATION = 180 * times.MINUTE
_NO_OFFSET = timedelta()
# A memory's "yesterday" is another day, so these are no keywords once they have named the period.
_RELATIVE = """yesterday today tonight tomorrow ago last past next day week weekend month year night
    morning afternoon evening couple since one two three four five six seven eight nine ten"""
_ABOUT_A_CONVERSATION = """last time latest recent recently previous conversation chat session talk
    discuss work happen say tell leave stop speak recap summarise summarize remind"""


@cache
def _terms(words: str) -> frozenset[int]:
    return frozenset(terms.terms(words))


def usual_zone(readers: Sequence[Reader]) -> tzinfo:
    """That of the first scope whose memories were given times."""
    for reader in readers:
        if reader.scope.utc_offset is not None:
            return times.zone_of(reader.scope.utc_offset)
    return UTC


def asked(request: Request, query: Query, readers: Sequence[Reader]) -> Asked | None:
    """Takes the words that only name the period out of the query's terms."""
    now = times.local(request.now, request.zone or usual_zone(readers))
    if period := time.period(query.text, now):
        own = set(terms.terms(period.words))
        is_the_subject = len({*query.terms} - own) <= 1
        for term in own & _terms(_RELATIVE):
            query.terms.pop(term, None)
        offset = round((now.utcoffset() or _NO_OFFSET).total_seconds() * times.SECOND)
        return Asked(period, offset, request.zone is None, is_the_subject)
    if query.wants_latest and _terms(_ABOUT_A_CONVERSATION).issuperset(query.terms):
        for before in (request.now - _UNDER_WAY, request.now + 1):
            if ends := [end for reader in readers for end in _last_said(reader, before)]:
                query.terms.clear()
                span = (max(ends) - _CONVERSATION, max(ends) + 1)
                return Asked(time.Period([span], ""), 0, False, True)
    return None


def _last_said(reader: Reader, before: int) -> list[int]:
    seq = attributes.last_said(reader.tx, reader.scope.id, before)
    found: list[int] = [] if seq is None else reader.entries([seq]).records["at"].tolist()
    return found
