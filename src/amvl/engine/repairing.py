"""`Store.repair`: every index and count, made again from the rows. A scope at a time, atomically.

No text is changed. Vectors are kept where they have the right size, since a caller may have given
them; the rest are made again in the background.
"""

import json
from functools import partial

from amvl.engine import drafts, restoring
from amvl.engine.core import Engine, Setup
from amvl.engine.seating import seat_on_arrival
from amvl.engine.writer import Item, Writer
from amvl.index import changes, entries
from amvl.lifecycle.value import Seat
from amvl.storage import schema, scopes, settings
from amvl.storage.database import Transaction
from amvl.storage.memories import Stored
from amvl.storage.schema import SLOT_MASK, first_slot
from amvl.storage.scopes import ScopeRow
from amvl.storage.sqlite.database import SqliteDatabase
from amvl.text import passages

_AT_ONCE = 10_000
_REBUILT = ("nodes", "placements", "postings", "attributes", "blocks", "dependencies", "changes")


def repair(engine: Engine) -> None:
    if isinstance(engine.database, SqliteDatabase) and engine.database.problems():
        engine.database.mend(derived=(*_REBUILT, "entries"))
    with engine.database.write(whole_store=True) as tx:
        found = _restore_scopes(engine, tx)
    for name in found:
        engine.run(partial(_rebuild, engine, name))
    engine.database.purge()


def _restore_scopes(engine: Engine, tx: Transaction) -> list[str]:
    """Give every memory a scope again, and drop what belongs to none."""
    names: dict[int, str] = dict(tx.rows("SELECT scope, name FROM scopes"))
    names |= dict(tx.rows("SELECT id, name FROM scope_names"))
    for (id,) in tx.rows("SELECT DISTINCT scope FROM memories"):
        names.setdefault(id, f"recovered-{id}")
    versions: dict[int, int] = dict(tx.rows("SELECT scope, version FROM scopes"))
    tx.rows("DELETE FROM scope_names")
    taken: dict[str, int] = {}
    for id, name in sorted(names.items(), reverse=True):
        taken[name := f"recovered-{id}" if name in taken else name] = id
        scopes.create(tx, ScopeRow(name, id, 0))
        if id not in versions:
            scopes.save(tx, ScopeRow(name, id, 0))
        tx.rows("UPDATE scopes SET name = ? WHERE scope = ?", (name, id))
    for table in schema.KEYS:
        tx.rows(f"DELETE FROM {table} WHERE scope NOT IN (SELECT id FROM scope_names)")
    last = max([int(settings.get(tx, settings.LAST_SCOPE) or 0), *names])
    settings.put(tx, settings.LAST_SCOPE, str(last))
    # A new generation empties every process's caches.
    engine.change_settings(tx)
    return list(taken)


def _rebuild(engine: Engine, name: str, setup: Setup) -> None:
    with engine.database.write() as tx:
        if (old := scopes.lock(tx, name)) is None:
            return
        setup.confirm(old.generation)
        scope = ScopeRow(name, old.id, old.generation, old.version, due_at=0)
        writer = Writer(tx, scope, setup, engine.now())
        highest = writer.memories.scalar(
            f"""MAX(CASE WHEN extra_count > 0 THEN extra_first + extra_count
                ELSE (slot & {SLOT_MASK}) + 1 END)""",
            "NOT INDEXED WHERE scope = ? AND slot BETWEEN ? AND ?",
            *schema.slot_range(scope.id),
        )
        scope.next_entry = max(old.next_entry, highest or 1)
        for table in _REBUILT:
            scopes.clear_table(tx, table, scope.id)
        for key in _reinsert(writer):
            restoring.order_versions(writer, key)
        tx.rows(
            """DELETE FROM revisions WHERE scope = ? AND NOT EXISTS
            (SELECT 1 FROM memories m WHERE m.scope = revisions.scope AND m.slot = seq + ?)""",
            (scope.id, first_slot(scope.id)),
        )
        writer.indexer.flush()
        changes.record(tx, scope, None)
        scopes.save(tx, scope)


def _reinsert(writer: Writer) -> set[str]:
    """Returns the keys that it met."""
    tx, scope = writer.tx, writer.scope.id
    owned: set[int] = set()
    keys: set[str] = set()
    revived: set[str] = set()
    after = 0
    while rows := writer.memories.between(after, SLOT_MASK, _AT_ONCE, backward=False):
        ids = [entry for row in rows for entry in row.entry_ids()]
        vectors = {entry.id: entry.vector for entry in entries.read(tx, scope, ids)}
        for row in rows:
            _follow_clock(writer, row, revived)
        items = [_item(writer, row, vectors) for row in rows]
        writer.memories.delete(rows)
        entries.delete(tx, scope, ids)
        restoring.insert_settled(writer, items)
        owned.update(entry.id for item in items for entry in item.entries)
        keys.update(row.key for row in rows if row.key is not None)
        after = rows[-1].seq
    slots: list[int] = []
    while page := scopes.page(tx, "entries", scope, "slot", slots[-1:], _AT_ONCE):
        slots = [slot for (slot,) in page]
        entries.delete(tx, scope, {slot & SLOT_MASK for slot in slots} - owned)
    return keys


def _holds(saved: str | None, kind: type) -> bool:
    try:
        return saved is None or isinstance(json.loads(saved), kind)
    except ValueError:
        return False


def _follow_clock(writer: Writer, row: Stored, revived: set[str]) -> None:
    """Undo what was done while the clock was ahead: early expiry, and a value that cannot decay."""
    worth, now = row.worth, writer.now
    worth.valued_at, row.seated_at = min(worth.valued_at, now), min(row.seated_at, now)
    worth.last_used_at = worth.last_used_at and min(worth.last_used_at, now)
    early = worth.seat == Seat.PAST and row.superseded_at is None and (row.ends_at or 0) > now
    if early and (row.ends_at == row.expires_at or revived.intersection(row.parents())):
        seat_on_arrival(writer.policy, row)
        revived.add(row.id)


def _item(writer: Writer, row: Stored, held: dict[int, bytes | None]) -> Item:
    spans, worth = passages.spans(row.text), row.worth
    vectors = [held.get(entry) or b"" for entry in row.entry_ids()]
    row.pending = int([len(vector) for vector in vectors] != [4 + writer.dim] * len(spans))
    if row.extra_count != len(spans) - 1:
        row.extra_count = len(spans) - 1
        row.extra_first = writer.allocate(row.extra_count)
    if not _holds(row.metadata, dict):
        row.metadata = json.dumps({"unreadable": row.metadata})
    if not _holds(row.depends_on, list):
        row.depends_on = None
    worth.value = min(1.0, max(0.0, worth.value))
    if not Seat.PAST <= worth.seat <= Seat.PINNED:
        seat_on_arrival(writer.policy, row)
    return Item(row, drafts.make_entries(row, None if row.pending else vectors))
