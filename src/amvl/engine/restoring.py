"""Puts exported memories back as they were. One whose id the scope has already is left alone."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

from amvl.engine import drafts, endings
from amvl.engine.archive import Archived
from amvl.engine.core import Engine, Setup
from amvl.engine.seating import enforce_caps, has_earned, seat_on_arrival
from amvl.engine.writer import Item, Writer, writing
from amvl.errors import InvalidInput
from amvl.index.nodes import VECTOR_SUM
from amvl.lifecycle.value import Seat
from amvl.storage import lineage, tombstones
from amvl.storage.memories import Stored, earliest
from amvl.text import passages


def restore(engine: Engine, name: str, batch: Sequence[Archived], embedder: str) -> int:
    """In one transaction. `embedder` made the vectors. Returns how many memories were new."""

    def attempt(setup: Setup) -> int:
        if setup.saved.embedder != embedder and any(each.vectors for each in batch):
            raise InvalidInput("the store's embedder has changed; run the import again")
        with writing(engine, setup, name) as writer:
            held = {row.id for row in writer.memories.by_id([each.row.id for each in batch])}
            new = {each.row.id: each for each in batch if each.row.id not in held}
            insert_settled(writer, (_item(writer, each) for each in new.values()))
            for key in {each.row.key for each in new.values() if each.row.key is not None}:
                order_versions(writer, key)
            enforce_caps(writer, {Seat.NEW, Seat.HOT})
            return len(new)

    return engine.run(attempt)


def restore_tombstones(engine: Engine, name: str, digests: Sequence[int]) -> None:
    def attempt(setup: Setup) -> None:
        with writing(engine, setup, name) as writer:
            tombstones.add(writer.tx, writer.scope.id, digests)
            writer.changes.nodes.add(VECTOR_SUM)  # Any change begins a scope that holds no more.

    engine.run(attempt)


def _item(writer: Writer, memory: Archived) -> Item:
    row = memory.row.copy()
    spans = passages.spans(row.text)
    row.seq, row.extra_count = writer.allocate(len(spans)), len(spans) - 1
    row.extra_first = row.seq + 1 if row.extra_count else 0
    row.pending = int(memory.vectors is None)
    texts = [*(revision.text for revision in memory.history), row.text]
    for revision, following in zip(memory.history, texts[1:], strict=True):
        revision = revision._replace(text="") if revision.text == following else revision
        lineage.keep_revision(writer.tx, writer.scope.id, row.seq, revision)
    return Item(row, drafts.make_entries(row, memory.vectors))


def insert_settled(writer: Writer, items: Iterable[Item]) -> None:
    """Insert rows, oldest first, trusting none of their fields that follow from the others."""
    waiting: list[Item] = []
    for item in items:
        if item.row.depends_on:  # Its end follows from its parents' rows.
            writer.insert(waiting)
            waiting = []
        _settle(writer, item.row)
        waiting.append(item)
    writer.insert(waiting)


def _settle(writer: Writer, row: Stored) -> None:
    given = row.copy()
    alone = row.key is row.conversation is None
    row.digest = drafts.digest(drafts.identity_of(row)) if alone else None
    if row.key is None:
        row.superseded_at = None
    if row.kind and len(writer.memories.by_id(row.parents())) < len(row.parents()):
        row.kind = None
    if row.worth.seat != Seat.PAST and bool(row.pinned) != (row.worth.seat == Seat.PINNED):
        seat_on_arrival(writer.policy, row)
    endings.settle(writer, row)
    if _ended_as_exported(writer, row, given):
        row.ends_at, row.worth.seat = given.ends_at, Seat.PAST
    row.earned = int(row.earned and has_earned(writer.policy, row))


def _ended_as_exported(writer: Writer, row: Stored, exported: Stored) -> bool:
    """A clock that is behind must not revive a memory, or move the day its parent was deleted."""
    end = exported.ends_at
    if exported.worth.seat != Seat.PAST or end is None or row.ends_at is None:
        return False
    if row.ends_at == end:
        return True
    parents = row.parents()
    is_possible = row.ends_at < end == earliest(row.own_end(), end)
    return is_possible and len(writer.memories.by_id(parents)) < len(parents)


def order_versions(writer: Writer, key: str) -> None:
    """The scope may have had versions of its own, and only the latest can be current."""
    ends = {
        row.seq: later
        for row, later in pairwise(writer.memories.versions(key))
        if row.superseded_at is None or row.superseded_at > later.at
    }
    if ends:
        rows = writer.memories.by_seq(ends)
        writer.change(rows, lambda row: endings.supersede(writer, row, ends[row.seq]))
        endings.pass_on(writer, rows)
