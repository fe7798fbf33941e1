"""How a memory stops being current: it expires, is superseded, or outlives what it depends on.

The moment is worked out when something changes, and stored as `ends_at`. So a request needs only
the clock to know what is current, and maintenance merely moves ended memories out of the way.
"""

from collections.abc import Mapping, Sequence

from amvl._util.times import LATEST
from amvl.engine.write.tiers import admit, enforce_caps
from amvl.engine.write.transaction import Writer
from amvl.lifecycle.value import TierState
from amvl.storage import lineage
from amvl.storage.memories import MemoryRow, earliest


def set_end(writer: Writer, row: MemoryRow) -> None:
    """Work out the end of a row that is about to be saved. Its parents must be in the tables."""
    _apply_end(writer, row, _ending(writer, row, {}))


def supersede(writer: Writer, row: MemoryRow, successor: MemoryRow) -> None:
    """End a row when its successor begins. The gap that a deleted version left stays a gap."""
    is_over = row.tier_state == TierState.PAST or not successor.is_scheduled(writer.now)
    row.superseded_at = earliest(row.superseded_at, successor.at)
    _apply_end(writer, row, earliest(row.ends_at, successor.at))
    if is_over:  # Even if the clock has gone back.
        row.tier_state, row.earned = TierState.PAST, 0


def withdraw(writer: Writer, key: str, at: int) -> None:
    """A version that was to begin at `at` has gone, so the one before it lasts longer."""
    earlier, later = writer.memories.version_at(key, at), writer.memories.version_after(key, at)
    if earlier is not None and earlier.superseded_at == at:
        resume(writer, earlier, later.at if later else None)


def reinstate_latest(writer: Writer, key: str) -> None:
    """Make a key's last version current again, if what superseded it has gone."""
    if (last := writer.memories.version_at(key, LATEST)) and last.superseded_at is not None:
        resume(writer, last, None)


def resume(writer: Writer, row: MemoryRow, until: int | None) -> None:
    """Extend a superseded version to `until`. With None, it is superseded no longer."""

    def reinstate(row: MemoryRow) -> None:
        row.superseded_at, row.ends_at = until, None
        set_end(writer, row)

    writer.change([row], reinstate)
    propagate(writer, [row])


def retire(writer: Writer, rows: Sequence[MemoryRow]) -> None:
    """Move rows that have ended out of the partition that requests search."""
    writer.change(rows, lambda row: _apply_end(writer, row, row.ends_at))
    unmark_sources(writer, rows)


def unmark_sources(writer: Writer, rows: Sequence[MemoryRow]) -> None:
    """For each summary among these ended or deleted rows, mark its sources as having none."""
    for row in rows:
        if row.kind == "summary":
            covered = [r for r in writer.memories.by_id(row.parents()) if r.summary == row.id]
            writer.set_summary(covered, "")  # Not None: it must not be made again.


def propagate(writer: Writer, parents: Sequence[MemoryRow]) -> None:
    """Follow a change in the ends of `parents` down to all that depends on them."""
    ends: dict[str, int | None] = {}
    moved = []
    for row in _descendants(writer, parents):
        if (end := _ending(writer, row, ends)) != row.ends_at:
            ends[row.id] = end
            moved.append(row)
    writer.change(moved, lambda row: _apply_end(writer, row, ends[row.id]))
    unmark_sources(writer, [row for row in moved if row.tier_state == TierState.PAST])
    enforce_caps(writer, {row.tier_state for row in moved})


def _descendants(writer: Writer, parents: Sequence[MemoryRow]) -> list[MemoryRow]:
    """Oldest first, which puts each after its parents."""
    found: dict[int, MemoryRow] = {}
    while parents:
        seqs = lineage.dependants(writer.tx, writer.scope.id, [row.id for row in parents])
        unseen = [seq for seq in seqs if seq not in found]
        parents = writer.memories.by_seq(unseen)
        found |= {row.seq: row for row in parents}
    return [found[seq] for seq in sorted(found)]


def _ending(writer: Writer, row: MemoryRow, unsaved: Mapping[str, int | None]) -> int | None:
    """The earliest of its expiry, its successor's start, and the end of its last parent.

    A summary or a fact ends with the first of its sources, since it repeats what that said.
    """
    if not (ids := row.parents()):
        return row.own_end()
    ends = [unsaved.get(parent.id, parent.ends_at) for parent in writer.memories.by_id(ids)]
    if len(ends) < len(ids):  # Deleted, so gone by now at the latest.
        ends.append(earliest(writer.now, row.ends_at))
    known = [end for end in ends if end is not None]
    if row.kind:
        return earliest(row.own_end(), min(known, default=None))
    return earliest(row.own_end(), max(known) if len(known) == len(ends) else None)


def _apply_end(writer: Writer, row: MemoryRow, end: int | None) -> None:
    superseded = row.is_superseded(writer.now)
    row.ends_at = end
    if superseded or (end is not None and end <= writer.now):
        row.tier_state, row.earned = TierState.PAST, 0
    elif row.tier_state == TierState.PAST:
        admit(writer.policy, row)
