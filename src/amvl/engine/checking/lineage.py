"""Checks on what ties memories together: keys, dependencies and revisions."""

from collections.abc import Iterator
from itertools import chain, pairwise

from amvl.engine.checking.census import Census
from amvl.engine.checking.tally import PAGE, Tally, compare, pages
from amvl.storage.database import Transaction
from amvl.storage.memories import Memories, Stored
from amvl.storage.schema import first_slot
from amvl.storage.scopes import ScopeRow


def check(tx: Transaction, scope: ScopeRow, census: Census) -> Iterator[str]:
    yield from _keys(tx, scope.id)
    stored = Tally()
    for page in pages(tx, scope.id, "dependencies", "parent, seq"):
        stored.add(page)
    yield from compare("dependencies", stored, census.dependencies)
    memories = Memories(tx, scope.id)
    for start in range(0, len(census.dependants), PAGE):
        for row in memories.by_seq(census.dependants[start : start + PAGE]):
            if not _ends_with(row, memories.by_id(row.parents())):
                yield f"memory {row.id} does not end with what it depends on"
    [(strays,)] = tx.rows(
        """SELECT COUNT(*) FROM revisions r WHERE scope = ? AND NOT EXISTS
        (SELECT 1 FROM memories m WHERE m.scope = r.scope AND m.slot = r.seq + ?)""",
        (scope.id, first_slot(scope.id)),
    )
    if strays:
        yield f"{strays:,} revisions belong to no memory"


def _keys(tx: Transaction, scope: int) -> Iterator[str]:
    table = "memories INDEXED BY memories_by_key"
    found = pages(tx, scope, table, "key, at, slot", "id, superseded_at", "AND key IS NOT NULL")
    versions = chain.from_iterable(found)
    for (key, at, _, id, superseded_at), (next_key, next_at, *_) in pairwise(versions):
        # A version that was deleted, or has yet to be imported, leaves a gap.
        if key == next_key and (superseded_at is None or not at <= superseded_at <= next_at):
            yield f"memory {id} does not give way to the next version of its key"


def _ends_with(row: Stored, parents: list[Stored]) -> bool:
    if any(parent.seq >= row.seq for parent in parents):
        return False
    own = row.own_end()
    ends = [parent.ends_at for parent in parents if parent.ends_at is not None]
    if row.kind:
        first = min([*ends, *([] if own is None else [own])], default=None)
        return len(parents) == len(row.parents()) and row.ends_at == first
    if len(ends) < len(parents):
        return row.ends_at == own
    if row.ends_at is None or (own is not None and row.ends_at > own):
        return False
    # When a parent was deleted is not kept, so then only a bound is known.
    earliest = max(ends, default=row.ends_at)
    earliest = earliest if own is None else min(earliest, own)
    return row.ends_at == earliest if len(ends) == len(row.parents()) else row.ends_at >= earliest
