"""The PostgreSQL driver: stock 15 or later, directly or behind a pooler in transaction mode."""

from importlib.util import find_spec

from amvl.errors import MissingExtra

if find_spec("psycopg") is None:
    raise MissingExtra.of("PostgreSQL", "postgres")
