"""The cheap first pass over the budget's vectors and postings, which chooses what to rescore."""

import math
import random

import numpy as np

from amvl.arrays import Array, Ids, lowest, run_starts
from amvl.engine.gate import Gate
from amvl.engine.request import Request, Stopwatch
from amvl.index import keywords, sketches
from amvl.index.postings import Head
from amvl.index.probe import probe
from amvl.index.reader import Reader
from amvl.index.shelves import Shelf
from amvl.lifecycle.value import Seat
from amvl.ranking.score import DATE, KEYWORD, Scorer
from amvl.storage.memories import SEATED
from amvl.text.terms import LOW_BYTE

_EARNED_SHARE = 8  # One part in this many of the vectors, where not all cells can be read.
_COSINE_PER_BIT = math.pi / sketches.BITS
PROMISING_V = 8
PROMISING_J = 0.4
JOINT = 1.0

Leg = tuple[Ids, Array]
"""Entries, and a rough measure of each. Lower is better."""


class Shortlist:
    def __init__(
        self,
        reader: Reader,
        request: Request,
        scorer: Scorer,
        gate: Gate,
        heads: list[Head],
        whole_size: int,
        watch: Stopwatch,
    ) -> None:
        self._reader = reader
        self._request = request
        self._gate = gate
        self._vector_legs: list[Leg] = []
        """The last is the main one."""
        self._cosine_per_unit = _COSINE_PER_BIT if request.policy.reach == "all" else 1.0
        self._sample: list[int] = []
        self.everything: list[int] | None = None
        """Every eligible entry, if they are few enough to score them all."""
        whole = self._scan_vectors(scorer, whole_size)
        watch.lap("vectors")
        shelved = self._vector_legs[-len(gate.shelves) :]
        if whole and not reader.scope.pending and sum(len(ids) for ids, _ in shelved) <= whole_size:
            self.everything = [entry for ids, _ in shelved for entry in ids.tolist()]
            return
        worth = {term: -KEYWORD * idf for term, idf in scorer.idfs.items()}
        for head in heads:
            worth.setdefault(head.term & ~LOW_BYTE, -DATE / 2)
        budget, chunk_size = reader.work.budget.postings, request.policy.chunk_size
        self._postings = self._admitted(*keywords.scan(reader, heads, worth, budget, chunk_size))
        if request.policy.reach != "all":
            ids, weights = self._postings
            within = np.isin(ids, reader.hot().ids())
            self._postings = ids[within], weights[within]
        watch.lap("postings")

    def _admitted(self, ids: Ids, promise: Array) -> Leg:
        passed = self._gate.mask(ids) if len(ids) else None
        return (ids, promise) if passed is None else (ids[passed], promise[passed])

    def _add_leg(self, ids: Ids, farness: Array) -> None:
        self._vector_legs.append(self._admitted(ids, farness))

    def _scan_vectors(self, scorer: Scorer, whole_size: int) -> bool:
        """Hot exactly, then the nearest cells, warm's first. True if none was left out."""
        reader, policy, work = self._reader, self._request.policy, self._reader.work
        scope, shelves, budget = reader.scope, self._gate.shelves, work.budget.vectors
        if self._request.query.vector is None:
            work.exhaustive = False
            return False
        size = scope.entries + (scope.past if Shelf.PAST in shelves else 0)
        if policy.reach != "all" or (policy.hot_cap and size > min(whole_size, budget)):
            most = budget // 2 if policy.reach == "all" else budget
            hot = reader.hot().search(-scorer.vector, most)
            work.vectors += len(hot[0])
            self._add_leg(*hot)
        if policy.reach != "all":
            self._sample = self._warm_sample() if policy.reach == "sample" else []
            work.exhaustive &= work.vectors >= size
            return False
        rotated = sketches.rotate(scorer.vector[None])
        fits = size <= budget - work.vectors
        if not fits:
            earned = probe(
                reader, policy, Shelf.EARNED, rotated, budget // _EARNED_SHARE, fits=False
            )
            if len(earned.ids):
                self._add_leg(earned.ids, earned.distances)
        whole = True
        for index, shelf in enumerate(reversed(shelves)):
            share = (budget - work.vectors) // (1 if fits else len(shelves) - index)
            # Of the past only memories are counted, not passages, so its size is no promise.
            near = probe(reader, policy, shelf, rotated, share, fits=fits and shelf == Shelf.LIVE)
            self._add_leg(near.ids, near.distances)
            whole &= near.whole
        work.exhaustive &= whole
        return whole and fits

    def _warm_sample(self) -> list[int]:
        """The paper's rule: a random quarter of the most valuable warm memories."""
        request, reader = self._request, self._reader
        count = min(max(request.k, request.policy.warm_sample), reader.work.budget.rows // 8)
        clause = f"{SEATED} = ? AND standing > ? ORDER BY standing DESC LIMIT ?"
        best = reader.memories.seqs(clause, Seat.WARM, request.now, 4 * count)
        return random.Random(request.now).sample(best, min(count, len(best)))

    def best(self, count: int) -> tuple[list[int], list[int]]:
        """About `count` entries by vector and as many by both legs; and the best of those."""
        ids, weights = self._postings
        chosen, promising = list(self._sample), []
        for position, (near, farness) in enumerate(reversed(self._vector_legs)):
            main = position == 0
            share = count if main or (position == 1 and len(self._gate.shelves) > 1) else count // 5
            top = lowest(farness, 4 * share if main else share)
            near = near.take(top)
            chosen += (nearest := near[:share].tolist())
            promising += nearest[: (share + 4) // PROMISING_V]
            if main and len(near) and len(ids):
                farness = farness.take(top)
                lag = (farness - farness[-1]) * self._cosine_per_unit
                ids, weights = np.concatenate([ids, near]), np.concatenate([weights, lag])
        if len(ids):
            order = ids.argsort(kind="stable")
            ids = ids.take(order)
            starts = run_starts(ids)
            totals = np.add.reduceat(weights.take(order), starts)
            both = ids.take(starts.take(lowest(totals, int(count * JOINT)))).tolist()
            chosen += both
            promising += both[: int(count * PROMISING_J)]
        return chosen, promising
