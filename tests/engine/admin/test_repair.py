"""`amvl check --repair` on a file with damaged pages, and when it is killed."""

import json
import signal
from contextlib import closing
from pathlib import Path
from typing import Any

import apsw
import pytest
from kit import filler, start, texts

import amvl
from amvl.cli.app import run
from amvl.storage.sqlite.connection import PAGE_SIZE

NOTES = filler(120)
SCOPES = ("alice", "bob")


@pytest.fixture(scope="module")
def sound(tmp_path_factory: pytest.TempPathFactory) -> bytes:
    with amvl.open(path := tmp_path_factory.mktemp("sound") / "store.db", embedder="fast") as store:
        for name in SCOPES:
            ids = store.scope(name).add_many({"text": t, "metadata": {"n": 1}} for t in NOTES)
            store.scope(name).update(ids[0], metadata={"n": 2})
    return path.read_bytes()


@pytest.fixture
def path(sound: bytes, tmp_path: Path) -> Path:
    (path := tmp_path / "store.db").write_bytes(sound)
    return path


def sql(path: Path, statement: str, *parameters: Any) -> list[Any]:
    with closing(apsw.Connection(str(path))) as raw:
        return raw.execute(statement, parameters).fetchall()


def ruin_a_page(path: Path, name: str) -> None:
    [(page,)] = sql(path, "SELECT rootpage FROM sqlite_schema WHERE name = ?", name)
    with path.open("rb+") as file:
        file.seek((page - 1) * PAGE_SIZE)
        file.write(b"\xa5" * PAGE_SIZE)


def check(path: Path, *options: str) -> int:
    return run(["check", "--store", str(path), *options])


def assert_whole(path: Path) -> None:
    with amvl.open(path) as store:
        assert store.check() == []
        for scope in map(store.scope, SCOPES):
            assert [memory.text for memory in scope.list()] == NOTES
            assert texts(scope.recall(NOTES[7], k=1, where={"n": 1})) == [NOTES[7]]
            assert len(scope.history(next(scope.list()).id)) == 2


def test_lost_indexes_are_rebuilt(path: Path, capsys: pytest.CaptureFixture[str]) -> None:
    sql(path, "DELETE FROM postings; DELETE FROM nodes; DELETE FROM attributes")
    assert check(path) == 1 and "--repair" in capsys.readouterr().err
    assert check(path, "--repair", "--json") == 0
    assert json.loads(capsys.readouterr().out) == {"ok": True, "problems": []}
    assert_whole(path)


@pytest.mark.parametrize(
    "name",
    [
        "memories_by_id",
        "postings_by_term",
        "sqlite_autoindex_revisions_1",
        "postings",
        "placements",
        "entries",
    ],
)
def test_a_ruined_page_of_derived_data_is_rebuilt(path: Path, name: str) -> None:
    ruin_a_page(path, name)
    assert check(path) == 1
    assert check(path, "--repair") == 0
    assert_whole(path)


def test_a_ruined_page_of_memories_is_left_as_it_was(
    path: Path, capsys: pytest.CaptureFixture[str]
) -> None:
    ruin_a_page(path, "memories")
    before = path.read_bytes()
    assert check(path, "--repair") == 1
    assert "backup" in capsys.readouterr().err
    assert path.read_bytes() == before


@pytest.mark.parametrize(("ruined", "statement"), [("", ""), ("postings", "VACUUM")])
def test_a_killed_repair_can_be_run_again(path: Path, ruined: str, statement: str) -> None:
    """A sound store dies half-way through its second scope, and stays sound."""
    code = """
        import signal
        from amvl.cli.app import run
        from amvl.storage.sqlite.connection import Connection
        rows, left = Connection.rows, [sys.argv[2]] if sys.argv[2] else ["DELETE FROM memories"] * 2
        def fatal(self, sql, parameters=()):
            if sql.startswith(left[-1]) and left.pop() and not left:
                os.kill(os.getpid(), signal.SIGKILL)
            return rows(self, sql, parameters)
        Connection.rows = fatal
        run(["check", "--repair", "--store", sys.argv[1]])
    """
    if ruined:
        ruin_a_page(path, ruined)
    child = start(code, str(path), statement)
    errors = child.communicate(timeout=110)[1]
    assert child.returncode == -signal.SIGKILL, errors
    assert check(path) == (1 if ruined else 0)
    assert check(path, "--repair") == 0
    assert_whole(path)
