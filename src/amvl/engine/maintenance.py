"""All background work, in short slices. No answer depends on it having run."""

from collections.abc import Callable
from contextlib import suppress
from itertools import islice

from amvl.engine import backfill, endings
from amvl.engine.core import Engine, Setup
from amvl.engine.editing import discard
from amvl.engine.seating import enforce_caps, reseat
from amvl.engine.writer import Writer, editing
from amvl.lifecycle import value
from amvl.lifecycle.rewards import Key, Reward
from amvl.lifecycle.value import Seat
from amvl.storage import scopes
from amvl.storage.database import Busy
from amvl.storage.memories import EARNED, ENDED, SEATED, Stored
from amvl.times import SECOND

SLICE = 256
_RETRY_VECTORS = 30 * SECOND


def step(engine: Engine, now: int, budget: int = SLICE, *, wait: bool, embed: bool) -> bool:
    """Do about `budget` memories' worth of what is due. True if there may be more."""
    flush_rewards(engine, wait=wait)
    with engine.database.read() as tx:
        names = scopes.due(tx, now, 64)
    for name in names:
        if budget <= 0:
            break
        budget -= 1 + _tend(engine, name, now, budget, wait=wait, embed=embed)
    return bool(names)


def run_to_end(engine: Engine) -> None:
    engine.setup.vectoriser.resume()
    with suppress(backfill.Stalled):
        backfill.run(engine, lambda _: None)
    now = engine.now()
    while step(engine, now, 16 * SLICE, wait=True, embed=False):
        pass
    engine.database.tidy()


def flush_rewards(engine: Engine, *, wait: bool) -> None:
    """Write the buffered rewards. If the store is busy and `wait` is false, they stay buffered."""
    if not len(engine.rewards):
        return

    def attempt(setup: Setup) -> None:
        taken: dict[Key, Reward] = {}
        try:
            with engine.database.write(durable=False, wait=wait) as tx:
                taken = engine.rewards.take()
                by_scope: dict[tuple[str, int], dict[int, Reward]] = {}
                for (name, scope_id, seq), reward in taken.items():
                    by_scope.setdefault((name, scope_id), {})[seq] = reward
                for (name, scope_id), rewards in sorted(by_scope.items()):
                    if (scope := scopes.load(tx, name)) and scope.id == scope_id:
                        with editing(tx, scope, setup, engine.now()) as writer:
                            _apply(writer, rewards)
        except BaseException:
            engine.rewards.put_back(taken)
            raise

    with suppress(*([] if wait else [Busy])):
        engine.run(attempt)


def _apply(writer: Writer, rewards: dict[int, Reward]) -> None:
    def earn(row: Stored) -> None:
        reward = rewards[row.seq]
        at = max(reward.at, row.worth.valued_at)
        value.touch(writer.policy, row.worth, at, reward.amount, reward.uses)

    rows = writer.memories.by_seq(rewards)
    reseat(writer, rows, earn)
    enforce_caps(writer, {row.worth.seat for row in rows} & {Seat.HOT})


def _tend(engine: Engine, name: str, now: int, budget: int, *, wait: bool, embed: bool) -> int:
    def attempt(setup: Setup) -> int:
        embedded = embed and backfill.some(engine, setup, name, budget, wait=wait)
        # Not durable: if this is lost, it is simply due again.
        with engine.database.write(durable=False, wait=wait) as tx:
            if (scope := scopes.load(tx, name)) is None:
                return 0
            with editing(tx, scope, setup, now) as writer:
                done, evicted = _work(writer, budget)
                _schedule(writer, now if embedded else now + _RETRY_VECTORS)
        if evicted:
            engine.database.purge()
        return budget if embedded else done

    return engine.run(attempt)


def _work(writer: Writer, budget: int) -> tuple[int, bool]:
    """Retire what has ended, demote what has cooled, and evict if the policy says so."""
    policy, memories, now = writer.policy, writer.memories, writer.now
    enforce_caps(writer, {Seat.NEW, Seat.HOT})
    ended = memories.select(f"{ENDED} <= ? LIMIT ?", now, budget)
    doomed = []
    if policy.ttl_days is None:
        endings.resettle(writer, ended)
    else:
        doomed = ended or memories.select(f"{_EXPIRED} LIMIT ?", budget)
        discard(writer, doomed)

    def cool(row: Stored) -> None:
        row.worth.seat = value.seat_for(
            policy, row.worth.seat, value.value_at(policy, row.worth, now)
        )

    due = {
        row.seq: row
        for clause in _watched(writer)
        for row in memories.select(f"{clause} AND standing <= ? LIMIT ?", now, budget)
    }
    cooled = list(islice(due.values(), budget))
    reseat(writer, cooled, cool)
    if policy.evict_below is not None:
        worthless = [row for row in cooled if row.worth.seat == Seat.COLD and row.standing <= now]
        discard(writer, worthless)
        doomed += worthless
    return len(ended) + len(cooled) + len(doomed), bool(doomed)


_EXPIRED = f"{SEATED} = {Seat.PAST:d} AND superseded_at IS NULL"


def _watched(writer: Writer) -> list[str]:
    """The rows whose cooling needs a write. Others' tiers follow from the clock alone."""
    seats = [Seat.NEW, Seat.HOT]
    if writer.policy.evict_below is not None:
        seats += [Seat.WARM, Seat.COLD]
    return [EARNED, *(f"{SEATED} = {seat:d}" for seat in seats)]


def _schedule(writer: Writer, vectors_due: int) -> None:
    scope, scalar = writer.scope, writer.memories.scalar
    scope.next_end = scalar("MIN(ends_at)", f"{ENDED} IS NOT NULL")
    moments = [scalar("MIN(standing)", clause) for clause in _watched(writer)]
    if scope.next_end is not None:
        moments.append(scope.next_end - 1)
    if scope.pending:
        moments.append(vectors_due - 1)
    if writer.policy.ttl_days is not None and writer.memories.seqs(f"{_EXPIRED} LIMIT 1"):
        moments.append(0)
    scope.due_at = None
    for moment in moments:
        if moment is not None:
            writer.due(moment)


def restand_all(engine: Engine) -> None:
    """After a change of half-life or threshold, put every row where the new policy has it."""

    def part(name: str, after: int) -> Callable[[Setup], int]:
        def attempt(setup: Setup) -> int:
            with engine.database.write(durable=False) as tx:
                if (scope := scopes.load(tx, name)) is None:
                    return 0
                with editing(tx, scope, setup, engine.now()) as writer:
                    rows = writer.memories.between(
                        after, scope.next_entry, 16 * SLICE, backward=False
                    )
                    reseat(writer, rows, lambda _: None)
            return rows[-1].seq if rows else 0

        return attempt

    with engine.database.read() as tx:
        names = scopes.names(tx)
    for name in names:
        after = engine.run(part(name, 0))
        while after:
            after = engine.run(part(name, after))
