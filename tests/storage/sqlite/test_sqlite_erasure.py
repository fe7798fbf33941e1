"""What is deleted is in none of a SQLite store's files."""

import random
import re
import subprocess
from contextlib import closing
from pathlib import Path

import apsw
import pytest
from kit import Open, eventually, run

import amvl
from amvl.storage.sqlite.database import SqliteDatabase

pytestmark = pytest.mark.sqlite_only


def on_disk(target: str) -> bytes:
    """Read by another process: closing a descriptor here would drop this one's locks."""
    files = [str(path) for path in Path(target).parent.glob(f"{Path(target).name}*")]
    return subprocess.run(["cat", *files], capture_output=True, check=True).stdout


@pytest.mark.parametrize("way", ["delete", "delete_where", "erase"])
def test_a_deleted_word_is_in_no_file(scope: amvl.Scope, target: str, way: str) -> None:
    word = "zqxcanary7731"
    scope.add(f"first {word}", key=word, metadata={"doomed": True})
    id = scope.add(f"{word} " * 900, key=word, speaker=word, conversation=word).id
    scope.update(id, f"changed {word}", metadata={word: word, "doomed": True})
    scope.recall(word)
    assert word.encode() in on_disk(target)
    if way == "delete":
        scope.delete(id)
    else:
        assert scope.erase() if way == "erase" else scope.delete_where({"doomed": True})
    assert word.encode() not in on_disk(target)


def test_an_erased_scopes_name_is_in_no_file(store: amvl.Store, target: str) -> None:
    store.scope("zqx@example.com").add("tea")
    store.scope("zqx@example.com").erase()
    assert b"zqx@" not in on_disk(target)


def markers(target: str) -> set[int]:
    return set(map(int, re.findall(rb"zqx(\d{6})q", on_disk(target))))


def test_only_live_text_and_metadata_are_on_disk_after_churn(
    scope: amvl.Scope, target: str
) -> None:
    rng = random.Random(1)
    for turn in range(5):
        scope.add_many(
            {
                "text": f"zqx{n:06}q " * rng.randint(1, 30),
                "metadata": {"mark": "-" * rng.randrange(50) + f"zqx{n:06}q", "lot": n * n % 11},
            }
            for n in range(600 * turn, 600 * turn + 600)
        )
        assert scope.delete_where({"lot": {"$in": rng.sample([0, 1, 3, 4, 5, 9], 3)}})
        assert markers(target) == {int(memory.text[3:9]) for memory in scope.list()}


def test_no_deleted_row_survives_rebalancing(target: str) -> None:
    """SQLite 3.51.3 fails this: it leaves copies of moved rows in the gaps of pages."""
    rng, live = random.Random(0), dict[int, int]()
    with closing(SqliteDatabase(Path(target))) as database:
        with database.write() as tx:
            tx.rows("CREATE TABLE t (n INTEGER PRIMARY KEY, text TEXT); CREATE INDEX i ON t (text)")
        for turn in range(6):
            with database.write() as tx:
                for marker in range(2_000 * turn, 2_000 * turn + 2_000):
                    tx.rows("DELETE FROM t WHERE n = ?", (n := rng.randrange(3_000),))
                    live.pop(n, None)
                    if rng.random() < (0.3 if turn % 2 else 0.8):
                        text = f"zqx{marker:06}q" + "x" * rng.randrange(900)
                        tx.rows("INSERT INTO t VALUES (?, ?)", (n, text))
                        live[n] = marker
            database.purge()
            assert markers(target) == set(live.values())


def test_erasure_finishes_once_a_reader_lets_go(scope: amvl.Scope, target: str) -> None:
    id = scope.add("zqxcanary7731").id
    with closing(apsw.Connection(target)) as reader:
        reader.execute("BEGIN; SELECT COUNT(*) FROM memories").fetchall()
        scope.delete(id)
        assert b"zqxcanary" in on_disk(target) and not scope.recall("zqxcanary7731")
        reader.execute("COMMIT")
        assert eventually(lambda: b"zqxcanary" not in on_disk(target))


def test_the_next_process_finishes_an_erasure_cut_short(open_store: Open, target: str) -> None:
    code = """
        scope = open_store().scope("alice")
        id = scope.add("zqxcanary7731").id
        scope._engine.database.purge = lambda *_: os._exit(0)
        scope.delete(id)
    """
    run(code, target)
    assert b"zqxcanary" in on_disk(target)
    open_store().close()
    assert b"zqxcanary" not in on_disk(target)
