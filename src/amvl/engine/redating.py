"""Giving versions of a key other times, which may change the one that is current."""

from collections.abc import Mapping
from datetime import datetime
from itertools import zip_longest

from amvl import times
from amvl.engine import drafts, endings
from amvl.engine.core import Setup
from amvl.engine.scope import Scope
from amvl.engine.seating import enforce_caps
from amvl.engine.writer import Item, Writer, writing
from amvl.text import passages


def redate(scope: Scope, moments: Mapping[str, datetime]) -> None:
    """`moments` has the new time of each keyed memory, by its id."""
    engine = scope._engine
    ats = {id: times.from_datetime(moment) for id, moment in moments.items()}

    def attempt(setup: Setup) -> None:
        with writing(engine, setup, scope.name) as writer:
            keys = {row.key for row in writer.memories.by_id([*ats]) if row.key is not None}
            _reorder(writer, sorted(keys), ats)

    engine.run(attempt)


def _reorder(writer: Writer, keys: list[str], ats: Mapping[str, int]) -> None:
    lines = [writer.memories.versions(key) for key in keys]
    rows = [row for line in lines for row in line]
    items = writer.remove(rows)
    for line in lines:
        # If the latest version was deleted alone, the key stays ended.
        end = line[-1].superseded_at
        for row in line:
            row.at = ats.get(row.id, row.at)
        line.sort(key=lambda row: (row.at, row.seq))
        for row, later in zip_longest(line, line[1:]):
            row.superseded_at = end if later is None else later.at
            endings.settle(writer, row)
    writer.insert([_dated(item) for item in items])
    enforce_caps(writer, {row.worth.seat for row in rows})
    endings.pass_on(writer, rows)


def _dated(item: Item) -> Item:
    """Entries hold their memory's time, so they are made again, with the same vectors."""
    row, vectors = item.row, [entry.vector for entry in item.entries]
    return Item(row, drafts.make_entries(row, passages.spans(row.text), vectors))
