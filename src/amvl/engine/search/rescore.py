"""The candidates of one request: rescored together, then turned into hits, best first."""

from itertools import islice

import numpy as np

from amvl._util.arrays import Floats, Ids, Mask
from amvl.engine.read.present import Presenter
from amvl.engine.search.filter import CandidateFilter
from amvl.engine.search.request import Match, Request
from amvl.index.reader import Reader
from amvl.ranking import relevance
from amvl.ranking.score import EntryArrays, Scorer, Scores, within
from amvl.records import Hit, ScoreParts
from amvl.storage.memories import MemoryRow

_SPARE_HITS = 3  # Read beyond a small k, since a newer statement may move up from there.
_FEW_HITS = 8
_ROWS_AT_ONCE = 16
_ROWS_PER_PLACE = 30  # Rows of budget for each place in a source's shortlist.
# Shares of a source whose neighbouring turns are read too.
_EXPANDED_FIRST, _EXPANDED_OTHERS = 0.55, 0.1
_CLEAR_LEAD = 0.1


class Rescorer:
    def __init__(
        self,
        reader: Reader,
        request: Request,
        scorer: Scorer,
        allowed: CandidateFilter,
        presenter: Presenter,
    ) -> None:
        self._reader = reader
        self._request = request
        self._scorer = scorer
        self._allowed = allowed
        self._presenter = presenter
        self._wanted = max(request.k, min(request.k + _SPARE_HITS, _FEW_HITS))
        rows = reader.work.budget.rows
        self._entry_room = rows - min(2 * self._wanted, rows // 4)
        self.whole_size = rows * 3 // 4
        """This many entries are scored without a shortlist."""
        self.shortlist_size = max(rows // _ROWS_PER_PLACE, request.k * 3 // 2)
        self.spent = False
        self.survivors = 0
        """Memories that have not been ruled out, up to the number wanted."""
        self._chars = 0
        self._ids: set[int] = set()
        self._rows: dict[int, MemoryRow | None] = {}

    def second_size(self) -> int:
        """Of the next shortlist: up to thrice the first, leaving room for a last round of 2k."""
        spare = self._entry_room - self._reader.work.rows - 2 * self._request.k
        return self.shortlist_size + min(2 * self.shortlist_size, max(0, spare) // 3)

    def add(self, sources: list[list[int]], *, with_neighbours: bool) -> bool:
        """Take in candidates, and the turns around each source's best. False if none was new."""
        before = len(self._ids)
        self._admit([entry for source in sources for entry in source])
        around: list[int] = []
        for index, source in enumerate(sources if with_neighbours else ()):
            if turns := int(len(source) * (_EXPANDED_OTHERS if index else _EXPANDED_FIRST)):
                around += self._reader.neighbours(filter(self._ids.__contains__, source), turns)
        if self._request.policy.reach != "all":
            around = list(filter(self._reader.hot().__contains__, around))
        if around and self._allowed.clause is not None:
            ids = np.array(around)
            around = ids[self._allowed.mask(ids)].tolist()
        if around:
            self._admit(around)
        return len(self._ids) > before

    def _admit(self, ids: list[int]) -> None:
        work, new = self._reader.work, set(ids) - self._ids
        if len(new) > (room := max(0, self._entry_room - work.rows)):
            new = set(islice((entry for entry in dict.fromkeys(ids) if entry in new), room))
            self.spent = True
        work.rows += len(new)
        self._ids |= self._reader.load_entries(new)

    def score(self) -> tuple[EntryArrays, Scores]:
        batch = self._reader.loaded_entries(sorted(self._ids))
        candidates = EntryArrays(batch.ids, batch.records, batch.numbers(), *batch.terms_and_ends())
        return candidates, self._scorer.score(candidates)

    def pick(self, candidates: EntryArrays, scores: Scores) -> list[Match]:
        """The best passage of each of the best memories whose rows pass the filter."""
        order = scores.total.argsort(kind="stable")[::-1]  # Of equals, the newer first.
        owners: list[int] = candidates.records["owner"].tolist()
        irrelevant = 0
        if self._request.relevant_only:
            order = order[self._bears_on_query(candidates, scores)[order]]
            irrelevant = len(set(owners)) - len({owners[at] for at in order.tolist()})
        best: dict[int, int] = {}
        ranked = (at for at in order.tolist() if best.setdefault(owners[at], at) == at)
        positions: list[int] = []
        rows: list[MemoryRow] = []
        while len(rows) < self._wanted and (more := list(islice(ranked, self._wanted - len(rows)))):
            self._fetch([owners[at] for at in more])
            for at in more:
                if row := self._rows.get(owners[at]):
                    positions.append(at)
                    rows.append(row)
        self.survivors = len(rows) + irrelevant
        return self._matches(rows, np.array(positions, np.int64), candidates, scores)

    def _fetch(self, seqs: list[int]) -> None:
        work = self._reader.work
        new = [seq for seq in seqs if seq not in self._rows]
        if len(new) > (room := work.budget.rows - work.rows):
            new, self.spent = new[:room], True
        most = self._request.most_chars
        step = len(new) + 1 if most is None else _ROWS_AT_ONCE
        for start in range(0, len(new), step):
            if most is not None and self._chars >= most:
                self.spent = True
                return
            work.rows += len(new[start : start + step])
            for row in self._reader.memories.by_seq(new[start : start + step]):
                self._chars += row.chars()
                self._rows[row.seq] = row if self._allowed.admits(row) else None

    def _cosines(self, numbers: Floats, scales: Floats) -> Floats:
        """With the query as it was given."""
        if (vector := self._scorer.query.vector) is None:
            return np.zeros(len(scales), np.float32)
        cosines: Floats = numbers.dot(vector) * scales
        return cosines

    def _relevant(self, cosines: Floats, keywords: Floats, *, strict: bool) -> Mask:
        request = self._request
        floor = relevance.floor(
            request.config.vectoriser.floors,
            self._scorer.query.vector,
            self._scorer.mean,
            strict=strict,
        )
        return relevance.relevant(cosines, floor, *self._scorer.coverage(keywords), strict=strict)

    def _bears_on_query(self, candidates: EntryArrays, scores: Scores) -> Mask:
        records = candidates.records
        cosines = self._cosines(candidates.numbers, records["scale"])
        passed = self._relevant(cosines, scores.keywords, strict=False)
        query = self._scorer.query
        if query.period and query.is_about_its_period:
            passed |= within(query.period, records)
        # An answer bears on whatever its question does.
        questions = candidates.ids[passed & (records["asks"] > 0)]
        return passed | np.isin(records["links"][:, 0], questions) if len(questions) else passed

    def _matches(
        self, rows: list[MemoryRow], positions: Ids, candidates: EntryArrays, scores: Scores
    ) -> list[Match]:
        request, records = self._request, candidates.records.take(positions)
        cosines = self._cosines(candidates.numbers.take(positions, axis=0), records["scale"])
        keywords = scores.keywords.take(positions, axis=1)
        totals = scores.total.take(positions).tolist()
        rewarded = [request.learn] * len(rows)
        if request.learn and not request.policy.reward_all:
            rewarded = self._relevant(cosines, keywords, strict=True).tolist()
            # A paraphrase has a low cosine, but stands out from the rest.
            if len(rows) > 1 and not rewarded[0] and totals[0] - totals[1] >= _CLEAR_LEAD:
                rewarded[0] = bool(self._relevant(cosines, keywords, strict=False)[0])
        presenter, scope = self._presenter, self._reader.scope
        return [
            Match(
                Hit(presenter.memory(row), score, ScoreParts(*parts), cosine, row.text[start:end]),
                row,
                (row.speaker, *matched),
                (row.at, row.seq),
                ((scope.name, scope.id, row.seq), presenter.valuation(row)) if reward else None,
            )
            for row, score, parts, cosine, start, end, matched, reward in zip(
                rows,
                totals,
                scores.parts.take(positions, axis=1).T.tolist(),
                cosines.tolist(),
                records["start"].tolist(),
                records["end"].tolist(),
                (keywords > 0).T.tolist(),
                rewarded,
                strict=True,
            )
        ]
