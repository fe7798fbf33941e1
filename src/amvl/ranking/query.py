"""A query, analysed once for all the scopes that it searches."""

from dataclasses import dataclass

from amvl._util.arrays import Floats
from amvl.text import dates, terms

MOST_CHARS = 4_000
MOST_TERMS = 128


def essence(text: str) -> str:
    """A long message keeps its two ends, where people put the question."""
    if len(text) <= MOST_CHARS:
        return text
    return f"{text[: MOST_CHARS // 2]} {text[-MOST_CHARS // 2 :]}"


@dataclass(slots=True)
class Query:
    vector: Floats | None
    terms: list[int]
    period: dates.Period | None
    asks_when: bool

    @property
    def is_about_its_period(self) -> bool:
        """As "what happened on 3 May?" is, and "book a table for 3 May" is not."""
        return bool(self.period and len({*self.terms} - {*terms.terms(self.period.words)}) <= 1)

    @classmethod
    def of(cls, text: str, vector: Floats | None, now: int) -> "Query":
        distinct = dict.fromkeys(terms.terms(text))
        dated = distinct.pop(terms.MENTIONS_TIME, False) is None or "may" in text.lower()
        kept = list(distinct)
        if len(kept) > MOST_TERMS:
            kept = kept[: MOST_TERMS // 2] + kept[-MOST_TERMS // 2 :]
        return cls(vector, kept, dates.period(text, now) if dated else None, dates.asks_when(text))
