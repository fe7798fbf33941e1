"""The row that describes a scope. Every request starts by reading it."""

from dataclasses import dataclass, fields
from operator import attrgetter

from amvl.storage import schema
from amvl.storage.database import Transaction

FIRST_NODE = 16  # Lower numbers are for roots and the like.


@dataclass(slots=True)
class ScopeRow:
    name: str
    id: int
    generation: int
    version: int = 0
    """Raised by each change that a cache must follow."""
    next_entry: int = 1
    next_node: int = FIRST_NODE
    live: int = 0
    past: int = 0
    pending: int = 0
    entries: int = 0
    """Passages of live memories."""
    next_end: int | None = None
    """No live memory ends before this."""
    due_at: int | None = None
    """Maintenance has nothing to do before this."""


_NAMES = [field.name for field in fields(ScopeRow)]
_values = attrgetter(*_NAMES)
_LOAD = f"SELECT {', '.join(_NAMES)} FROM scopes WHERE name = ?"
_SAVE = f"""INSERT INTO scopes ({", ".join(_NAMES)}) VALUES ({", ".join("?" * len(_NAMES))})
    ON CONFLICT (name) DO UPDATE SET {", ".join(f"{n} = excluded.{n}" for n in _NAMES[1:])}"""


def load(tx: Transaction, name: str) -> ScopeRow | None:
    found = tx.rows(_LOAD, (name,))
    return ScopeRow(*found[0]) if found else None


def save(tx: Transaction, scope: ScopeRow) -> None:
    tx.rows(_SAVE, _values(scope))


def names(tx: Transaction) -> list[str]:
    return sorted(name for (name,) in tx.rows("SELECT name FROM scopes"))


def with_pending(tx: Transaction) -> dict[str, int]:
    return dict(tx.rows("SELECT name, pending FROM scopes WHERE pending > 0"))


def due(tx: Transaction, now: int, limit: int) -> list[str]:
    found = tx.rows(
        "SELECT name FROM scopes WHERE due_at <= ? ORDER BY due_at LIMIT ?", (now, limit)
    )
    return [name for (name,) in found]


def clear_table(tx: Transaction, table: str, scope: int) -> None:
    if table in schema.SLOTTED_TABLES:
        tx.rows(
            f"DELETE FROM {table} NOT INDEXED WHERE scope = ? AND slot BETWEEN ? AND ?",
            (scope, *schema.slot_range(scope)),
        )
    else:
        tx.rows(f"DELETE FROM {table} WHERE scope = ?", (scope,))


def erase(tx: Transaction, scope: ScopeRow) -> None:
    for table in (*schema.SLOTTED_TABLES, *schema.KEYED_TABLES):
        clear_table(tx, table, scope.id)
    tx.rows("DELETE FROM scopes WHERE name = ?", (scope.name,))
