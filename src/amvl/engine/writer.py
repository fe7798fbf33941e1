"""One write transaction on one scope. Rows and every index change together, or not at all.

All changes to content are made of two steps, `insert` and `remove`; an edit is one after the other.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from amvl.engine.core import Engine, Setup, saved_settings
from amvl.errors import InvalidInput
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


def by_shelf(items: Sequence[Item]) -> list[tuple[Shelf, list[Item]]]:
    """Each shelf that some of these belong on, with those items."""
    shelved = {
        Shelf.LIVE: [item for item in items if item.row.worth.seat != Seat.PAST],
        Shelf.PAST: [item for item in items if item.row.worth.seat == Seat.PAST],
        Shelf.EARNED: [item for item in items if item.row.earned],
    }
    return [(shelf, own) for shelf, own in shelved.items() if own]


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
        for row, _ in items:
            self.restand(row)
            if row.pending:
                self.due(0)
            if row.ends_at is not None and row.worth.seat != Seat.PAST:
                self.scope.next_end = earliest(row.ends_at, self.scope.next_end)
                self.due(row.ends_at)
            elif row.worth.seat == Seat.PAST and self.policy.ttl_days is not None:
                self.due(0)
        rows = [item.row for item in items]
        self.memories.insert(rows)
        lineage.link(self.tx, self.scope.id, rows)
        entries.write(self.tx, self.scope.id, (entry for item in items for entry in item.entries))
        self._index(items, remove=False)

    def remove(self, rows: Sequence[Stored]) -> list[Item]:
        """Take rows out of every table but `revisions`, and return them with their entries."""
        if not rows:
            return []
        items = self.load(rows)
        self.memories.delete(rows)
        lineage.unlink(self.tx, self.scope.id, rows)
        entries.delete(self.tx, self.scope.id, self._index(items, remove=True))
        return items

    def change(self, rows: Sequence[Stored], edit: Callable[[Stored], None]) -> None:
        """Apply an edit that leaves each row's entries as they are."""
        items = self.remove(rows)
        for row in rows:
            edit(row)
        self.insert(items)

    def _index(self, items: Sequence[Item], *, remove: bool) -> list[int]:
        scope, sign = self.scope, -1 if remove else 1
        for shelf, shelved in by_shelf(items):
            batch = self.batch(shelved)
            self.indexer.edit(shelf, batch, remove=remove)
            if shelf != Shelf.EARNED:
                attributes.edit(
                    self.tx, scope.id, shelf, [row for row, _ in shelved], remove=remove
                )
            if shelf == Shelf.PAST:
                scope.past += sign * len(shelved)
            elif shelf == Shelf.LIVE:
                scope.live += sign * len(shelved)
                scope.entries += sign * len(batch.ids)
                self._relink([row for row, _ in shelved if row.conversation is not None])
        for row, _ in items:
            scope.pending += sign * row.pending
            if row.worth.seat >= Seat.NEW:
                self.changes.seat(row.seq, hot=not remove)
                if row.pinned and row.is_current(self.now):
                    self._pins_gained += sign
        ids = [entry.id for item in items for entry in item.entries]
        self.changes.entries.update(ids)
        return ids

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

    def _check_pins(self) -> None:
        clause = f"{SEATED} = ? AND (ends_at IS NULL OR ends_at > ?)"
        if self.memories.scalar("COUNT(*)", clause, Seat.PINNED, self.now) > self.policy.pin_cap:
            raise InvalidInput(
                f"a scope holds at most {self.policy.pin_cap:,} pins; unpin one, or raise pin_cap"
            )

    def finish(self) -> None:
        if self._pins_gained > 0:  # A scope above a lowered cap can still be edited.
            self._check_pins()
        self.indexer.flush()
        if any(self.changes.parts()):
            changes.record(self.tx, self.scope, self.changes)
        scopes.save(self.tx, self.scope)


@contextmanager
def writing(engine: Engine, setup: Setup, name: str) -> Iterator[Writer]:
    """A durable transaction on a scope, which is made if it does not exist."""
    with engine.database.write() as tx:
        scope = scopes.lock(tx, name)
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
