"""Reads that do not search: one memory, its history, pages and counts. None changes a value."""

from collections.abc import Callable, Iterator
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
_FIRST_READ, _LARGEST_READ = 8, 1024
_READ_CHARS = 1_000_000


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
        if row is not None and row.is_scheduled(opened.now):
            row = next((v for v in opened.memories.versions(key) if v.is_current(opened.now)), None)
        return opened.presenter.memory(row) if row and row.is_current(opened.now) else None

    return _reading(engine, name, read)


def history(engine: Engine, name: str, id: str) -> list[Memory]:
    def read(opened: _Opened) -> list[Memory]:
        row = find(opened.memories, id)
        versions = [row] if row.key is None else opened.memories.versions(row.key)
        revisions = lineage.revisions(opened.tx, opened.scope.id, versions)
        forms = []
        for version in versions:
            edited_at = None
            for ended, metadata, text in revisions.get(version.seq, ()):
                form = version.copy()
                form.worth.seat, form.superseded_at, form.ends_at = Seat.PAST, ended, ended
                form.metadata, form.text, form.edited_at = metadata, text, edited_at
                forms.append(form)
                edited_at = ended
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
        size = max(1, min(4 * size, _LARGEST_READ, _READ_CHARS // max(map(_chars, rows))))


def _chars(row: Stored) -> int:
    return len(row.text) + len(row.metadata or "")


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
    max_chars: int | None,
) -> Page:
    def read(opened: _Opened) -> Page:
        found: list[Memory] = []
        chars = 0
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
                chars += _chars(row)
                if len(found) == limit or (max_chars is not None and chars >= max_chars):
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
    elif state == "scheduled":
        seqs = [row.seq for row in memories.scheduled(now)]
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
    # These have their seats already, but are not current yet.
    waiting = [row for row in memories.scheduled(now) if not row.has_ended(now)]
    early = [present(policy, "", row, now).tier for row in waiting]
    hot = sum(seated.get(seat, 0) for seat in Seat if seat >= Seat.NEW)
    hot += tiers.count("hot") - early.count("hot")
    warm = seated.get(Seat.WARM, 0) + tiers.count("warm") - early.count("warm")
    count = scope.live - ended - len(waiting)
    pinned = seated.get(Seat.PINNED, 0) - sum(row.pinned for row in waiting)
    past = scope.past + ended
    return Stats(count, hot, warm, count - hot - warm, pinned, past, scope.pending, len(waiting))
