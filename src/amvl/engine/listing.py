"""Reads that do not search: one memory, its history, pages and counts. None changes a value."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple, TypeVar

from amvl.engine.core import Engine, Setup
from amvl.engine.presenting import Presenter, present
from amvl.errors import NotFound
from amvl.filters.clauses import Clause
from amvl.index import attributes
from amvl.index.shelves import Shelf
from amvl.lifecycle.policy import Policy
from amvl.lifecycle.value import Seat
from amvl.records import Listed, Memory, Page, Stats, Tier
from amvl.storage import lineage, scopes
from amvl.storage.database import Transaction
from amvl.storage.memories import ENDED, SEATED, Memories, Stored
from amvl.storage.schema import SLOT_MASK
from amvl.storage.scopes import ScopeRow
from amvl.times import LATEST

T = TypeVar("T")

_MOST_NARROW = 4096
_FIRST_READ, _LARGEST_READ = 32, 1024


def find(memories: Memories, id: str) -> Stored:
    for row in memories.by_id([id]):
        return row
    raise _not_found(id)


def _not_found(id: str) -> NotFound:
    return NotFound(f"this scope has no memory with the id {id!r}")


class _Opened(NamedTuple):
    tx: Transaction
    scope: ScopeRow
    memories: Memories
    presenter: Presenter
    policy: Policy
    now: int


def _reading(engine: Engine, name: str, read: Callable[[_Opened], T]) -> T | None:
    """Run `read` on one snapshot of a scope. None if there is no such scope."""

    def attempt(setup: Setup) -> T | None:
        with engine.database.read() as tx:
            if (scope := scopes.load(tx, name)) is None:
                return None
            setup.confirm(scope.generation)
            presenter = Presenter(setup.policy, engine.rewards, scope, now := engine.now())
            return read(_Opened(tx, scope, Memories(tx, scope.id), presenter, setup.policy, now))

    return engine.run(attempt)


def get(engine: Engine, name: str, id: str) -> Memory:
    if found := _reading(engine, name, lambda o: o.presenter.memory(find(o.memories, id))):
        return found
    raise _not_found(id)


def current(engine: Engine, name: str, key: str) -> Memory | None:
    def read(opened: _Opened) -> Memory | None:
        row = opened.memories.version_at(key, LATEST)
        return opened.presenter.memory(row) if row and row.is_current(opened.now) else None

    return _reading(engine, name, read)


def history(engine: Engine, name: str, id: str) -> list[Memory]:
    def read(opened: _Opened) -> list[Memory]:
        row = find(opened.memories, id)
        versions = [row] if row.key is None else opened.memories.versions(row.key)
        revisions = lineage.revisions(opened.tx, opened.scope.id, [each.seq for each in versions])
        forms = []
        for version in versions:
            for ended, metadata, text in revisions.get(version.seq, ()):
                worth = replace(version.worth, seat=Seat.PAST)
                forms.append(
                    replace(version, worth=worth, superseded_at=ended, metadata=metadata, text=text)
                )
            forms.append(version)
        return [opened.presenter.memory(form) for form in forms]

    if found := _reading(engine, name, read):
        return found
    raise _not_found(id)


def pins(engine: Engine, name: str) -> list[Memory]:
    def read(opened: _Opened) -> list[Memory]:
        rows = opened.memories.pinned()
        return [opened.presenter.memory(row) for row in rows if row.is_current(opened.now)]

    return _reading(engine, name, read) or []


def matching(
    tx: Transaction,
    scope: ScopeRow,
    clause: Clause | None,
    *,
    past: bool,
    cursor: int | None = None,
    backward: bool = False,
    among: list[int] | None = None,
) -> Iterator[Stored]:
    """Rows that pass the filter, in the order that they were stored, from just after `cursor`."""
    memories = Memories(tx, scope.id)
    low, high = (0, cursor or SLOT_MASK) if backward else (cursor or 0, SLOT_MASK)
    wanted = None
    if among is None and clause is not None:
        shelves = [Shelf.LIVE, Shelf.PAST] if past else [Shelf.LIVE]
        if (wanted := attributes.equalities(shelves, clause)) is None:
            among, _ = attributes.narrow(tx, scope.id, shelves, clause, _MOST_NARROW)
    chosen = None if among is None else iter(sorted(among, reverse=backward))

    def read(low: int, high: int, size: int) -> list[Stored]:
        if wanted is not None:
            seqs = attributes.between(tx, scope.id, wanted, (low, high), size, backward=backward)
        elif chosen is not None:
            seqs = list(islice((seq for seq in chosen if low < seq < high), size))
        else:
            return memories.between(low, high, size, backward=backward)
        return sorted(memories.by_seq(seqs), key=lambda row: row.seq, reverse=backward)

    size = _FIRST_READ
    while True:
        rows = read(low, high, size)
        if not rows:
            return
        for row in rows:
            if clause is None or attributes.passes(memories, clause, row):
                yield row
        low, high = (low, rows[-1].seq) if backward else (rows[-1].seq, high)
        size = min(2 * size, _LARGEST_READ)


def page(
    engine: Engine,
    name: str,
    clause: Clause | None,
    tier: Tier | None,
    state: Listed | None,
    limit: int,
    cursor: int | None,
    *,
    backward: bool,
) -> Page:
    def read(opened: _Opened) -> Page:
        found: list[Memory] = []
        for row in matching(
            opened.tx,
            opened.scope,
            clause,
            past=state in (None, "superseded", "expired"),
            cursor=cursor,
            backward=backward,
            among=_seated(opened.memories, tier, state, opened.now),
        ):
            memory = opened.presenter.memory(row)
            if tier in (None, memory.tier) and state in (None, memory.state, _broadly(memory)):
                found.append(memory)
                if len(found) == limit:
                    return Page(found, row.seq)
        return Page(found, None)

    return _reading(engine, name, read) or Page([], None)


def _broadly(memory: Memory) -> Listed:
    return "current" if memory.state in ("active", "summarised") else memory.state


def _seated(
    memories: Memories, tier: Tier | None, state: Listed | None, now: int
) -> list[int] | None:
    """The rows that could be in this tier or state, if they are few."""
    limit = f"LIMIT {_MOST_NARROW + 1}"
    if tier in ("hot", "warm"):
        seqs = memories.seqs(f"{SEATED} >= ? {limit}", Seat.NEW)
        if tier == "warm":
            seqs += memories.seqs(f"{SEATED} = ? AND standing > ? {limit}", Seat.WARM, now)
    elif state in ("expired", "superseded"):
        seqs = memories.seqs(f"{SEATED} = ? {limit}", Seat.PAST)
        seqs += memories.seqs(f"{ENDED} <= ? {limit}", now)
    else:
        return None
    return seqs if len(seqs) <= _MOST_NARROW else None


def stats(engine: Engine, name: str) -> Stats:
    return _reading(engine, name, lambda o: _count(o.memories, o.scope, o.policy, o.now)) or Stats()


def _count(memories: Memories, scope: ScopeRow, policy: Policy, now: int) -> Stats:
    """Exact however far behind maintenance is: what it has yet to move is counted as moved."""
    seated: dict[int, int] = dict(
        memories.by_seat(f"{SEATED} IN (2, 3, 4, 5) AND standing > ?", now)
    )
    ended = memories.scalar("COUNT(*)", f"{ENDED} <= ?", now)
    for seat, count in (
        memories.by_seat(f"{ENDED} <= ? AND standing > ?", now, now) if ended else ()
    ):
        seated[seat] = seated.get(seat, 0) - count
    cooled = memories.select(f"{SEATED} IN (3, 4) AND standing <= ?", now)
    tiers = [present(policy, "", row, now).tier for row in cooled]
    hot = sum(seated.get(seat, 0) for seat in Seat if seat >= Seat.NEW) + tiers.count("hot")
    warm = seated.get(Seat.WARM, 0) + tiers.count("warm")
    count, pinned = scope.live - ended, seated.get(Seat.PINNED, 0)
    return Stats(count, hot, warm, count - hot - warm, pinned, scope.past + ended, scope.pending)
