"""One write transaction on one scope. Rows and every index change together, or not at all.

Content changes by `insert` and `remove`, or by `change` where its passages stay as they are.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from amvl.engine.core import Engine, Setup, saved_settings
from amvl.errors import Erased, InvalidInput
from amvl.index import attributes, changes, entries
from amvl.index.entries import REACH, Batch, Entry
from amvl.index.indexer import Indexer
from amvl.index.shelves import Shelf
from amvl.lifecycle import value
from amvl.lifecycle.value import Seat
from amvl.storage import lineage, scopes, settings
from amvl.storage.database import Transaction
from amvl.storage.memories import SEATED, Memories, Stored, earliest
from amvl.storage.schema import SLOT_MASK
from amvl.storage.scopes import ScopeRow


class Item(NamedTuple):
    row: Stored
    entries: list[Entry]


def shelves_of(row: Stored) -> tuple[Shelf, ...]:
    own = Shelf.PAST if row.worth.seat == Seat.PAST else Shelf.LIVE
    return (own, Shelf.EARNED) if row.earned else (own,)


def by_shelf(items: Sequence[Item]) -> list[tuple[Shelf, list[Item]]]:
    """Each shelf that some of these belong on, with those items."""
    shelved: dict[Shelf, list[Item]] = {}
    for item in items:
        for shelf in shelves_of(item.row):
            shelved.setdefault(shelf, []).append(item)
    return sorted(shelved.items())


def _filed(row: Stored) -> object:
    """What decides a row's attributes."""
    return shelves_of(row)[0], row.metadata, row.at, row.ends_at


class Lifetime(NamedTuple):
    """Tells whether a scope has been erased since this was read, even one that had not begun."""

    id: int | None
    erasures: int

    @classmethod
    def of(cls, engine: Engine, name: str) -> "Lifetime":
        with engine.database.read() as tx:
            scope = scopes.load(tx, name)
            return cls(scope.id, 0) if scope else cls(None, settings.erasures(tx, name))

    def is_over(self, tx: Transaction, name: str, scope: ScopeRow | None) -> bool:
        if self.id is None:
            return settings.erasures(tx, name) != self.erasures
        return scope is None or scope.id != self.id


