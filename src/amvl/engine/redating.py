"""Giving versions of a key other times, which may change the one that is current."""

from collections.abc import Mapping
from datetime import datetime

from amvl import times
from amvl.engine import endings
from amvl.engine.core import Setup
from amvl.engine.rewriting import rewrite
from amvl.engine.scope import Scope
from amvl.engine.seating import enforce_caps
from amvl.engine.writer import Writer, writing
from amvl.storage.memories import Stored


def redate(scope: Scope, moments: Mapping[str, datetime]) -> None:
    """`moments` has the new time of each keyed memory, by its id."""
    engine = scope._engine
    ats = {id: times.to_micros(moment) for id, moment in moments.items()}

    def attempt(setup: Setup) -> None:
        with writing(engine, setup, scope.name) as writer:
            keys = {row.key for row in writer.memories.by_id([*ats]) if row.key is not None}
            _reorder(writer, sorted(keys), ats)

    engine.run(attempt)


def _reorder(writer: Writer, keys: list[str], ats: Mapping[str, int]) -> None:
    rows: list[Stored] = []
    spans: dict[str, tuple[int, int | None]] = {}
    for key in keys:
        versions = writer.memories.versions(key)
        last_end = versions[-1].superseded_at  # Set if the latest version was deleted alone.
        versions.sort(key=lambda row: (ats.get(row.id, row.at), row.seq))
        starts = [ats.get(row.id, row.at) for row in versions]
        for row, start, end in zip(versions, starts, [*starts[1:], last_end], strict=True):
            spans[row.id] = start, end
        rows += versions

    def move(row: Stored) -> None:
        (row.at, row.superseded_at), row.ends_at = spans[row.id], None
        endings.settle(writer, row)

    rewrite(writer, rows, move)
    enforce_caps(writer, {row.worth.seat for row in rows})
    endings.pass_on(writer, rows)
