"""The score. `docs/concepts.md` gives the formula, and what each part is for.

A candidate's evidence is a column: its cosine above the scope's background, then its BM25 share
for each query term. Every part is on an absolute scale. Standardising them for each query would
let a chance word beat a true paraphrase.
"""

import math
from typing import NamedTuple

import numpy as np

from amvl.arrays import Array, Floats, Ids
from amvl.ranking.query import Query
from amvl.records import ScoreParts
from amvl.text.terms import LOW_BYTE, REFERENCE_LENGTH, WEIGHT_UNIT

CENTRING = 0.7  # Share of the scope's mean vector taken from the query.
KEYWORD = 0.4
OWN = 0.3  # A turn's own evidence counts this much more than what it borrows.
NEIGHBOUR = 0.7
CONVERSATION = 0.3
SPEAKER = 0.3
DATE = 0.6
WHEN = 0.4
LENGTH = 0.15
STANDALONE = 0.2  # Makes up for having no neighbours to borrow from.


def prior(term_count: int, *, is_turn: bool) -> float:
    """Very short turns ("Yes!", "Thanks") are seldom the answer."""
    if not is_turn:
        return STANDALONE
    return LENGTH * math.log(min(max(term_count, 3), 40) / REFERENCE_LENGTH)


def idf(frequency: int, entries: int) -> float:
    """BM25's inverse document frequency over ln N: about 1 for a unique term, at any size."""
    entries = max(entries, frequency, 1)
    return math.log((entries + 1) / (frequency + 0.5)) / math.log(entries + 1)


class Scores(NamedTuple):
    total: Floats
    evidence: Floats
    speaker: Array
    time: Array
    prior: Array

    def parts(self, rows: list[int]) -> list[ScoreParts]:
        parts = []
        others = np.array([self.total, self.speaker, self.time, self.prior])[:, rows].T.tolist()
        for evidence, (total, speaker, time, prior) in zip(
            self.evidence[:, rows].T.tolist(), others, strict=True
        ):
            vector, keyword = (1 + OWN) * evidence[0], (1 + OWN) * sum(evidence[1:])
            borrowed = total - vector - keyword - speaker - time - prior
            parts.append(ScoreParts(vector, keyword, borrowed, speaker, time, prior))
        return parts


class Scorer:
    """One query against one scope's statistics."""

    def __init__(self, query: Query, mean: Floats, frequencies: dict[int, int], entries: int):
        self.query = query
        self.idfs = {term: idf(frequencies.get(term, 0), entries) for term in query.terms}
        known = sorted(term for term in query.terms if term in frequencies)
        self._terms = np.array(known, np.int64)
        self._idfs = np.array([self.idfs[term] for term in known], np.float32)
        self.vectors = np.zeros((2, len(mean)), np.float32)
        """The query as it is searched with, and as it was given."""
        if query.vector is not None and query.vector.any():
            centred = query.vector - np.float32(CENTRING) * mean
            self.vectors[0], self.vectors[1] = centred / math.sqrt(centred @ centred), query.vector
        self._background = self.vectors[0] @ mean

    def evidence(self, records: Array, cosines: Floats, terms: Ids, rows: Ids) -> Floats:
        """A column for each candidate, from the terms of all of them and the row of each term."""
        columns = np.zeros((1 + len(self._terms), len(records)), np.float32)
        np.subtract(cosines, self._background, out=columns[0], where=records["scale"] > 0)
        if len(self._terms) and len(terms):
            which, at = ((terms & ~LOW_BYTE) == self._terms[:, None]).nonzero()
            weights = (terms[at] & LOW_BYTE) * (KEYWORD / WEIGHT_UNIT)
            columns[1:][which, rows[at]] = weights * self._idfs[which]
        return columns

    def coverage(self, evidence: Floats) -> tuple[Floats, float]:
        """The idf of the query terms that each candidate has, and that of all the query's terms."""
        return self._idfs @ (evidence[1:] > 0), sum(self.idfs.values())

    def promise(self, records: Array, evidence: Floats) -> Floats:
        """A rough score, to choose the candidates whose neighbours are worth reading."""
        rough: Floats = evidence.sum(axis=0)
        return rough + 0.5 * (self._speaker(records, evidence) + self._time(records))

    def score(self, ids: Ids, records: Array, evidence: Floats) -> Scores:
        own = evidence.sum(axis=0)
        floored = np.maximum(own, 0)
        if records["thread"].any():
            total = _window(ids, records, evidence) + CONVERSATION * _best(
                records["thread"], floored
            )
        else:  # What the other branch gives when nothing has neighbours.
            total = own - np.minimum(evidence[0], 0) + CONVERSATION * floored
        speaker, time = self._speaker(records, evidence), self._time(records)
        total += OWN * own + records["prior"] + speaker + time
        return Scores(total, evidence, speaker, time, records["prior"])

    def _speaker(self, records: Array, evidence: Floats) -> Floats:
        """For what a speaker whom the query names said, and for notes that name them."""
        speakers = records["speaker"].copy()
        spoke = speakers == self._terms[:, None]
        names = spoke.any(axis=1)
        if not names.any():
            return np.zeros(len(records), np.float32)
        named = spoke[names] | ((evidence[1:][names] > 0) & (speakers == 0))
        bonus: Floats = named.any(axis=0) * np.float32(SPEAKER)
        return bonus

    def _time(self, records: Array) -> Floats:
        bonus = np.zeros(len(records), np.float32)
        if self.query.asks_when:
            bonus += np.float32(WHEN) * records["mentions_time"]
        if period := self.query.period:
            elapsed = records["at"] - np.array(period.starts)[:, None]
            bonus += np.float32(DATE) * ((elapsed >= 0) & (elapsed < period.length)).any(axis=0)
        return bonus


def _window(ids: Ids, records: Array, evidence: Floats) -> Floats:
    """Each kind of evidence, from the turn itself or at a discount from a neighbour."""
    order = ids.argsort()
    links = records["links"].T
    rows = order.take(ids[order].searchsorted(links), mode="clip")
    shares = (ids.take(rows) == links) * np.float32(NEIGHBOUR)
    # An answer inherits all of its question.
    shares[0] *= 1 + np.float32(1 / NEIGHBOUR - 1) * records["asks"].take(rows[0])
    borrowed = (evidence.take(rows, axis=1) * shares).max(axis=1)
    window: Floats = np.maximum(np.maximum(evidence, borrowed), 0).sum(axis=0)
    return window


def _best(threads: Array, own: Floats) -> Floats:
    """The best score in each candidate's conversation. One outside any stands alone."""
    labels = np.sort(threads).searchsorted(threads)
    best = np.zeros(len(own), np.float32)
    np.maximum.at(best, labels, own)
    return np.where(threads == 0, own, best[labels])
