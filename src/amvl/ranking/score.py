"""The score. `docs/concepts.md` gives the formula, and what each part is for.

A candidate's evidence is a column: its cosine above the scope's background, then its BM25 share
for each query term. Every part is on an absolute scale. Standardising them for each query would
let a chance word beat a true paraphrase.
"""

import math
from typing import NamedTuple

import numpy as np

from amvl._util.arrays import Array, Floats, Ids, Mask
from amvl.ranking.query import Query
from amvl.text.dates import Period
from amvl.text.terms import LOW_BYTE, REFERENCE_LENGTH, WEIGHT_UNIT

CENTRING = 0.7  # Share of the scope's mean vector taken from the query.
KEYWORD = 0.4
OWN = 1.3  # A turn's own evidence counts for more than what it borrows.
NEIGHBOUR = 0.7
PARTIAL = 0.3
"""What a standalone memory's keywords count for when they are a small part of the query.

In a large scope some memory always shares a word by chance, and would bury a paraphrase. A turn
is exempt: its neighbours may hold the rest of the query.
"""
_WHOLE_IDF = 3.0  # However long the query, this much of it counts as all.
SPEAKER = 0.3
DATE = 0.6
WHEN = 0.4
LENGTH = 0.15
LASTING = 0.12  # For a standalone memory. Among turns it made recall worse.
STANDALONE = 0.2  # Makes up for having no neighbours to borrow from.

# The rows of `Scores.parts`, in the order of `ScoreParts`.
_VECTOR, _KEYWORD, _CONVERSATION, _SPEAKER, _TIME, _PRIOR = range(6)
_ALL_PARTS = np.ones(6, np.float32)
_SHARE_OF_PREVIOUS = np.array([NEIGHBOUR, 1], np.float32)  # An answer inherits all its question.


def prior(term_count: int, *, is_turn: bool, lasting: bool) -> float:
    """Very short turns ("Yes!", "Thanks") are seldom the answer, and lasting statements often."""
    if not is_turn:
        return STANDALONE + LASTING * lasting
    return LENGTH * math.log(min(max(term_count, 3), 40) / REFERENCE_LENGTH)


def idf(frequency: int, entries: int) -> float:
    """BM25's inverse document frequency over ln N: about 1 for a unique term, at any size."""
    entries = max(entries, frequency, 1)
    return math.log((entries + 1) / (frequency + 0.5)) / math.log(entries + 1)


class EntryArrays(NamedTuple):
    """Entries in ascending order of id."""

    ids: Ids
    records: Array
    numbers: Floats
    """Their vectors, before each is multiplied by its scale."""
    terms: Ids
    """All their weighted terms, end to end."""
    term_ends: Ids


class Scores(NamedTuple):
    """A column for each candidate."""

    total: Floats
    parts: Floats
    keywords: Floats
    """A row for each query term that the scope has."""


