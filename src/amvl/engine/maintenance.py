"""All background work, in short slices. No answer depends on it having run."""

import time
from contextlib import suppress
from functools import partial

from amvl.engine import backfill, chores, leases
from amvl.engine.core import Engine, Setup
from amvl.engine.editing import with_earlier_versions
from amvl.engine.jobs import running
from amvl.engine.seating import enforce_caps, reseat
from amvl.engine.writer import Writer, editing
from amvl.lifecycle import value
from amvl.lifecycle.policy import Policy
from amvl.lifecycle.rewards import Key, Reward
from amvl.lifecycle.value import Seat
from amvl.storage import scopes
from amvl.storage.database import Busy
from amvl.storage.memories import Memories, Stored
from amvl.times import SECOND

SLICE = 256
_REWARDS_AT_ONCE = 16  # In the background: a few milliseconds under the write lock.
_RETRY_VECTORS = 30 * SECOND


def step(engine: Engine, now: int, budget: int = SLICE, *, wait: bool, embed: bool) -> bool:
    """Do about `budget` memories' worth of what is due. True if there may be more."""
    flush_rewards(engine, wait=wait, most=None if wait else _REWARDS_AT_ONCE)
    with engine.database.read() as tx:
        names = scopes.due(tx, now, 64)
    if not names:
        engine.activity.caught_up_at = time.monotonic()
    tended = False
    for name in names:
        if budget <= 0:
            break
        try:
            if wait or leases.take(engine, name, now):
                work = partial(_tend, engine, name, now, budget, wait=wait, embed=embed)
                budget, tended = budget - 1 - engine.run(work), True
        except Busy:
            if wait or engine.database.is_local:  # There one lock covers every scope.
                raise
    return tended


def run_to_end(engine: Engine) -> None:
    engine.setup.vectoriser.resume()
    if engine.refresh().vectoriser.available:
        with suppress(backfill.Stalled):
            backfill.run(engine, lambda _: None)
    now = engine.now()
    while step(engine, now, 16 * SLICE, wait=True, embed=False):
        pass
    running.run(engine, sweep_now=True)
    engine.database.tidy()


def flush_rewards(engine: Engine, *, wait: bool, most: int | None = None) -> None:
    """Write the buffered rewards. If the store is busy and `wait` is false, they stay buffered."""
    if not len(engine.rewards):
        return
    try:
        engine.run(partial(_flush, engine, most, wait=wait))
    except Busy:
        if wait:
            raise


def _flush(engine: Engine, most: int | None, setup: Setup, *, wait: bool) -> None:
    taken: dict[Key, Reward] = {}
    try:
        with engine.database.write(durable=False, wait=wait) as tx:
            taken = engine.rewards.take(most)
            by_scope: dict[tuple[str, int], dict[int, Reward]] = {}
            for (name, scope_id, seq), reward in taken.items():
                by_scope.setdefault((name, scope_id), {})[seq] = reward
            for (name, scope_id), rewards in sorted(by_scope.items()):
                if (scope := scopes.lock(tx, name)) and scope.id == scope_id:
                    with editing(tx, scope, setup, engine.now()) as writer:
                        _reward(writer, rewards)
    except BaseException:
        engine.rewards.put_back(taken)
        raise


def _reward(writer: Writer, rewards: dict[int, Reward]) -> None:
    rows = writer.memories.by_seq(rewards)
    reseat(writer, rows, lambda row: rewards[row.seq].apply(writer.policy, row.worth))
    enforce_caps(writer, {row.worth.seat for row in rows} & {Seat.HOT})


def _tend(
    engine: Engine, name: str, now: int, budget: int, setup: Setup, *, wait: bool, embed: bool
) -> int:
    """One slice for one scope. Returns how much of the budget it used."""
    embedded = embed and backfill.some(engine, setup, name, budget, wait=wait)
    # Not durable: if this is lost, it is simply due again.
    with engine.database.write(durable=False, wait=wait) as tx:
        if (scope := scopes.lock(tx, name)) is None:
            return 0
        with editing(tx, scope, setup.for_upkeep, now) as writer:
            if scope.holder == engine.holder:
                scope.held_until = 0
            held = scope.live + scope.past
            done = chores.run(writer, budget)
            chores.schedule(writer, vectors_due=now if embedded else now + _RETRY_VECTORS)
    if scope.live + scope.past < held:
        engine.database.purge()
    return budget if embedded else done


def restand_all(engine: Engine) -> None:
    """After a change of half-life or threshold, put every row where the new policy has it."""
    with engine.database.read() as tx:
        names = scopes.names(tx)
    for name in names:
        after = 0
        while after := engine.run(partial(_restand, engine, name, after)):
            pass


def _earn_seat(policy: Policy, now: int, row: Stored) -> None:
    row.worth.seat = value.promoted(policy, row.worth.seat, value.value_at(policy, row.worth, now))


def would_delete(engine: Engine, policy: Policy) -> int:
    if policy.ttl_days is policy.evict_below is None:
        return 0
    count, now = 0, engine.now()
    with engine.database.read() as tx:
        for scope in filter(None, (scopes.load(tx, name) for name in scopes.names(tx))):
            memories, doomed = Memories(tx, scope.id), set[int]()
            for rows in memories.pages(SLICE):
                rows = [row for row in rows if chores.condemned(policy, row, now)]
                doomed.update(row.seq for row in with_earlier_versions(memories, rows, now))
            count += len(doomed)
    return count


def _restand(engine: Engine, name: str, after: int, setup: Setup) -> int:
    """One slice. Returns where to go on from, or zero at the end."""
    with engine.database.write(durable=False) as tx:
        if (scope := scopes.lock(tx, name)) is None:
            return 0
        with editing(tx, scope, setup, engine.now()) as writer:
            rows = writer.memories.between(after, scope.next_entry, 16 * SLICE, backward=False)
            reseat(writer, rows, partial(_earn_seat, setup.policy, writer.now))
            enforce_caps(writer, {Seat.HOT})
    return rows[-1].seq if rows else 0
