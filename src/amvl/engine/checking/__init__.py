"""`Store.check`: every index, derived again from the rows and compared with what is stored.

Each table is read once, a page at a time, and the two sides are compared by checksum. So time is
linear and memory stays small. Caps, tiers and due times are left alone: they depend on the policy
and on how far maintenance has got, and no answer depends on them. No message holds a memory's text.
"""

import struct
from collections.abc import Iterator
from itertools import chain

from amvl.engine.checking import indexes, lineage
from amvl.engine.checking.census import Census
from amvl.engine.core import Engine
from amvl.storage import schema, scopes, settings
from amvl.storage.database import Transaction
from amvl.storage.scopes import ScopeRow

_MOST_PER_SCOPE = 50
# What decoding a mangled value can raise.
_UNREADABLE = (ValueError, TypeError, LookupError, AttributeError, OverflowError, struct.error)


def check(engine: Engine) -> list[str]:
    if problems := engine.database.problems():
        return problems  # Nothing that is read from a damaged file can be trusted.
    with engine.database.read() as tx:
        if (saved := settings.load(tx)) is None:
            return ["the store has lost its settings"]
        for name in scopes.names(tx):
            if scope := scopes.load(tx, name):
                found = _check_scope(tx, scope, saved)
                problems += [f"scope {name!r}: {problem}" for problem in found]
        return [*problems, *_orphans(tx)]


def _check_scope(tx: Transaction, scope: ScopeRow, saved: settings.Settings) -> list[str]:
    found = [] if scope.generation == saved.generation else ["its settings are out of date"]
    census = Census(tx, scope, saved.dim)
    try:
        for problem in chain(
            census.take(), lineage.check(tx, scope, census), indexes.check(tx, scope, census)
        ):
            if len(found) == _MOST_PER_SCOPE:
                return [*found, "and more"]
            found.append(problem)
    except _UNREADABLE as error:
        found.append(f"a stored value cannot be read ({type(error).__name__})")
    return found


def _orphans(tx: Transaction) -> Iterator[str]:
    named = set(tx.rows("SELECT name, id FROM scope_names"))
    if named != set(tx.rows("SELECT name, scope FROM scopes")):
        yield "the scopes and their names disagree"
    for table in schema.KEYS:
        stray = f"NOT EXISTS (SELECT 1 FROM scopes WHERE scopes.scope = {table}.scope)"
        if table in schema.SLOTTED_TABLES:
            stray += f" OR slot >> {schema.SLOT_BITS} <> scope"
        if count := tx.rows(f"SELECT COUNT(*) FROM {table} WHERE {stray}")[0][0]:
            yield f"{table} has {count:,} rows that belong to no scope"
