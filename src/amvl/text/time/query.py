"""What a query says about time."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cache

from amvl._util.times import to_micros
from amvl.text.time.index import search_terms
from amvl.text.time.mentions import Mention, Tense, by_rank, mentions
from amvl.text.time.spans import OFF_CALENDAR

_ASKS_WHEN = r"^\W*when\b|\bhow long\b|\b(?:what|which) (?:year|month|date|day|time)\b"
_WHEN_CUES = "when|how long|wh(?:at|ich) [ymdt]"  # Cues are far quicker to look for.
_LATEST_CUES = "last|est|recent|previous| off"
_WANTS_LATEST = (
    r"\b(?:most recent(?:ly)?|(?<!at the )latest|newest|(?:leave|left) off"
    r"|(?:last|previous(?! \w+ (?:about|on)\b))"
    r" (?:time|conversation|chat|session|discussion|talk|thing|message)"
    r"|(?:i|we|you|he|she|they) last|(?:did|was) \w+ last(?= \w)(?! (?:name|night|week|month|year"
    r"|weekend|\w+day|spring|summer|autumn|fall|winter)\b))\b"
)
_ASKS_OF_PLANS = (
    r"\b(?:(?:what|which|who|where|when|anything)\b(?![^.?!]{0,30}\b(?:should|shall|can|could)\b)"
    r"|(?:do|did|am|are|have|will) (?:i|we)\b|is there\b|plans\b|planned\b|scheduled\b"
    r"|(?:my|our) (?:schedule|agenda|calendar|diary|appointments?)\b)|^\W*(?:is|are|does|any)\b"
)
_compiled = cache(re.compile)


@dataclass(frozen=True, slots=True)
class Period:
    spans: list[tuple[int, int]]
    """Half-open, in Unix microseconds, likeliest first."""
    words: str
    """How the query named it."""
    drift: int = 0
    """How much later the same days may begin by a memory's own clock. Negative if earlier."""

    def index_terms(self) -> set[int]:
        """Terms of the entries that were said then, or tell of then."""
        early, late = min(self.drift, 0), max(self.drift, 0)
        return search_terms([(start + early, end + late) for start, end in self.spans])


def period(query: str, now: datetime) -> Period | None:
    """The times that the query asks about. `now` is in the asker's zone."""
    choices, written = [], []
    asks_of_plans = None  # Looked for once at most, however many times are named.
    for mention in mentions(query, now, is_query=True):
        if _is_ahead(mention, now) and not mention.is_dated:
            if asks_of_plans is None:
                asks_of_plans = _holds(_ASKS_OF_PLANS, query)
            if not asks_of_plans:  # "Book it for tomorrow", unlike "what is on tomorrow?"
                continue
        with suppress(*OFF_CALENDAR):
            choices.append(mention.opened(now))
            written.append(mention.written)
    if not choices:
        return None
    spans = [(to_micros(start), to_micros(end)) for start, end in by_rank(choices)]
    spans = [(start, end) for start, end in spans if start < end]
    return Period(spans, ", ".join(written)) if spans else None


def _is_ahead(mention: Mention, now: datetime) -> bool:
    start, end = mention.spans[0]
    return start > now or (end > now and mention.tense is Tense.FUTURE)


def asks_when(query: str) -> bool:
    return _holds(_WHEN_CUES, query) and _holds(_ASKS_WHEN, query)


def wants_latest(query: str) -> bool:
    """Whether the newest of the matching memories is the one asked for."""
    return _holds(_LATEST_CUES, query) and _holds(_WANTS_LATEST, query)


def _holds(pattern: str, query: str) -> bool:
    return _compiled(pattern).search(query.lower()) is not None