class Scorer:
    """One query against the statistics of all the scopes that it searches."""

    def __init__(self, query: Query, mean: Floats, frequencies: dict[int, int], entries: int):
        self.query = query
        self.mean = mean
        self.idfs = {term: idf(frequencies.get(term, 0), entries) for term in query.terms}
        self._terms = [term for term in query.terms if term in frequencies]
        self._idfs = np.array([self.idfs[term] for term in self._terms], np.float32)
        self.vector = np.zeros(len(mean), np.float32)
        """What is searched with: the query, less what it shares with everything."""
        self._background = 0.0
        if query.vector is not None:
            centred = query.vector - CENTRING * mean
            self.vector[:] = centred / (math.sqrt(centred.dot(centred)) or 1)
            self._background = float(self.vector.dot(mean))

    def score(self, candidates: EntryArrays) -> Scores:
        records = candidates.records
        evidence = self._evidence(candidates)
        parts = np.zeros((6, len(records)), np.float32)
        parts[_VECTOR] = evidence[0]
        np.add.reduce(evidence[1:], axis=0, out=parts[_KEYWORD])
        if turns := np.count_nonzero(is_turn := records["is_turn"]):
            parts[_CONVERSATION] = _borrowed(candidates.ids, records, evidence)
        if turns < len(records) and len(self._terms) and len(self.idfs) > 1:
            held, total = self.coverage(evidence[1:])
            share = np.minimum(held * ((1 - PARTIAL) / min(total, _WHOLE_IDF)) + PARTIAL, 1)
            parts[_KEYWORD] *= np.maximum(share, is_turn)
        parts[: _KEYWORD + 1] *= OWN
        parts[_PRIOR] = records["prior"]
        self._credit_speakers(records["speaker"], evidence, parts[_SPEAKER])
        self._credit_times(records, parts[_TIME])
        return Scores(_ALL_PARTS.dot(parts), parts, evidence[1:])

    def promise(self, term: int) -> float:
        """A posting's weight when choosing candidates. A term outside the query is a month's."""
        return KEYWORD * self.idfs[term] if term in self.idfs else DATE / 2

    def coverage(self, keywords: Floats) -> tuple[Floats, float]:
        """The idf of the query terms that each candidate has, and that of all the query's terms."""
        return self._idfs.dot(np.sign(keywords)), sum(self.idfs.values())

    def _evidence(self, candidates: EntryArrays) -> Floats:
        _, records, numbers, terms, term_ends = candidates
        evidence = np.zeros((1 + len(self._terms), len(records)), np.float32)
        scales = records["scale"]
        np.multiply(numbers.dot(self.vector), scales, out=evidence[0])
        evidence[0] -= self._background * np.sign(scales)  # With no vector yet, no evidence.
        if self._terms:
            wanted = np.array(self._terms)[:, None]
            found = (terms & ~LOW_BYTE == wanted).ravel().nonzero()[0]
            which, at = np.divmod(found, len(terms))
            keywords = evidence[1:]
            keywords[which, term_ends.searchsorted(at, "right")] = terms.take(at) & LOW_BYTE
            keywords *= self._idfs[:, None] * (KEYWORD / WEIGHT_UNIT)
        return evidence

    def _credit_speakers(self, speakers: Ids, evidence: Floats, bonus: Floats) -> None:
        """For what a speaker whom the query names said, and for notes that name them."""
        present = set(speakers.tolist())
        for row, term in enumerate(self._terms, 1):
            if term in present:
                named = speakers == term
                if 0 in present:
                    named |= (speakers == 0) & (evidence[row] > 0)
                bonus[named] = SPEAKER

    def _credit_times(self, records: Array, bonus: Floats) -> None:
        if period := self.query.period:
            bonus[within(period, records)] = DATE
        if self.query.asks_when:
            bonus += np.float32(WHEN) * records["mentions_time"]


def within(period: Period, records: Array) -> Mask:
    elapsed = records["at"] - np.array(period.starts)[:, None]
    return np.asarray(((elapsed >= 0) & (elapsed < period.length)).any(axis=0))


def _borrowed(ids: Ids, records: Array, evidence: Floats) -> Floats:
    """Where a neighbouring turn has more of a kind of evidence, at a discount, the difference."""
    links, asks = records["links"].T.astype(np.int64, order="C"), records["asks"]
    rows = ids.searchsorted(links)
    shares = np.empty(links.shape, np.float32)
    shares[1:] = NEIGHBOUR
    shares[0] = _SHARE_OF_PREVIOUS.take(asks.take(rows[0], mode="clip"))
    shares *= ids.take(rows, mode="clip") == links
    around = evidence.take(rows, axis=1, mode="clip")
    around *= shares
    gains = np.maximum.reduce(around, axis=1)
    gains -= np.maximum(evidence, 0)
    borrowed: Floats = np.add.reduce(np.maximum(gains, 0), axis=0)
    return borrowed
