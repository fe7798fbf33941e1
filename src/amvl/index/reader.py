"""One request's access to one scope: through the cache where it can, else from the snapshot."""

from collections.abc import Iterable
from itertools import chain, islice

import numpy as np

from amvl._util.arrays import Floats, Ids, Mask
from amvl.filters.clauses import Clause
from amvl.index import entries
from amvl.index.attributes import BLOCK_BITS
from amvl.index.cache import ScopeCache
from amvl.index.columns import Column, fields_in, may_match
from amvl.index.entries import Batch
from amvl.index.postings import Head, read_heads
from amvl.index.term_lists import TermList, bucket_of
from amvl.index.vectors import nodes
from amvl.index.vectors.hot import MOST_PASSAGES, HotSet
from amvl.index.vectors.nodes import Node
from amvl.lifecycle.value import TierState
from amvl.records import Work
from amvl.storage.database import Transaction
from amvl.storage.memories import Memories
from amvl.storage.scopes import ScopeRow


class Reader:
    __slots__ = ("_cache", "dim", "memories", "scope", "tx", "work")

    def __init__(
        self, tx: Transaction, scope: ScopeRow, scope_cache: ScopeCache, dim: int, work: Work
    ) -> None:
        scope_cache.catch_up(tx, scope)
        self.tx = tx
        self.scope = scope
        self.dim = dim
        self.work = work
        self.memories = Memories(tx, scope.id)
        self._cache = scope_cache

    def load_entries(self, ids: set[int]) -> set[int]:
        """Bring entries into the cache for the rest of this request. Returns those that exist."""
        cache = self._cache.entries
        if missing := ids.difference(cache.items):
            found = entries.read_packed(self.tx, self.scope.id, missing, self.dim)
            cache.add(found)
            if len(found) < len(missing):
                return ids - missing.difference(found)
        return ids

    def loaded_entries(self, ids: list[int]) -> Batch:
        packed = list(map(self._cache.entries.items.__getitem__, ids))
        return Batch(np.array(ids, np.int64), packed, self.dim)

    def entries(self, ids: list[int]) -> Batch:
        return self.loaded_entries(sorted(self.load_entries(set(ids))))

    def passages_of(self, ids: Iterable[int]) -> list[int]:
        """These loaded entries, with each sentence replaced by its passage."""
        items, holding = self._cache.entries.items, entries.passage_holding
        return [id if (packed := items[id])[1] else holding(packed) for id in ids]

    def neighbours(self, ids: Iterable[int], turns: int) -> list[int]:
        """The entries linked to the first `turns` of these loaded entries that have any."""
        links = map(entries.links_of, map(self._cache.entries.items.__getitem__, ids))
        return list(filter(None, chain.from_iterable(islice(filter(any, links), turns))))

    def nodes(self, numbers: list[int]) -> list[Node]:
        cache = self._cache.nodes
        items = cache.items
        if missing := set(numbers).difference(items):
            found = nodes.read(self.tx, self.scope.id, missing)
            cache.add({n: Node.decode(found[n]) if n in found else None for n in missing})
        return list(filter(None, map(items.__getitem__, numbers)))

    def term_lists(self, terms: list[int]) -> list[TermList]:
        cache, changed = self._cache.lists, self._cache.bucket_versions
        items = cache.items
        if missing := [
            term
            for term in terms
            if term not in items or items[term].version < changed.get(bucket_of(term), 0)
        ]:
            heads = {term: Head(term, 0, 0, b"") for term in missing}
            heads |= {head.term: head for head in read_heads(self.tx, self.scope.id, missing)}
            cache.discard(missing)
            cache.add(
                {t: TermList(head, self.scope.version, head.body) for t, head in heads.items()}
            )
        return list(map(items.__getitem__, terms))

    def keep_postings(self, found: TermList, newest: bytes) -> None:
        self._cache.lists.nbytes += len(newest) - len(found.newest)
        found.newest = newest

    def vector_sum(self) -> bytes:
        if self._cache.vector_sum is None:
            body = nodes.read(self.tx, self.scope.id, [nodes.VECTOR_SUM]).get(nodes.VECTOR_SUM)
            self._cache.vector_sum = body or bytes(8 + 8 * self.dim)
        return self._cache.vector_sum

    def mean_vector(self) -> Floats:
        if self._cache.mean is None:
            self._cache.mean = nodes.mean_vector([self.vector_sum()], self.dim)
        return self._cache.mean

    def hot(self) -> HotSet:
        hot = self._cache.hot
        if hot is None:
            hot = self._cache.hot = HotSet(self.dim, self.memories.at_least(TierState.NEW))
        if hot.awaited:
            first = self.entries(list(hot.awaited))
            hot.add(first)
            if rest := extra_passages(first, MOST_PASSAGES - 1):
                hot.add(self.entries(rest))
            hot.awaited.clear()
        return hot

    def may_match(self, clause: Clause, ids: Ids) -> Mask:
        """Entries that may pass the filter. Those that the budget cannot reach count as failing."""
        work, columns, fields = self.work, self._cache.columns, fields_in(clause)
        unknown = None
        for field in set(fields):
            if (column := columns.get(field)) is None:
                column = columns[field] = Column(field)
            missing = column.missing(ids, self.scope.next_entry)
            if len(missing):
                room = max(0, work.budget.attributes * 3 // 4 - work.attributes) >> BLOCK_BITS
                column.load(self.tx, self.scope.id, missing[::-1][:room])
                work.attributes += min(room, len(missing)) << BLOCK_BITS
                if len(missing) > room:
                    unread = ~column.loaded[ids >> BLOCK_BITS]
                    unknown = unread if unknown is None else unknown | unread
        room = max(0, work.budget.attributes - work.attributes) // len(fields)
        passed = may_match(clause, columns.__getitem__, ids[:room])
        work.attributes += len(passed) * len(fields)
        if room < len(ids) or unknown is not None:
            work.exhaustive = work.filter_settled = False
            passed = np.pad(passed, (0, len(ids) - len(passed)))
        return passed if unknown is None else passed & ~unknown


def extra_passages(first: Batch, most_each: int) -> list[int]:
    """The later passages of those memories in `first` that have at most `most_each`."""
    counts = first.records["extra_count"]
    long = first.records[(counts > 0) & (counts <= most_each)]
    spans = zip(long["extra_first"].tolist(), long["extra_count"].tolist(), strict=True)
    return [entry for start, count in spans for entry in range(start, start + count)]
