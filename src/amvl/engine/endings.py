"""How a memory stops being current: it expires, is superseded, or outlives what it depends on.

The moment is worked out when something changes, and stored as `ends_at`. So a request needs only
the clock to know what is current, and maintenance merely moves ended memories out of the way.
"""

from collections.abc import Sequence

from amvl.engine.seating import enforce_caps, seat_on_arrival
from amvl.engine.writer import Writer
from amvl.lifecycle.value import Seat
from amvl.storage import lineage
from amvl.storage.memories import Stored


def ending(writer: Writer, row: Stored) -> int | None:
    """The earliest of its expiry, its successor's start, and the end of its last parent."""
    ends = [row.expires_at, row.superseded_at]
    if ids := row.parents():
        parents = [parent.ends_at for parent in writer.memories.by_id(ids)]
        if len(parents) < len(ids):  # Deleted, so gone by now at the latest.
            parents.append(min(writer.now, row.ends_at or writer.now))
        if None not in parents:
            ends.append(max(end for end in parents if end is not None))
    return min((end for end in ends if end is not None), default=None)


def settle(writer: Writer, row: Stored) -> None:
    """Set the end of a row that is out of the tables, and seat it on the right side of it."""
    row.ends_at = ending(writer, row)
    if row.superseded_at is not None or (row.ends_at is not None and row.ends_at <= writer.now):
        row.worth.seat, row.earned = Seat.PAST, 0
    elif row.worth.seat == Seat.PAST:
        seat_on_arrival(writer.policy, row)


def resettle(writer: Writer, rows: Sequence[Stored]) -> None:
    writer.change(rows, lambda row: settle(writer, row))
    enforce_caps(writer, {row.worth.seat for row in rows})


def pass_on(writer: Writer, parents: Sequence[Stored]) -> None:
    """Follow a change in the ends of `parents` down to all that depends on them."""
    while parents:
        seqs = lineage.dependants(writer.tx, writer.scope.id, [row.id for row in parents])
        children = writer.memories.by_seq(seqs) if seqs else []
        parents = [row for row in children if ending(writer, row) != row.ends_at]
        resettle(writer, parents)
