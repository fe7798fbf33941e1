"""The cheap first pass over the budget's vectors and postings, which chooses what to rescore."""

import random
from typing import NamedTuple

import numpy as np

from amvl.arrays import Array, Ids, lowest
from amvl.engine.gate import Gate
from amvl.engine.request import Request
from amvl.index import keywords, sketches
from amvl.index.nodes import root_of
from amvl.index.probe import probe
from amvl.index.reader import Reader
from amvl.index.shelves import Shelf
from amvl.index.term_lists import TermList
from amvl.lifecycle.value import Seat
from amvl.ranking.score import Scorer
from amvl.storage.memories import SEATED

_EARNED_SHARE = 8  # One part in this many of the vectors, where not all cells can be read.
_MINOR_LEG = 0.15  # Hot is scored exactly and warm is small, so each needs few places.
_EARNED_ROOT = [root_of(Shelf.EARNED)]


class Leg(NamedTuple):
    ids: Ids
    farness: Array
    share: float
    """Of the shortlist's size."""


class Shortlist:
    def __init__(self, reader: Reader, request: Request, scorer: Scorer, gate: Gate) -> None:
        self._reader = reader
        self._request = request
        self._scorer = scorer
        self._gate = gate
        self._legs: list[Leg] = []
        self._sample: list[int] = []

    def _add(self, ids: Ids, farness: Array, share: float) -> None:
        if self._gate.clause is not None and len(ids):
            passed = self._gate.mask(ids).nonzero()[0]
            ids, farness = ids.take(passed), farness.take(passed)
        self._legs.append(Leg(ids, farness, share))

    def scan_vectors(self, few: int, most_hot: int) -> list[int] | None:
        """Hot exactly, then the nearest cells. Returns all that is eligible, if at most `few`."""
        reader, policy, work = self._reader, self._request.policy, self._reader.work
        scope, shelves, budget = reader.scope, self._gate.shelves, work.budget.vectors
        size = scope.entries + (scope.past if Shelf.PAST in shelves else 0)
        if self._request.query.vector is None:
            work.exhaustive = False
            return None
        if policy.reach != "all":
            self._scan_hot(budget, 1.0)
            self._sample = self._warm_sample() if policy.reach == "sample" else []
            work.exhaustive &= work.vectors >= size
            return None
        if policy.hot_cap and size > min(few, budget):
            self._scan_hot(most_hot, _MINOR_LEG)
        rotated = sketches.rotate(self._scorer.vector[None])[0]
        fits = whole = size <= budget - work.vectors
        if not fits and reader.nodes(_EARNED_ROOT):
            warm = probe(reader, policy, Shelf.EARNED, rotated, budget // _EARNED_SHARE, fits=False)
            self._add(warm.ids, warm.distances, _MINOR_LEG)
        for index, shelf in enumerate(reversed(shelves)):
            share = (budget - work.vectors) // (1 if fits else len(shelves) - index)
            # Of the past only memories are counted, not passages, so its size is no promise.
            near = probe(reader, policy, shelf, rotated, share, fits=fits and shelf == Shelf.LIVE)
            self._add(near.ids, near.distances, 1.0)
            # A passage whose vector is pending, or zero, is in no cell: only keywords find it.
            whole &= near.whole and len(near.ids) >= (scope.past if shelf else scope.entries)
            work.exhaustive &= near.whole
        shelved = [leg.ids for leg in self._legs[-len(shelves) :]]
        if whole and not scope.pending and sum(map(len, shelved)) <= few:
            return [entry for ids in shelved for entry in ids.tolist()]
        return None

    def _scan_hot(self, most: int, share: float) -> None:
        ids, farness = self._reader.hot().search(-self._scorer.vector, most)
        self._reader.work.vectors += len(ids)
        self._add(ids, farness, share)

    def _warm_sample(self) -> list[int]:
        """The paper's rule: a random quarter of the most valuable warm memories."""
        request, reader = self._request, self._reader
        count = min(max(request.k, request.policy.warm_sample), reader.work.budget.rows // 8)
        clause = f"{SEATED} = ? AND standing > ? ORDER BY standing DESC LIMIT ?"
        best = reader.memories.seqs(clause, Seat.WARM, request.now, 4 * count)
        return random.Random(request.now).sample(best, min(count, len(best)))

    def scan_postings(self, lists: list[TermList]) -> None:
        reader, policy = self._reader, self._request.policy
        ids, farness = keywords.scan(reader, lists, self._scorer.promise, policy.chunk_size)
        if policy.reach != "all":
            within = np.isin(ids, reader.hot().ids())
            ids, farness = ids[within], farness[within]
        self._add(ids, farness, 1.0)

    def best(self, size: int) -> list[list[int]]:
        """The best of each leg, best first. The keywords' come first."""
        chosen = [
            ids.take(lowest(farness, max(int(size * share), self._request.k // 2))).tolist()
            for ids, farness, share in reversed(self._legs)
            if len(ids)
        ]
        return [*chosen, self._sample]
