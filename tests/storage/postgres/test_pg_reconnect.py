"""A session whose connection died while it was idle, with the driver faked."""

from types import SimpleNamespace

import pytest

psycopg = pytest.importorskip("psycopg")

from amvl.storage.postgres import address, session  # noqa: E402


def test_the_second_try_keeps_the_short_deadline(monkeypatch):
    deadlines = []

    def connect(**_):
        return SimpleNamespace(deadline=session._Connection.deadline, closed=False)

    def cursor(raw):
        def execute(*_, **__):
            deadlines.append(raw.deadline)
            if len(deadlines) == 1:
                raw.closed = True
                raise psycopg.OperationalError("the server closed the connection")

        return SimpleNamespace(execute=execute, set_result=lambda _: None, pgresult=None)

    monkeypatch.setattr(session._Connection, "connect", connect)
    monkeypatch.setattr(psycopg, "RawCursor", cursor)
    idle = session.Session(address.Address("fake", {}), session.KnownScopes())
    idle._proven = False
    idle.begin_read()
    idle.rows("SELECT 1")
    assert deadlines == [session.FIRST_REPLY_SECONDS] * 2
