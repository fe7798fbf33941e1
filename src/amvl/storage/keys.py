"""The rows of API keys. Only a hash of each secret is kept."""

import json

from amvl._util.times import to_datetime, to_micros
from amvl.records import Key
from amvl.storage.database import Row, Transaction

_SELECT = "SELECT id, name, scopes, read_only, created_at FROM api_keys"


def _key(row: Row) -> Key:
    id, name, scopes, read_only, created_at = row
    names = None if scopes is None else tuple(json.loads(scopes))
    return Key(id, name, names, bool(read_only), to_datetime(created_at))


def insert(tx: Transaction, digest: str, key: Key) -> None:
    scopes = None if key.scopes is None else json.dumps(key.scopes)
    tx.rows(
        """INSERT INTO api_keys (digest, id, name, scopes, read_only, created_at)
        VALUES (?, ?, ?, ?, ?, ?)""",
        (digest, key.id, key.name, scopes, int(key.read_only), to_micros(key.created_at)),
    )


def find(tx: Transaction, digest: str) -> Key | None:
    found = tx.rows(f"{_SELECT} WHERE digest = ?", (digest,))
    return _key(found[0]) if found else None


def every(tx: Transaction) -> list[Key]:
    return [_key(row) for row in tx.rows(f"{_SELECT} ORDER BY created_at, id")]


def delete(tx: Transaction, id: str) -> bool:
    return bool(tx.rows("DELETE FROM api_keys WHERE id = ? RETURNING id", (id,)))


def copy(source: Transaction, target: Transaction) -> None:
    columns = source.columns("api_keys")
    names, marks = ", ".join(columns), ", ".join("?" * len(columns))
    target.run_many(
        f"INSERT INTO api_keys ({names}) VALUES ({marks}) ON CONFLICT DO NOTHING",
        source.rows(f"SELECT {names} FROM api_keys"),
    )
