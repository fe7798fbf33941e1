"""One request's access to one scope: through the view where it can, else from the snapshot."""

from itertools import chain

import numpy as np

from amvl.arrays import Floats, Ids, Mask
from amvl.filters.clauses import Clause
from amvl.index import entries, nodes
from amvl.index.attributes import BLOCK_BITS
from amvl.index.columns import Column, fields_in, may_match
from amvl.index.entries import Batch
from amvl.index.hot import MOST_PASSAGES, HotSet
from amvl.index.node_buffer import NO_CENTRE
from amvl.index.nodes import Node
from amvl.index.shelves import Shelf
from amvl.index.view import View
from amvl.lifecycle.value import Seat
from amvl.records import Work
from amvl.storage.database import Transaction
from amvl.storage.memories import SEATED, Memories
from amvl.storage.scopes import ScopeRow

_ENTRY_OVERHEAD = 360  # Python's objects, and typical terms.
_NODE_OVERHEAD = 800


class Reader:
    __slots__ = ("_view", "dim", "memories", "scope", "tx", "work")

    def __init__(self, tx: Transaction, scope: ScopeRow, view: View, dim: int, work: Work) -> None:
        view.catch_up(tx, scope)
        self.tx = tx
        self.scope = scope
        self.dim = dim
        self.work = work
        self.memories = Memories(tx, scope.id)
        self._view = view

    def load_entries(self, ids: set[int]) -> set[int]:
        """Bring entries into the view for the rest of this request, and return those that exist."""
        cache = self._view.entries
        if missing := ids.difference(cache.items):
            found = entries.read_packed(self.tx, self.scope.id, missing, self.dim)
            cache.items.update(found)
            cache.nbytes += len(found) * (self.dim + _ENTRY_OVERHEAD)
            if len(found) < len(missing):
                return ids - missing.difference(found)
        return ids

    def loaded_entries(self, ids: list[int]) -> Batch:
        packed = list(map(self._view.entries.items.__getitem__, ids))
        return Batch(np.array(ids, np.int64), packed, self.dim)

    def entries(self, ids: list[int]) -> Batch:
        return self.loaded_entries(sorted(self.load_entries(set(ids))))

    def neighbours(self, ids: list[int]) -> list[int]:
        """The turns linked to these loaded entries."""
        packed = map(self._view.entries.items.__getitem__, ids)
        return list(filter(None, chain.from_iterable(map(entries.links_of, packed))))

    def nodes(self, numbers: list[int]) -> list[Node]:
        cache = self._view.nodes
        items = cache.items
        if missing := set(numbers).difference(items):
            found = nodes.read(self.tx, self.scope.id, missing)
            for number in missing:
                node = items[number] = Node.decode(found[number]) if number in found else None
                cache.nbytes += _NODE_OVERHEAD + (node.nbytes if node else 0)
        return list(filter(None, map(items.__getitem__, numbers)))

    def centre(self, shelf: Shelf) -> Floats:
        number, cached = nodes.centre_of(shelf), self._view.vectors
        if number not in cached:
            body = nodes.read(self.tx, self.scope.id, [number]).get(number)
            cached[number] = np.frombuffer(body, "<f4") if body else NO_CENTRE
        return cached[number]

    def mean_vector(self) -> Floats:
        number, cached = nodes.VECTOR_SUM, self._view.vectors
        if number not in cached:
            body = nodes.read(self.tx, self.scope.id, [number]).get(number)
            cached[number] = nodes.mean_vector(body or bytes(8 + 8 * self.dim))
        return cached[number]

    def hot(self) -> HotSet:
        hot = self._view.hot
        if hot is None:
            hot = self._view.hot = HotSet(self.dim, self.memories.seqs(f"{SEATED} >= ?", Seat.NEW))
        if hot.awaited:
            first = self.entries(list(hot.awaited))
            hot.add(first)
            if rest := extra_passages(first, MOST_PASSAGES - 1):
                hot.add(self.entries(rest))
            hot.awaited.clear()
        return hot

    def may_match(self, clause: Clause, ids: Ids) -> Mask:
        """Entries that may pass the filter. Those that the budget cannot reach count as failing."""
        work, columns, fields = self.work, self._view.columns, fields_in(clause)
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
