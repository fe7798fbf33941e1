"""The file itself: its format, its log, its permissions, and a disk that fills."""

import os
import stat
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

import apsw
import psutil
import pytest
from kit import Open, filler, run, texts

import amvl
from amvl.storage import migrations
from amvl.storage.sqlite import connection, database

pytestmark = pytest.mark.sqlite_only


def sql(target: str, statement: str) -> list[Any]:
    with closing(apsw.Connection(target)) as raw:
        raw.set_busy_timeout(10_000)
        return raw.execute(statement).fetchall()


def assert_refused_untouched(target: str, message: str) -> None:
    before, descriptors = Path(target).read_bytes(), psutil.Process().num_fds()
    with pytest.raises(amvl.StorageError, match=message) as caught:
        amvl.open(target)
    assert target in str(caught.value)
    assert psutil.Process().num_fds() <= descriptors
    assert Path(target).read_bytes() == before


@pytest.mark.parametrize("content", ["my notes", "my notes\n" * 5_000], ids=["short", "long"])
def test_another_kind_of_file_is_refused(target: str, content: str) -> None:
    Path(target).write_text(content)
    assert_refused_untouched(target, "not an amvl store")


@pytest.mark.parametrize(
    "statement",
    ["CREATE TABLE memories (a)", "PRAGMA application_id = 7", "PRAGMA user_version = 1"],
)
def test_another_programs_database_is_refused(target: str, statement: str) -> None:
    sql(target, statement)
    assert_refused_untouched(target, "not an amvl store")


def test_a_truncated_store_is_refused(target: str) -> None:
    amvl.open(target).close()
    os.truncate(target, Path(target).stat().st_size // 2)
    assert_refused_untouched(target, "damaged or cut short")


def test_a_newer_format_is_refused(target: str) -> None:
    amvl.open(target).close()
    sql(target, "PRAGMA user_version = 99")
    assert_refused_untouched(target, r"format 99.*Upgrade amvl")


def test_a_place_that_cannot_hold_a_store_is_refused(tmp_path: Path) -> None:
    (tmp_path / "file").touch()
    with pytest.raises(amvl.StorageError, match="is a folder"):
        amvl.open(tmp_path)
    with pytest.raises(amvl.StorageError, match="cannot create"):
        amvl.open(tmp_path / "file" / "store.db")


def test_a_scope_that_disagrees_with_the_settings_is_an_error(target: str) -> None:
    with amvl.open(target, embedder="fast") as store:
        store.scope("alice").add("tea")
        sql(target, "UPDATE scopes SET generation = 9")
        with pytest.raises(amvl.StorageError, match="damaged"):
            store.scope("alice").recall("tea")


def test_a_migration_applies_once_and_whole(
    monkeypatch: pytest.MonkeyPatch, open_store: Open, target: str
) -> None:
    released = migrations.MIGRATIONS
    with open_store() as store:
        store.scope("alice").add("tea")
    good = ("CREATE TABLE added (body {blob})", "INSERT INTO added VALUES (NULL)")
    monkeypatch.setattr(
        migrations,
        "MIGRATIONS",
        (*released, migrations.Migration((*good, "SELECT * FROM missing"))),
    )
    with pytest.raises(amvl.StorageError):
        open_store()
    assert sql(target, "PRAGMA user_version") == [(len(released),)]
    monkeypatch.setattr(migrations, "MIGRATIONS", (*released, migrations.Migration(good)))
    for _ in range(2):
        assert texts(open_store().scope("alice").recall("tea")) == ["tea"]
    assert sql(target, "PRAGMA user_version; SELECT * FROM added") == [
        (len(released) + 1,),
        (None,),
    ]


def test_the_files_are_private(open_store: Open, tmp_path: Path) -> None:
    folder = tmp_path / "new"
    open_store(target=str(folder / "store.db")).scope("alice").add("tea")
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in [folder, *folder.iterdir()]}
    assert modes == {"new": 0o700, "store.db": 0o600, "store.db-wal": 0o600, "store.db-shm": 0o600}


def test_a_closed_store_is_one_file(store: amvl.Store, target: str) -> None:
    store.scope("alice").add("tea")
    store.close()
    assert list(Path(target).parent.iterdir()) == [Path(target)]


def test_the_default_store_is_the_same_from_any_folder(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    with amvl.open() as store:
        assert store.location == os.environ["AMVL_STORE"]
    monkeypatch.delenv("AMVL_STORE")
    for variable in ("HOME", "XDG_DATA_HOME"):
        monkeypatch.setenv(variable, str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    with amvl.open() as store:
        assert Path(store.location).is_relative_to(tmp_path / "home")


def test_the_log_stays_short_under_writes_and_reads(
    open_store: Open, target: str, monkeypatch: pytest.MonkeyPatch
) -> None:
    for module in (connection, database):
        monkeypatch.setattr(module, "OVERDUE_PAGES", 500)
    writer, done = open_store().scope("alice"), threading.Event()

    def read(scope: amvl.Scope) -> None:
        while not done.is_set():
            scope.recall("anything", learn=False)

    longest = 0
    with ThreadPoolExecutor(2) as threads:
        readers = threads.map(read, [writer, open_store().scope("alice")])
        try:
            for text in filler(400):  # Some 10,000 pages in all.
                writer.add(text)
                longest = max(longest, Path(f"{target}-wal").stat().st_size)
        finally:
            done.set()
        list(readers)
    assert longest < 2_000 * connection.PAGE_SIZE


@pytest.mark.parametrize("full", ["log", "file"])
def test_a_full_disk_is_a_clear_error_and_passes(target: str, open_store: Open, full: str) -> None:
    with open_store() as store:
        store.scope("alice").add_many(filler(1_000))
    code = """
        import resource
        store = open_store()
        scope, stored = store.scope("alice"), 1_000
        room = 300_000 if sys.argv[2] == "log" else os.path.getsize(sys.argv[1])
        _, most = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, most))
        try:
            while True:
                stored += len(scope.add_many(f"note{stored + n}" for n in range(3)))
                store._engine.database.purge()
        except amvl.StorageError as error:
            print(error)
        assert scope.stats().count == stored and scope.recall("note1000", learn=False)
        resource.setrlimit(resource.RLIMIT_FSIZE, (most, most))
        scope.add("room again")
        print(stored + 1)
    """
    message, stored = run(code, target, full).splitlines()
    assert "full" in message and target in message
    assert open_store().scope("alice").stats().count == int(stored)


def test_thousands_of_scopes_need_no_tables_and_little_memory(
    open_store: Open, target: str
) -> None:
    store = open_store(policy=amvl.Policy(cache_mb=2))
    tables = sql(target, "SELECT name FROM sqlite_schema")
    resident = psutil.Process().memory_info().rss
    for n in range(3_000):
        scope = store.scope(f"user{n}")
        scope.add_many([f"likes tea{n}", f"dislikes rain{n}"])
        assert texts(scope.recall(f"likes tea{n}", k=1)) == [f"likes tea{n}"]
    assert sql(target, "SELECT name FROM sqlite_schema") == tables
    assert store._engine.caches.nbytes <= 2 << 20
    assert psutil.Process().memory_info().rss - resident < 60 << 20
