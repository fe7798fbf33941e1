"""A store's URL, and what may be said of it. The password never leaves `options`."""

import re
from contextlib import suppress
from dataclasses import dataclass, field

import psycopg
from psycopg.conninfo import conninfo_to_dict

from amvl.errors import InvalidInput

_DEFAULTS = {
    "application_name": "amvl",
    "target_session_attrs": "read-write",  # A replica may still hold what has been deleted.
    # A server that has vanished sends nothing, so without these a call would wait for minutes.
    "connect_timeout": "3",
    "tcp_user_timeout": "10000",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "keepalives_count": "3",
}
# Otherwise libpq would take part of the password for a host or a database, and print it.
_UNAMBIGUOUS = re.compile(r"\w+://(?:[^@/]*@)?[^@]*")


@dataclass(frozen=True)
class Address:
    label: str
    options: dict[str, str] = field(repr=False)


def _is_misread(given: dict[str, str]) -> bool:
    """Whether a slip has put the password in a part that messages show."""
    shown = (value for name, value in given.items() if not name.endswith("password"))
    return not re.fullmatch(r"[\d,]*", given.get("port", "")) or any(
        "password=" in value.lower() for value in shown
    )


def parse(url: str) -> Address:
    given = None
    if _UNAMBIGUOUS.fullmatch(url):
        with suppress(psycopg.Error, UnicodeError):  # libpq's message would quote the URL.
            given = {name: str(value) for name, value in conninfo_to_dict(url).items()}
    if given is None or _is_misread(given):
        raise InvalidInput(
            "the PostgreSQL URL is malformed. Its form is postgresql://user:secret@host:5432/db, "
            "with @, /, % and a space in a part written as %40, %2F, %25 and %20, and after any ? "
            "only parameters that libpq knows"
        )
    user, host, port, name = (given.get(part, "") for part in ("user", "host", "port", "dbname"))
    label = f"postgresql://{user and f'{user}@'}{host}{port and f':{port}'}/{name}"
    return Address(label, _DEFAULTS | given | {"client_encoding": "UTF8"})
