"""Replaces damaged b-trees with empty ones. DROP and REINDEX cannot: they must read the old one."""

from collections.abc import Collection
from contextlib import suppress

import apsw

from amvl.storage.database import Transaction


def is_sound(tx: Transaction, table: str) -> bool:
    """Its indexes included."""
    with suppress(apsw.CorruptError):
        return tx.rows(f"PRAGMA integrity_check('{table}')") == [("ok",)]
    return False


def replace_trees(tx: Transaction, damaged: Collection[str], derived: Collection[str]) -> None:
    """Index the damaged tables afresh, and empty the derived ones. The old pages await VACUUM."""
    trees = tx.rows("SELECT name, tbl_name, type, sql FROM sqlite_schema WHERE rootpage > 0")
    spares: dict[str, str] = {}
    for name, table, kind, sql in trees:
        if table in damaged and (kind == "index" or table in derived):
            shape = "WITHOUT ROWID" if kind == "index" or "WITHOUT ROWID" in sql else ""
            spares[name] = f"spare_{len(spares)}"
            tx.rows(f"CREATE TABLE {spares[name]} (n INTEGER PRIMARY KEY) {shape}")
    tx.rows("PRAGMA writable_schema = ON")
    try:
        for name, spare in spares.items():
            [(root,)] = tx.rows("SELECT rootpage FROM sqlite_schema WHERE name = ?", (spare,))
            tx.rows("UPDATE sqlite_schema SET rootpage = ? WHERE name = ?", (root, name))
            tx.rows("DELETE FROM sqlite_schema WHERE name = ?", (spare,))
    finally:
        tx.rows("PRAGMA writable_schema = RESET")
    for table in damaged:
        tx.rows(f"REINDEX {table}")
