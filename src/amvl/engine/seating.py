"""Moves between tiers, and the caps that keep the hot tier a fixed size."""

from collections.abc import Callable, Sequence

from amvl.engine.writer import Writer
from amvl.index.shelves import Shelf
from amvl.lifecycle import value
from amvl.lifecycle.policy import UNLIMITED, Policy
from amvl.lifecycle.value import TIERS, Seat, Worth
from amvl.storage.memories import SEATED, Stored
from amvl.times import SECOND

_MOST_EARNING_PASSAGES = 32  # Or a change of value would index a whole document a second time.


def seat_on_arrival(policy: Policy, row: Stored, *, room: bool = True) -> None:
    """Seat a memory that is new, or current again. New ones have their own share of hot."""
    worth = row.worth
    seat = value.promoted(policy, Seat.COLD, worth.value)
    if row.pinned:
        seat = Seat.PINNED
    elif policy.new_cap and worth.value >= policy.hot_down:
        seat = Seat.NEW if room else Seat.WARM
    worth.seat = seat
    row.earned = int(has_earned(policy, row))


def seat_batch(policy: Policy, rows: Sequence[Stored]) -> None:
    """Only the newest and the first important ones could stay hot, so the rest start warm."""
    newest, places = len(rows) - policy.new_cap, policy.hot_cap - policy.new_cap
    for index, row in enumerate(rows):
        important = places > 0 and not row.pinned and row.worth.value >= policy.hot_up
        places -= important
        seat_on_arrival(policy, row, room=important or index >= newest)


def has_earned(policy: Policy, row: Stored) -> bool:
    """Whether its value came from use or importance, and not from being new."""
    worth = row.worth
    is_long = row.extra_count >= _MOST_EARNING_PASSAGES
    if worth.seat < Seat.WARM or policy.max_postings == UNLIMITED or is_long:
        return False
    return bool(row.earned or row.pinned or worth.uses or worth.value > policy.initial_value)


def reseat(writer: Writer, rows: Sequence[Stored], edit: Callable[[Stored], None]) -> None:
    """Apply an edit to each row's worth, and follow it in the hot set and on the shelves."""
    rising: list[Stored] = []
    falling: list[Stored] = []
    for row in rows:
        was_hot = row.worth.seat >= Seat.NEW
        before = row.worth.copy()
        edit(row)
        _note_moves(writer, row, before)
        if was_hot != (row.worth.seat >= Seat.NEW):
            writer.changes.seat(row.seq, hot=not was_hot)
        if row.earned != has_earned(writer.policy, row):
            (falling if row.earned else rising).append(row)
            row.earned = int(not row.earned)
        writer.restand(row)
    writer.memories.save_worth(rows)
    for moved in (rising, falling):
        if moved:
            batch = writer.batch(writer.load(moved))
            writer.indexer.edit(Shelf.EARNED, batch, remove=moved is falling)


def _note_moves(writer: Writer, row: Stored, before: Worth) -> None:
    """Decay writes nothing, so a fall that it caused is first seen at the row's next change."""
    policy, now = writer.policy, writer.now
    fallen = value.seat_for(policy, before.seat, value.value_at(policy, before, now))
    fell_at = min(now, max(row.seated_at, int(row.standing)))
    for old, new, at in ((before.seat, fallen, fell_at), (fallen, row.worth.seat, now)):
        if TIERS[old] != TIERS[new]:
            writer.activity.moved(TIERS[old], TIERS[new], max(0, at - row.seated_at) / SECOND)
            row.seated_at = at


def enforce_caps(writer: Writer, seats: set[int]) -> None:
    """Make room in those of `seats` that have just gained members."""
    policy = writer.policy
    hot_cap = policy.hot_cap - policy.new_cap
    if Seat.NEW in seats and (leaving := _surplus(writer, Seat.NEW, policy.new_cap, "slot DESC")):
        # Only free places: an import of important memories must not flush those in use.
        important = [
            row.seq
            for row in leaving
            if value.value_at(policy, row.worth, writer.now) >= policy.hot_up
        ]
        taken = writer.memories.scalar("COUNT(*)", f"{SEATED} = ?", Seat.HOT) if important else 0
        _move(writer, leaving, staying=set(important[: max(0, hot_cap - taken)]))
    if Seat.HOT in seats:
        _move(writer, _surplus(writer, Seat.HOT, hot_cap, "standing DESC, slot DESC"), set())


def _surplus(writer: Writer, seat: Seat, cap: int, best_first: str) -> list[Stored]:
    if cap >= writer.scope.live:
        return []
    clause = f"{SEATED} = ? ORDER BY {best_first} LIMIT {UNLIMITED} OFFSET ?"
    seqs = writer.memories.seqs(clause, seat, cap)
    return writer.memories.by_seq(seqs) if seqs else []


def _move(writer: Writer, rows: Sequence[Stored], staying: set[int]) -> None:
    def move(row: Stored) -> None:
        row.worth.seat = Seat.HOT if row.seq in staying else Seat.WARM

    if rows:
        reseat(writer, rows, move)
