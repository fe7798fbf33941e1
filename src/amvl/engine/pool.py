"""The candidates of one request: rescored together, then turned into hits, best first."""

from itertools import islice

import numpy as np

from amvl.arrays import NO_IDS, Array, Floats, Mask, highest
from amvl.engine.gate import Gate
from amvl.engine.listing import Presenter
from amvl.engine.request import Found, Request
from amvl.index.entries import joined
from amvl.index.reader import Reader
from amvl.ranking import relevance
from amvl.ranking.score import Scorer, Scores
from amvl.records import Hit
from amvl.storage.memories import Stored

_SPARE_HITS = 3  # Read beyond a small k, since a newer statement may move up from there.
_FEW_HITS = 8


class Pool:
    def __init__(
        self, reader: Reader, request: Request, scorer: Scorer, gate: Gate, presenter: Presenter
    ) -> None:
        self._reader = reader
        self._request = request
        self._scorer = scorer
        self._gate = gate
        self._presenter = presenter
        self._wanted = max(request.k, min(request.k + _SPARE_HITS, _FEW_HITS))
        rows = reader.work.budget.rows
        self._entry_room = rows - min(2 * self._wanted, rows // 4)
        self.whole_size = rows * 3 // 4
        """This many entries are scored without a shortlist."""
        self.shortlist_size = max(rows // 22, request.k * 3 // 2)
        self.spent = False
        self.standing = 0
        """Memories in the pool that have not been ruled out, up to the number wanted."""
        self._seen = {0}
        self._rows: dict[int, Stored | None] = {}
        self._ids = NO_IDS
        self._records: Array
        self._evidence: Floats
        self._cosines: Floats

    def add(self, candidates: list[int], *, with_neighbours: bool) -> bool:
        """Read the new ones, and the turns around the most promising. False if none was new."""
        if not self._read(candidates):
            return False
        links = self._records["links"]
        if with_neighbours and links.any():
            promise = self._scorer.promise(self._records, self._evidence)
            around = links[highest(promise, self.shortlist_size * 2 // 5)].ravel().astype(np.int64)
            passed = self._gate.mask(around)
            self._read((around if passed is None else around[passed]).tolist())
        return True

    def _read(self, ids: list[int]) -> bool:
        work, seen = self._reader.work, self._seen
        new = [entry for entry in dict.fromkeys(ids) if entry not in seen]
        if len(new) > (room := max(0, self._entry_room - work.rows)):
            new, self.spent = new[:room], True
        if not new:
            return False
        seen.update(new)
        work.rows += len(new)
        batch = self._reader.entries(new)
        records, (centred, cosines) = batch.records, batch.similarities(self._scorer.vectors)
        evidence = self._scorer.evidence(records, centred, *batch.terms())
        if len(self._ids):
            records = joined(self._records, records)
            evidence = np.concatenate([self._evidence, evidence], axis=1)
            cosines = np.concatenate([self._cosines, cosines])
        self._ids = np.concatenate([self._ids, batch.ids])
        self._records, self._evidence, self._cosines = records, evidence, cosines
        return len(batch.ids) > 0

    def score(self) -> Scores:
        return self._scorer.score(self._ids, self._records, self._evidence)

    def pick(self, scores: Scores) -> list[Found]:
        """The best passage of each of the best memories whose rows pass the gate."""
        order = np.lexsort((self._ids, scores.total))[::-1]
        owners = self._records["owner"]
        if self._request.relevant_only:
            in_pool = len(set(owners.tolist()))
            order = order[self._relevant(strict=False)[order]]
        best_passages: dict[int, int] = {}
        ranked = (
            position
            for owner, position in zip(owners[order].tolist(), order.tolist(), strict=True)
            if best_passages.setdefault(owner, position) == position
        )
        chosen: list[tuple[int, Stored]] = []
        while positions := list(islice(ranked, self._wanted - len(chosen))):
            seqs = owners[positions].tolist()
            self._fetch(seqs)
            rows = map(self._rows.get, seqs)
            chosen += [(at, row) for at, row in zip(positions, rows, strict=True) if row]
        self.standing = len(chosen)
        if self._request.relevant_only:
            self.standing += in_pool - len(best_passages)
        return self._found(chosen, scores)

    def _fetch(self, seqs: list[int]) -> None:
        work = self._reader.work
        new = [seq for seq in seqs if seq not in self._rows]
        if len(new) > (room := work.budget.rows - work.rows):
            new, self.spent = new[:room], True
        if new:
            work.rows += len(new)
            for row in self._reader.memories.by_seq(new):
                self._rows[row.seq] = row if self._gate.admits(row) else None

    def _relevant(self, *, strict: bool) -> Mask:
        if floors := self._request.floors:
            floor = floors[strict]
        else:
            background = max(0.0, float(self._scorer.vectors[1] @ self._reader.mean_vector()))
            floor = background + (1 - background) * relevance.UNKNOWN_FLOORS[strict]
        held, total = self._scorer.coverage(self._evidence)
        passed = relevance.relevant(self._cosines, floor, held, total, strict=strict)
        if not strict:  # An answer bears on whatever its question does.
            questions = self._ids[passed & (self._records["asks"] > 0)]
            passed |= (self._records["links"][:, :1] == questions).any(axis=1)
        return passed

    def _found(self, chosen: list[tuple[int, Stored]], scores: Scores) -> list[Found]:
        positions = [position for position, _ in chosen]
        request, records = self._request, self._records
        rewarded = [request.learn] * len(chosen)
        if request.learn and not request.policy.reward_all:
            rewarded = self._relevant(strict=True)[positions].tolist()
        present, scope_id = self._presenter.memory, self._reader.scope.id
        return [
            Found(
                Hit(present(row), score, parts, cosine, row.text[start:end]),
                row,
                scope_id,
                matched.tobytes(),
                (row.at, row.seq),
                reward,
            )
            for (_, row), score, parts, cosine, start, end, matched, reward in zip(
                chosen,
                scores.total[positions].tolist(),
                scores.parts(positions),
                self._cosines[positions].tolist(),
                records["start"][positions].tolist(),
                records["end"][positions].tolist(),
                self._evidence[1:, positions].T > 0,
                rewarded,
                strict=True,
            )
        ]
