"""A query, analysed once for all the scopes that it searches."""

import re
from dataclasses import dataclass, field

from amvl._util.arrays import Floats
from amvl.ranking.focus import DOMINANT, Focus, essence, subjects
from amvl.ranking.intent import Intent, intent_of
from amvl.text import dates, terms
from amvl.text.english import TIME_WORDS

__all__ = ["Query", "essence"]

MOST_TERMS = 128
_BACKGROUND_TERMS = 48
_MOST_BACKGROUND_WEIGHT = 0.9

_QUOTED = re.compile(
    r"""["“«`「]([^"“”«»`「」\n]{1,80})["”»`」]|(?<!\w)['‘]([^'‘’\n]{1,80})['’](?!\w)"""
)
_IDENTIFIER = re.compile(r"\d|\w[_./@:]\w|\w[A-Z]|\w(?:\+\+|#)|^--\w")
_PUNCTUATION = "\"'“”‘’()[]¿¡.,;:!?"


@dataclass(slots=True)
class Query:
    vector: Floats | None
    terms: list[int]
    period: dates.Period | None = None
    asks_when: bool = False
    text: str = ""
    term_weights: list[float] = field(default_factory=list)
    """For each term: 1 if it is in the main text, and less if only in the background."""
    names: set[int] = field(default_factory=set)
    """The terms that are identifiers, numbers, versions, quoted words or proper names."""
    is_request: bool = False
    """It asks for advice or for something to be done, rather than for something remembered."""
    is_sentence: bool = False
    """It is a question or a request, and not bare keywords or a plain statement."""
    asks_assistant: bool = False
    """It asks what the assistant said or made earlier."""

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

    @classmethod
    def parse(cls, focus: Focus, vector: Floats | None) -> "Query":
        text, background, weight = focus
        intent, names = intent_of(text), _names(text)
        # "Go ahead and pick one" would only match other messages that say as little.
        own = _distinct(" ".join(subjects(text)) if weight >= DOMINANT else text, MOST_TERMS)
        weights = dict.fromkeys(own, 1.0)
        if weight:
            weights |= _background_weights(background, weight, own)
        if weight >= DOMINANT:
            names |= _names(background)
            if not own and intent is not Intent.ASSISTANT:
                intent = max(intent, min(intent_of(background), Intent.REQUEST))
        return cls(
            vector=vector,
            text=text,
            terms=list(weights),
            term_weights=list(weights.values()),
            names=names.intersection(weights) if names else names,
            is_request=intent is Intent.REQUEST,
            is_sentence=intent is not Intent.NONE,
            asks_assistant=intent is Intent.ASSISTANT,
        )


def _distinct(text: str, most: int) -> list[int]:
    found = dict.fromkeys(terms.terms(text))
    found.pop(terms.MENTIONS_TIME, None)
    kept = list(found)
    return kept if len(kept) <= most else kept[: most // 2] + kept[-most // 2 :]


def _background_weights(background: str, weight: float, own: list[int]) -> dict[int, float]:
    """However long the background is, its terms together weigh in proportion to the main text's."""
    found = [term for term in _distinct(background, _BACKGROUND_TERMS) if term not in own]
    found = found[: MOST_TERMS - len(own)]
    share = 1.0 if weight >= DOMINANT else weight * max(len(own), 3) / max(len(found), 3)
    return dict.fromkeys(found, min(share, weight, _MOST_BACKGROUND_WEIGHT))


def _names(text: str) -> set[int]:
    found = ["".join(quoted) for quoted in _QUOTED.findall(text)]
    if text.isupper():
        text = text.lower()
    previous = "."
    for chunk in text.split():
        if not (chunk.isalpha() and chunk.islower()):
            word = chunk.strip(_PUNCTUATION)
            is_proper = word[:1].isupper() and (previous[-1] not in ".!?:" or word.endswith("'s"))
            if (is_proper and word.lower() not in TIME_WORDS) or _IDENTIFIER.search(word):
                found.append(chunk)
        previous = chunk
    return set(terms.terms(" ".join(found))) if found else set()
