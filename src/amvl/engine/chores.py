"""What maintenance does to one scope, and when it must next look.

Each chore takes its rows out of the range that it scans, so repeating them always comes to an end.
"""

from itertools import islice

from amvl.engine import endings
from amvl.engine.editing import discard
from amvl.engine.jobs import planning
from amvl.engine.seating import enforce_caps, reseat
from amvl.engine.writer import Writer
from amvl.lifecycle import value
from amvl.lifecycle.policy import Policy
from amvl.lifecycle.value import Seat
from amvl.storage.memories import EARNED, ENDED, SEATED, Stored

_EXPIRED = f"{SEATED} = {Seat.PAST:d} AND superseded_at IS NULL"


def run(writer: Writer, budget: int) -> int:
    """Take up to `budget` rows for each chore, and return how many were taken in all."""
    done = _clear_ended(writer, budget) + _cool(writer, budget)
    enforce_caps(writer, {Seat.NEW, Seat.HOT})  # The policy may have lowered them.
    planning.queue_sweep(writer)
    return done


def _clear_ended(writer: Writer, budget: int) -> int:
    """Move ended memories to the past. A policy with a time to live deletes them instead."""
    ended = writer.memories.select(f"{ENDED} <= ? LIMIT ?", writer.now, budget)
    if writer.policy.ttl_days is None:
        endings.retire(writer, ended)
    elif ended := ended or writer.memories.select(f"{_EXPIRED} LIMIT ?", budget):
        endings.retire(writer, [row for row in ended if row.superseded_at is not None])
        discard(writer, writer.memories.by_seq(r.seq for r in ended if r.superseded_at is None))
    return len(ended)


def condemned(policy: Policy, row: Stored, now: int) -> bool:
    """Whether maintenance under this policy deletes the row."""
    if row.has_ended(now):
        return policy.ttl_days is not None and row.superseded_at is None
    return not row.pinned and value.value_at(policy, row.worth, now) < (policy.evict_below or 0)


def _cool(writer: Writer, budget: int) -> int:
    """Demote what decay has taken out of its tier, and evict if the policy says so."""
    policy, now = writer.policy, writer.now

    def cool(row: Stored) -> None:
        worth = row.worth
        worth.seat = value.seat_for(policy, worth.seat, value.value_at(policy, worth, now))

    due = {
        row.seq: row
        for clause in _watched(policy)
        for row in writer.memories.select(f"{clause} AND standing <= ? LIMIT ?", now, budget)
    }
    cooled = list(islice(due.values(), budget))
    reseat(writer, cooled, cool)
    if policy.evict_below is not None:
        discard(writer, [r for r in cooled if r.worth.seat == Seat.COLD and r.standing <= now])
    return len(cooled)


def _watched(policy: Policy) -> list[str]:
    """The rows whose cooling needs a write. Others' tiers follow from the clock alone."""
    seats = [Seat.NEW, Seat.HOT]
    if policy.evict_below is not None:
        seats += [Seat.WARM, Seat.COLD]
    return [EARNED, *(f"{SEATED} = {seat:d}" for seat in seats)]


def schedule(writer: Writer, vectors_due: int) -> None:
    """Set the scope's next end and due time afresh. Writes only ever bring them forward."""
    scope, memories = writer.scope, writer.memories
    scope.due_at = None
    scope.next_end = memories.scalar("MIN(ends_at)", f"{ENDED} IS NOT NULL")
    if scope.next_end is not None:
        writer.due(scope.next_end)
    for clause in _watched(writer.policy):
        if (standing := memories.scalar("MIN(standing)", clause)) is not None:
            writer.due(standing)
    if scope.pending:
        writer.due(vectors_due)
    if writer.policy.ttl_days is not None and memories.seqs(f"{_EXPIRED} LIMIT 1"):
        writer.due(0)
