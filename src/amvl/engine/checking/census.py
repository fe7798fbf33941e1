"""One pass over a scope's rows and entries, which works out what every index should hold."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from amvl.engine import drafts
from amvl.engine.checking.tally import PAGE, Tally, compare
from amvl.engine.writer import Item, by_shelf
from amvl.filters import codes
from amvl.index import attributes, entries, nodes
from amvl.index.entries import REACH, Batch
from amvl.index.shelves import Shelf
from amvl.lifecycle.value import Seat
from amvl.storage.database import Transaction
from amvl.storage.memories import Memories, Stored
from amvl.storage.schema import slot_range
from amvl.storage.scopes import ScopeRow
from amvl.text.terms import LOW_BYTE


class Census:
    def __init__(self, tx: Transaction, scope: ScopeRow, dim: int) -> None:
        self._tx = tx
        self._scope = scope
        self._dim = dim
        self._counts: Counter[str] = Counter()
        self._last_turns: dict[str, list[int]] = {}
        self._links, self._stored_links = Tally(), Tally()
        self.postings = {shelf: Tally() for shelf in Shelf}
        self.members = {shelf: Tally() for shelf in Shelf}
        self.attributes, self.blocks, self.dependencies = Tally(), Tally(), Tally()
        self.vector_sum = np.zeros(1 + dim, np.int64)
        self.dependants: list[int] = []

    def take(self) -> Iterator[str]:
        """Fill the tallies, and yield what is wrong with the rows and entries themselves."""
        for rows in Memories(self._tx, self._scope.id).pages(PAGE):
            yield from self._page(rows)
        for counter in ("live", "past", "pending", "entries"):
            if (kept := getattr(self._scope, counter)) != self._counts[counter]:
                yield f"its count of {counter} is {kept:,}, not {self._counts[counter]:,}"
        if extra := count_slots(self._tx, "entries", self._scope.id) - self._counts["owned"]:
            yield f"{extra:,} entries belong to no memory"
        yield from compare("conversation links", self._stored_links, self._links)

    def _page(self, rows: list[Stored]) -> Iterator[str]:
        ids = [entry for row in rows for entry in row.entry_ids()]
        found = {entry.id: entry for entry in entries.read(self._tx, self._scope.id, ids)}
        self._counts["owned"] += len(found)
        items = []
        for row in rows:
            item = Item(row, [found[entry] for entry in row.entry_ids() if entry in found])
            for fault in (*self._row_faults(row), *self._entry_faults(item)):
                yield f"memory {row.id} {fault}"
            self._count(row)
            items.append(item)
        self._tally_attributes(rows)
        self.dependencies.add((parent, row.seq) for row in rows for parent in row.parents())
        for shelf, shelved in by_shelf(items):
            batch = Batch.of([entry for item in shelved for entry in item.entries], self._dim)
            self._tally_shelf(shelf, batch)
            if shelf != Shelf.EARNED:
                yield from _head_faults(shelved, batch)
            if shelf == Shelf.LIVE:
                self._tally_links([row for row, _ in shelved], batch)

    def _row_faults(self, row: Stored) -> Iterator[str]:
        seat, next_end = row.worth.seat, self._scope.next_end
        if not (0 <= row.worth.value <= 1 and Seat.PAST <= seat <= Seat.PINNED):
            yield "has an impossible value or tier"
        if seat != Seat.PAST and bool(row.pinned) != (seat == Seat.PINNED):
            yield "is in the wrong tier for its pin"
        if row.earned and seat < Seat.WARM:
            yield "is cold, and on the shelf of valued memories"
        if row.superseded_at is not None and row.key is None:
            yield "is superseded, but has no key"
        if seat == Seat.PAST:
            if row.ends_at is None:
                yield "is in the past, but has no end"
        elif row.ends_at is not None and (next_end is None or next_end > row.ends_at):
            yield "ends before the scope's next end"
        if not row.depends_on and row.ends_at != row.own_end():
            yield "has the wrong end"
        alone = row.key is None and row.conversation is None
        if row.digest != (drafts.digest(drafts.identity_of(row)) if alone else None):
            yield "does not match its digest"

    def _entry_faults(self, item: Item) -> Iterator[str]:
        row, own = item
        if len(own) != 1 + row.extra_count:
            yield "has lost an entry"
        if max(row.seq, row.extra_first + row.extra_count - 1) >= self._scope.next_entry:
            yield "has a number that the scope has yet to give out"
        if any((entry.vector is None) != bool(row.pending) for entry in own):
            yield "is wrong about whether it has vectors"

    def _count(self, row: Stored) -> None:
        counts = self._counts
        counts["pending"] += row.pending
        if row.worth.seat == Seat.PAST:
            counts["past"] += 1
        else:
            counts["live"] += 1
            counts["entries"] += 1 + row.extra_count
        if row.depends_on:
            self.dependants.append(row.seq)

    def _tally_attributes(self, rows: list[Stored]) -> None:
        indexed, blocked = [], []
        for row in rows:
            shelf = Shelf.PAST if row.worth.seat == Seat.PAST else Shelf.LIVE
            for name, value in attributes.fields_of(row).items():
                code = codes.encode(value)
                indexed.append((codes.field_id(name) | shelf, code, row.seq))
                for field, cut in attributes.block_values(name, code):
                    halves = int.from_bytes(cut[:8]), int.from_bytes(cut[8:])
                    blocked += [(field, entry, *halves) for entry in row.entry_ids()]
        self.attributes.add(indexed)
        self.blocks.add_columns(*np.array(blocked, np.uint64).T)

    def _tally_shelf(self, shelf: Shelf, batch: Batch) -> None:
        terms, rows = batch.terms()
        self.postings[shelf].add_columns(terms & ~LOW_BYTE, batch.ids[rows], terms & LOW_BYTE)
        embedded = batch.records["scale"] > 0
        self.members[shelf].add_columns(batch.ids[embedded])
        if shelf == Shelf.LIVE:
            self.vector_sum += nodes.vector_sum(batch.vectors()[embedded])

    def _tally_links(self, rows: list[Stored], batch: Batch) -> None:
        links = batch.records["links"]
        at, side = links.nonzero()
        self._stored_links.add_columns(batch.ids[at], side, links[at, side])
        expected = []
        for row in rows:
            if row.conversation is not None:
                before = self._last_turns.get(row.conversation, [])
                for distance, turn in enumerate(before):
                    expected += [(row.seq, distance, turn), (turn, REACH + distance, row.seq)]
                self._last_turns[row.conversation] = [row.seq, *before][:REACH]
        self._links.add_columns(*np.array(expected, np.int64).reshape(-1, 3).T)


def _head_faults(items: list[Item], batch: Batch) -> Iterator[str]:
    names = ["owner", "extra_first", "extra_count", "at", "start", "end"]
    heads = iter(batch.records[names].tolist())
    for row, own in items:
        covered, sound = 0, True
        for _ in own:
            *copied, start, end = next(heads)
            sound &= copied == [row.seq, row.extra_first, row.extra_count, row.at]
            sound &= start <= covered < end
            covered = end
        if not sound or covered != len(row.text):
            yield f"memory {row.id} does not match its entries"


def count_slots(tx: Transaction, table: str, scope: int) -> int:
    sql = f"SELECT COUNT(*) FROM {table} WHERE scope = ? AND slot BETWEEN ? AND ?"
    return int(tx.rows(sql, (scope, *slot_range(scope)))[0][0])
