"""A server that keeps its connections open, but has stopped answering."""

import psutil
import psycopg
import pytest

import amvl
from amvl.storage.postgres import session


@pytest.mark.postgres_only
def test_a_search_gives_up_on_a_frozen_server_and_the_next_one_works(
    open_store, target, monkeypatch
):
    scope = open_store(background=False).scope("alice")
    scope.add("likes green tea")
    monkeypatch.setattr(session, "FIRST_REPLY_SECONDS", 0.2)
    ours = "application_name = 'amvl' AND datname = current_database()"
    with psycopg.connect(target) as connection:
        found = connection.execute(f"SELECT pid FROM pg_stat_activity WHERE {ours}").fetchall()
    backends = [psutil.Process(pid) for (pid,) in found]
    try:
        for backend in backends:
            backend.suspend()
        with pytest.raises(amvl.StorageError, match=r"unavailable \(no reply"):
            scope.recall("tea")
    finally:
        for backend in backends:
            backend.resume()
    assert [hit.memory.text for hit in scope.recall("tea")] == ["likes green tea"]
