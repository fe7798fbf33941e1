"""One connection, and the transaction on it.

A pooler may give each transaction another server connection, so nothing here outlives one: no
prepared statement, setting or lock. `BEGIN` travels with the first query, to save a round trip.
"""

import re
from collections.abc import Iterable, Sequence
from hashlib import blake2b
from itertools import chain, islice, product
from typing import Any, TypeVar

import numpy as np
import psycopg
from psycopg.abc import PQGen
from psycopg.pq import TransactionStatus
from psycopg.sql import quote

from amvl._util.arrays import Ids
from amvl.storage.database import KnownScopes, Row
from amvl.storage.postgres import dialect
from amvl.storage.postgres.address import Address

T = TypeVar("T")

_ROWS_AT_ONCE = 256
FIRST_REPLY_SECONDS = 5.0  # Each read opens with a small query.
_LONGEST_REPLY_SECONDS = 900.0
_STORE_LOCK = int.from_bytes(b"amvl")
_PARAMETER = re.compile(rb"\$(\d+)")


def _array(values: list[Any]) -> object:
    if values and isinstance(values[0], str):
        return values
    return f"{{{','.join(map(str, values))}}}"  # Far quicker than psycopg's walk over a list.


class _Connection(psycopg.Connection[Row]):
    """A frozen server keeps its sockets open, so only a deadline on the reply can notice it."""

    deadline = _LONGEST_REPLY_SECONDS

    def wait(self, gen: PQGen[T], interval: float = 0.1, timeout: float | None = None) -> T:
        try:
            return super().wait(gen, interval, timeout or self.deadline)
        except psycopg.Error as error:
            if self.pgconn.transaction_status != TransactionStatus.ACTIVE or error.sqlstate:
                raise
            self.pgconn.finish()
            raise _Silent(f"no reply in {self.deadline:g} s") from None


class _Silent(psycopg.OperationalError):
    pass


class Session:
    def __init__(self, address: Address, known_scopes: KnownScopes) -> None:
        self.known_scopes = known_scopes
        self.round_trips = 0
        self._address = address
        self._opening = ""
        self._connect()

    def _connect(self) -> None:
        options: dict[str, Any] = self._address.options
        self._raw = _Connection.connect(autocommit=True, prepare_threshold=None, **options)
        self._cursor = psycopg.RawCursor(self._raw)
        self._proven = True

    def begin_read(self) -> None:
        self._opening = f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {dialect.PLANNING};"
        self._raw.deadline = FIRST_REPLY_SECONDS

    def begin_write(self, patience: float, *, whole_store: bool) -> None:
        self._raw.deadline = patience + FIRST_REPLY_SECONDS
        self._opening = f"""BEGIN ISOLATION LEVEL READ COMMITTED; {dialect.PLANNING};
            SET LOCAL lock_timeout = {round(patience * 1000)};
            SET LOCAL idle_in_transaction_session_timeout = '60s';
            SELECT pg_advisory_xact_lock{"" if whole_store else "_shared"}({_STORE_LOCK}, 0);"""

    def lock(self, scope: str) -> None:
        number = int.from_bytes(blake2b(scope.encode(), digest_size=8).digest(), signed=True)
        self.rows("SELECT pg_advisory_xact_lock(?)", (number,))

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        if " IN ?" in sql:
            if sql.startswith("DELETE"):  # One probe each, as `dialect` arranges for a SELECT.
                choices = (one if isinstance(one, list) else [one] for one in parameters)
                self.run_many(sql.replace(" IN ?", " = ?"), product(*choices))
                return []
            parameters = [_array(one) if isinstance(one, list) else one for one in parameters]
        if self._opening:
            self._open_with(sql, parameters)
        else:
            self._send(dialect.numbered(sql), parameters)
        result = self._cursor.pgresult
        return self._cursor.fetchall() if result is not None and result.nfields else []

    def _send(self, sql: bytes, parameters: Sequence[Any] | None, *, binary: bool = True) -> None:
        self.round_trips += 1
        self._cursor.execute(sql, parameters, binary=binary)

    def _open_with(self, sql: str, parameters: Sequence[Any]) -> None:
        # Several statements in one message cannot take parameters, so libpq quotes them instead.
        values = [quote(value, self._raw).encode() for value in parameters]
        query = _PARAMETER.sub(lambda found: values[int(found[1]) - 1], dialect.numbered(sql))
        script, self._opening = self._opening.encode() + query, ""
        try:
            self._send(script, None, binary=False)
        except psycopg.OperationalError as error:
            if self._proven or not self._raw.closed or isinstance(error, _Silent):
                raise
            deadline = self._raw.deadline
            self._connect()  # It died while idle, as in a restart, and nothing was committed.
            self._raw.deadline = deadline
            self._send(script, None, binary=False)
        self._raw.deadline = _LONGEST_REPLY_SECONDS
        self._cursor.set_result(-1)

    def run_many(self, sql: str, parameters: Iterable[Sequence[Any]]) -> None:
        if self._opening:
            self._open_with("SELECT 1", ())
        remaining = iter(parameters)
        while rows := list(islice(remaining, _ROWS_AT_ONCE)):
            if len(rows) == 1:
                self._send(dialect.numbered(sql), rows[0])
            elif dialect.inserts_one_row(sql):
                self._send(dialect.for_rows(sql, len(rows)), list(chain(*rows)))
            else:
                self.round_trips += 1
                self._cursor.executemany(dialect.numbered(sql), rows)

    def columns(self, table: str) -> list[str]:
        self.rows(f"SELECT * FROM {table} LIMIT 0")
        return [column.name for column in self._cursor.description or ()]

    def many(self, values: Ids | Sequence[int] | Sequence[str]) -> object:
        return sorted(set(values.tolist() if isinstance(values, np.ndarray) else values))

    def end(self, how: bytes) -> None:
        self._opening, self._proven = "", False
        if not self.is_idle:
            self._send(how, None, binary=False)

    @property
    def is_idle(self) -> bool:
        return self._raw.pgconn.transaction_status == TransactionStatus.IDLE

    def close(self) -> None:
        self._raw.close()
