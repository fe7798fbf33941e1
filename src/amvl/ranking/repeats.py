"""Repeats of one text take one place in the results, and rewordings of it two.

Nothing is hidden from `recall`: the other copies only go behind everything else. Texts that differ
in a number, a name or a negation are never repeats, however near their vectors are.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from amvl._util.arrays import Floats
from amvl.text.english import STOP_WORDS

PENALTY = 4.0
NEAR = 0.86
"""The share of the way from unrelated texts' cosine up to 1 at which two may be repeats."""

_CLOCK = re.compile(r"\b\d\d?:\d\d(?::\d\d)?")  # A scheduled message differs only in this.
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+|[^\w\s.,!?;:'’\"()-]")
_NEGATIONS = frozenset({"no", "not", "never", "t", "cannot", "without"})


class Said(NamedTuple):
    text: str
    speaker: str | None
    precedence: tuple[float, int, int]
    """Among repeats, the highest takes the place: it fits the query's date, or is the newest."""


class _Wording(NamedTuple):
    words: tuple[str, ...]
    bag: frozenset[str]
    particulars: frozenset[str]


def _wording(text: str) -> _Wording:
    written = _WORD.findall(_CLOCK.sub("", text))
    particulars = {w.lower() for w in written if not (w.isalpha() and w.islower())} - STOP_WORDS
    words = tuple(_WORD.findall(text.lower()))
    bag = frozenset(map(str.lower, written))
    return _Wording(words, bag, frozenset(particulars | (bag & _NEGATIONS)))


def _rewords(one: _Wording, other: _Wording) -> bool:
    shared = one.bag & other.bag
    is_much = 2 * len(shared) >= min(len(one.bag), len(other.bag))
    return is_much and one.particulars | other.particulars <= shared


def near_pairs(vectors: Floats, typical: float) -> list[tuple[int, int]]:
    """Positions of the texts that could be repeats, as (later, earlier), in order."""
    near = vectors.dot(vectors.T) >= typical + NEAR * (1 - typical)
    if np.count_nonzero(near) <= len(near):
        return []
    return [(a, b) for a, b in np.argwhere(near).tolist() if a > b]


def placed(said: Sequence[Said], pairs: Sequence[tuple[int, int]]) -> dict[int, int | None]:
    """For each text in a group of repeats: the position whose score it takes, or None if none.

    `said` is best first.
    """
    wording = lru_cache(maxsize=None)(lambda at: _wording(said[at].text))
    leaders: dict[int, int] = {}
    for later, earlier in pairs:
        alike = later not in leaders and said[later].speaker == said[earlier].speaker
        if alike and _rewords(wording(later), wording(earlier)):
            leaders[later] = leaders.setdefault(earlier, earlier)
    places: dict[int, int | None] = dict.fromkeys(leaders)
    for leader in set(leaders.values()):
        copies: dict[tuple[str, ...], list[int]] = {}
        for at in sorted(at for at in leaders if leaders[at] == leader):
            copies.setdefault(wording(at).words, []).append(at)
        best, *others = [
            (max(own, key=lambda at: said[at].precedence), own[0]) for own in copies.values()
        ]
        places |= [best, *sorted(others, key=lambda pair: said[pair[0]].precedence)[-1:]]
    return places
