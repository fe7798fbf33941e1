"""Throwaway stores: files in a temporary folder, or databases on a PostgreSQL server."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import amvl
from amvl._util import location
from amvl.errors import StorageError


def _ask(server: str, sql: str) -> Any:
    from amvl.storage.postgres import address  # First, since it names a missing extra.

    options: dict[str, Any] = (parsed := address.parse(server)).options
    import psycopg

    try:
        with closing(psycopg.connect(autocommit=True, **options)) as connection:
            cursor = connection.execute(sql.encode())
            return cursor.fetchall()[0][0] if cursor.description else None
    except psycopg.Error as error:
        raise StorageError(f"{parsed.label}: {error}") from None


@contextmanager
def store(server: str | None = None) -> Iterator[str]:
    """Where a new store can be made. `server` is the URL of a user who may create databases."""
    with ExitStack() as stack:
        if server is None:
            yield str(Path(stack.enter_context(tempfile.TemporaryDirectory()), "bench.db"))
            return
        name = f"amvl_bench_{os.urandom(6).hex()}"
        _ask(server, f"CREATE DATABASE {name} ENCODING 'UTF8' TEMPLATE template0")
        stack.callback(_ask, server, f"DROP DATABASE {name} WITH (FORCE)")
        yield urlsplit(server)._replace(path=f"/{name}").geturl()


@contextmanager
def opened(server: str | None = None, **options: Any) -> Iterator[amvl.Store]:
    """A new store, opened with the options of `amvl.open`."""
    with store(server) as target, amvl.open(target, **options) as new:
        yield new


def settle(target: str) -> None:
    """Finish what the server or the disk does after a load, so that no timing pays for it."""
    if location.is_url(target):
        _ask(target, "VACUUM ANALYZE")
        _ask(target, "CHECKPOINT")
    elif hasattr(os, "sync"):
        os.sync()


def megabytes(target: str) -> float:
    if location.is_url(target):
        return int(_ask(target, "SELECT pg_database_size(current_database())")) / 1e6
    return Path(target).stat().st_size / 1e6
