"""A store of each format that there has been still opens, answers as it did and takes writes."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import pytest
from support import WordEmbedder

import amvl
from amvl.storage import schema

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture(params=sorted(FIXTURES.glob("format-*.amvl")), ids=lambda path: path.stem)
def old(request, tmp_path):
    expected = json.loads(request.param.with_suffix(".json").read_text(encoding="utf-8"))
    copy = shutil.copy(request.param, tmp_path / "old.db")
    with amvl.open(copy, embedder=WordEmbedder(), clock=lambda: expected["now"]) as store:
        assert store.check() == []
        yield store, expected
        assert store.check() == []


def assert_holds(now, then):
    """A later version may add fields, but not change those that there were."""
    for field, value in then.items():
        assert now[field] == (pytest.approx(value) if isinstance(value, float) else value), field


def test_every_format_has_a_fixture():
    for number in range(1, len(schema.MIGRATIONS) + 1):
        path = FIXTURES / f"format-{number}.amvl"
        assert path.exists(), "run: python tests/fixtures/make_store.py"
        assert int.from_bytes(path.read_bytes()[60:64]) == number  # SQLite's user_version.
        assert path.stat().st_size < 300_000


def test_every_memory_and_its_history_is_as_it_was(old):
    store, expected = old
    assert store.scopes() == list(expected["scopes"])
    for name, records in expected["scopes"].items():
        scope = store.scope(name)
        for memory, record in zip(scope.list(state=None), records, strict=True):
            assert_holds(amvl.shapes.memory(memory), record["memory"])
            for form, then in zip(scope.history(memory.id), record["history"], strict=True):
                assert_holds(amvl.shapes.memory(form), then)


def test_the_policy_and_the_key_still_hold(old):
    store, expected = old
    assert_holds(asdict(store.policy), expected["policy"])
    key = store.keys.find(expected["key"]["secret"])
    assert (key.id, list(key.scopes), key.read_only) == (expected["key"]["id"], ["alice"], True)


def test_searches_find_what_they_found(old):
    store, expected = old
    for name, query, options, best in expected["recalls"]:
        hit = store.scope(name).recall(query, learn=False, **options)[0]
        assert hit.memory.id == best, query
        assert hit.parts.keyword > 0, query  # The stored terms are still the query's terms.


def test_it_takes_writes(old):
    store, _ = old
    alice = store.scope("alice")
    pin = alice.pins()[0]
    assert alice.add(pin.text, pinned=True).id == pin.id  # Found by its stored digest.
    home = alice.add("I live in Porto", key="home")
    assert [form.text.split()[-1] for form in alice.history(home.id)] == ["Lyon", "Oslo", "Porto"]
    alice.add_many(f"Shelf {number} is new" for number in range(30))
    locker = alice.update(alice.recall("locker code")[0].memory.id, "The locker code is 5555")
    assert len(alice.history(locker.id)) == 3
    assert alice.delete_where({"number": {"$lt": 3}}) == 3
    assert store.scope("bob").erase() == 1
    store.maintain()
    assert alice.stats().pending_vectors == 0
    assert alice.recall("Porto")[0].memory.id == home.id