class Writer:
    def __init__(self, tx: Transaction, scope: ScopeRow, setup: Setup, now: int) -> None:
        self.tx = tx
        self.scope = scope
        self.policy = setup.policy
        self.dim = setup.saved.dim
        self.now = now
        self.activity = setup.activity
        self.memories = Memories(tx, scope.id)
        self.changes = changes.Changes()
        self.indexer = Indexer(tx, scope, self.policy, self.dim, self.changes)
        self._pins_gained = 0

    def allocate(self, count: int) -> int:
        """The first of `count` new entry ids."""
        first = self.scope.next_entry
        if first + count >= SLOT_MASK:
            raise InvalidInput("this scope has used all of its four billion passage numbers")
        self.scope.next_entry += count
        return first

    def due(self, moment: float) -> None:
        """Ask for maintenance at `moment`."""
        if moment < min(value.NEVER if self.scope.due_at is None else self.scope.due_at, 2**62):
            self.scope.due_at = max(0, math.ceil(moment))

    def restand(self, row: Stored) -> None:
        """After a change to its worth, note when maintenance must look at the row again."""
        row.standing = value.standing(self.policy, row.worth)
        if row.earned or row.worth.seat >= Seat.NEW or self.policy.evict_below is not None:
            self.due(row.standing)

    def load(self, rows: Sequence[Stored]) -> list[Item]:
        ids = [entry for row in rows for entry in row.entry_ids()]
        found = {entry.id: entry for entry in entries.read(self.tx, self.scope.id, ids)}
        return [Item(row, [found[entry] for entry in row.entry_ids()]) for row in rows]

    def batch(self, items: Sequence[Item]) -> Batch:
        return Batch.of([entry for item in items for entry in item.entries], self.dim)

    def insert(self, items: Sequence[Item]) -> None:
        if not items:
            return
        rows = [item.row for item in items]
        self._count(rows, remove=False)
        self.memories.insert(rows)
        lineage.link(self.tx, self.scope.id, rows)
        self._edit_attributes(rows, remove=False)
        entries.write(self.tx, self.scope.id, (entry for item in items for entry in item.entries))
        for shelf, shelved in by_shelf(items):
            self._shelve(shelf, shelved, remove=False)

    def remove(self, rows: Sequence[Stored]) -> list[Item]:
        """Take rows out of every table but `revisions`, and return them with their entries."""
        if not rows:
            return []
        items = self.load(rows)
        self._count(rows, remove=True)
        self.memories.delete(rows)
        lineage.unlink(self.tx, self.scope.id, rows)
        self._edit_attributes(rows, remove=True)
        for shelf, shelved in by_shelf(items):
            self._shelve(shelf, shelved, remove=True)
        entries.delete(self.tx, self.scope.id, (each for row in rows for each in row.entry_ids()))
        return items

    def change(self, rows: Sequence[Stored], edit: Callable[[Stored], None]) -> None:
        """Apply an edit that leaves each row's entries as they are."""
        before = [row.copy() for row in rows]
        for row in rows:
            edit(row)
        self.amend(before, rows)

    def amend(self, before: Sequence[Stored], rows: Sequence[Stored]) -> None:
        """Save rows whose entries are as they were. Only the indexes that differ are touched."""
        if not rows:
            return
        self._count(before, remove=True)
        self._count(rows, remove=False)
        self.memories.amend(rows)
        lineage.unlink(self.tx, self.scope.id, before)
        lineage.link(self.tx, self.scope.id, rows)
        pairs = list(zip(before, rows, strict=True))
        refiled = [(old, new) for old, new in pairs if _filed(old) != _filed(new)]
        self._edit_attributes([old for old, _ in refiled], remove=True)
        self._edit_attributes([new for _, new in refiled], remove=False)
        for shelf in Shelf:
            for remove in (True, False):
                if moved := [
                    new
                    for old, new in pairs
                    if (shelf in shelves_of(old)) == remove != (shelf in shelves_of(new))
                ]:
                    self._shelve(shelf, self.load(moved), remove=remove)

    def _count(self, rows: Sequence[Stored], *, remove: bool) -> None:
        scope, sign = self.scope, -1 if remove else 1
        for row in rows:
            scope.pending += sign * row.pending
            if row.worth.seat == Seat.PAST:
                scope.past += sign
            else:
                scope.live += sign
                scope.entries += sign * (1 + row.extra_count)
            if row.worth.seat >= Seat.NEW:
                self.changes.seat(row.seq, hot=not remove)
                if row.pinned and not row.has_ended(self.now):
                    self._pins_gained += sign
            if not remove:
                self._schedule(row)
            self.changes.entries.update(row.entry_ids())

    def _schedule(self, row: Stored) -> None:
        self.restand(row)
        if row.pending:
            self.due(0)
        if row.ends_at is not None and row.worth.seat != Seat.PAST:
            self.scope.next_end = earliest(row.ends_at, self.scope.next_end)
            self.due(row.ends_at)
        elif row.worth.seat == Seat.PAST and self.policy.ttl_days is not None:
            self.due(0)

    def _edit_attributes(self, rows: Sequence[Stored], *, remove: bool) -> None:
        for shelf in (Shelf.LIVE, Shelf.PAST):
            if shelved := [row for row in rows if shelf in shelves_of(row)]:
                attributes.edit(self.tx, self.scope.id, shelf, shelved, remove=remove)

    def _shelve(self, shelf: Shelf, items: Sequence[Item], *, remove: bool) -> None:
        self.indexer.edit(shelf, self.batch(items), remove=remove)
        if shelf == Shelf.LIVE:
            self._relink([row for row, _ in items if row.conversation is not None])

    def _relink(self, turns: Sequence[Stored]) -> None:
        """Point the turns around these, which came or went, at their neighbours."""
        places: dict[str, list[int]] = {}
        for row in turns:
            places.setdefault(row.conversation or "", []).append(row.seq)
        links: dict[int, list[int]] = {}
        for conversation, seqs in places.items():
            first, last = min(seqs), max(seqs)
            before, within, after = self.memories.turns(conversation, first, last, 2 * REACH)
            line = [*[0] * REACH, *before, *within, *after, *[0] * REACH]
            start = REACH + max(0, len(before) - REACH)
            end = len(line) - REACH - max(0, len(after) - REACH)
            for at in range(start, end):
                links[line[at]] = [*line[at - REACH : at][::-1], *line[at + 1 : at + 1 + REACH]]
        if links:
            found = entries.read(self.tx, self.scope.id, links)
            changed = [entry for entry in found if entry.relink(links[entry.id])]
            entries.write(self.tx, self.scope.id, changed)
            self.changes.entries.update(entry.id for entry in changed)

    def check_pins(self) -> None:
        if self._pins_gained <= 0:  # A scope above a lowered cap can still be edited.
            return
        clause = f"{SEATED} = ? AND (ends_at IS NULL OR ends_at > ?)"
        if self.memories.scalar("COUNT(*)", clause, Seat.PINNED, self.now) > self.policy.pin_cap:
            raise InvalidInput(
                f"a scope holds at most {self.policy.pin_cap:,} pins; unpin one, or raise pin_cap"
            )

    def finish(self) -> None:
        self.check_pins()
        self.indexer.flush()
        if any(self.changes.parts()):
            changes.record(self.tx, self.scope, self.changes)
        scopes.save(self.tx, self.scope)


@contextmanager
def writing(
    engine: Engine, setup: Setup, name: str, lifetime: Lifetime | None = None
) -> Iterator[Writer]:
    """A durable transaction on a scope, which is made if it does not exist."""
    with engine.database.write() as tx:
        scope = scopes.lock(tx, name)
        if lifetime is not None and lifetime.is_over(tx, name, scope):
            raise Erased("the scope was erased while this was being stored")
        if scope is None:
            scope = ScopeRow(name, settings.next_scope_id(tx), saved_settings(tx).generation)
            scopes.create(tx, scope)
        with editing(tx, scope, setup, engine.now()) as writer:
            yield writer
        if scope.version == 0:  # Nothing was stored, so the scope does not begin.
            scopes.erase(tx, scope)
    engine.wake()


@contextmanager
def editing(tx: Transaction, scope: ScopeRow, setup: Setup, now: int) -> Iterator[Writer]:
    setup.confirm(scope.generation)
    writer = Writer(tx, scope, setup, now)
    yield writer
    writer.finish()
