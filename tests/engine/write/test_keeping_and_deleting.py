"""What is kept stays whole and apart, and what is removed is gone."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pytest
from kit import Open, filler, finish, release_together, start, texts
from numpy.typing import NDArray
from support import Clock, WordEmbedder

import amvl

ALIKE = ["a_b", "a-b", "a%", "A_B", "acme", "acme-corp", "a/b", "é@x.org"]


class Refusing(WordEmbedder):
    refused = "second"

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        if any(self.refused in text for text in texts):
            raise RuntimeError("content refused")
        return super().embed(texts)


@pytest.mark.parametrize("name", ALIKE)
def test_each_call_touches_the_named_scope_only(store: amvl.Store, name: str) -> None:
    held = {n: store.scope(n).add(f"note of {n}", key="k", metadata={"m": 1}) for n in ALIKE}
    assert store.scopes() == sorted(ALIKE)
    scope, own = store.scope(name), held.pop(name)
    assert list(scope.list()) == scope.history(own.id) == [own]
    assert texts(scope.recall("note")) == texts(scope.context(own.text).hits) == [own.text]
    assert scope.stats().count == scope.delete_where({"m": 1}) == 1
    scope.add("another", key="k")
    assert scope.erase() == 1
    assert {n: list(store.scope(n).list()) for n in store.scopes()} == {
        n: [memory] for n, memory in held.items()
    }


def test_a_memory_cannot_be_moved_to_or_reached_from_another_scope(store: amvl.Store) -> None:
    a, b = store.scope("A"), store.scope("B")
    b.add("b's own")
    id = a.add("a's own").id
    updated = a.update(id, metadata={"scope": "B"})
    for call in (b.get, b.delete, b.history, lambda id: b.update(id, "taken")):
        with pytest.raises(amvl.NotFound):
            call(id)
    with pytest.raises(amvl.NotFound):
        b.feedback(id, useful=False)
    assert a.get(id) == updated and updated.scope == "A"
    assert [memory.text for memory in b.list()] == ["b's own"]


def test_erasing_a_scope_with_every_tier(store: amvl.Store, clock: Clock, verdicts) -> None:
    doomed, other, all_texts = store.scope("a"), store.scope("b"), filler(2_500)
    verdicts.update(dict.fromkeys(all_texts[::250], "fact"))
    doomed.add_many(all_texts[:1_000])
    clock.advance(days=365)
    doomed.add_many(all_texts[1_000:])
    other.add_many(all_texts[:300])
    stats, others = doomed.stats(), list(other.list())
    assert stats.hot and stats.warm and stats.cold and doomed.recall(all_texts[0])
    assert doomed.erase() == 2_500
    assert (doomed.stats().count, texts(doomed.recall(all_texts[0]))) == (0, [])
    assert store.scopes() == ["b"] and list(other.list()) == others
    with pytest.raises(amvl.InvalidInput, match="empty"):
        store.scope("").erase()


def test_an_update_replaces_the_words_and_keeps_the_rest(scope: amvl.Scope, clock: Clock) -> None:
    old = scope.add("zebra stripes", metadata={"topic": "animals"})
    assert scope.recall("zebra stripes")[0].parts.keyword > 0
    clock.advance(days=1)
    new = scope.update(old.id, "dog food")
    assert (new.id, new.metadata, new.created_at) == (old.id, old.metadata, old.created_at)
    [stale] = scope.recall("zebra stripes")
    assert stale.parts.keyword == 0 and stale.similarity < 0.1
    assert scope.recall("dog food")[0].similarity > 0.9


def test_racing_adds_of_one_text_make_one_memory(scope: amvl.Scope, target: str) -> None:
    code = """
        from concurrent.futures import ThreadPoolExecutor
        with open_store() as store, ThreadPoolExecutor(8) as threads:
            barrier = threading.Barrier(8)
            def add(_):
                barrier.wait()
                return store.scope("alice").add("likes green tea").id
            input("ready\\n")
            print(*threads.map(add, range(8)))
    """
    children = [start(code, target) for _ in range(2)]
    release_together(children)
    returned = [id for child in children for id in finish(child).split()]
    [memory] = scope.list()
    assert returned == [memory.id] * 16


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"text": "a\0b"}, "NUL"),
        ({"text": "a\ud83d"}, "surrogate"),
        ({"metadata": {"a": ["\0"]}}, "NUL"),
        ({"metadata": {"\ud83d": 1}}, "surrogate"),
        ({"metadata": {"a": {"b": math.nan}}}, "NaN"),
        ({"metadata": {"a": math.inf}}, "infinity"),
        ({"vector": [math.nan] * 64}, "NaN"),
        ({"speaker": "\0"}, "NUL"),
    ],
)
def test_what_cannot_be_stored_is_refused(
    scope: amvl.Scope, arguments: dict[str, Any], message: str
) -> None:
    kept, arguments = scope.add("kept"), {"text": "fine"} | arguments
    with pytest.raises(amvl.InvalidInput, match=message):
        scope.add(**arguments)
    with pytest.raises(amvl.InvalidInput, match=f"item 1: .*{message}"):
        scope.add_many(["good", arguments])
    with pytest.raises(amvl.InvalidInput, match=message):
        scope.update(kept.id, **arguments)
    assert list(scope.list()) == [kept]


def test_an_embedder_that_fails_on_one_item_loses_nothing(open_store: Open) -> None:
    store = open_store(embedder=(embedder := Refusing()))
    scope = store.scope("alice")
    with pytest.warns(amvl.EmbeddingWarning, match="content refused"):
        ids = scope.add_many(["first apple", "second pear", "third plum"])
    hits = scope.recall("pear")
    assert hits[0].memory.id == ids[1] and hits.work.pending_vectors > 0
    store.maintain()
    assert (scope.stats().count, scope.stats().pending_vectors) == (3, 1)
    embedder.refused = "nothing"
    store.maintain()
    assert scope.stats().pending_vectors == 0


@pytest.mark.parametrize("dim", [64, 32])
def test_another_embedder_is_refused_until_reembed(open_store: Open, dim: int) -> None:
    other, all_texts = Refusing("other", dim), filler(1_500)
    with open_store() as store:
        store.scope("alice").add_many(all_texts)
    with pytest.raises(amvl.EmbedderMismatch, match=r"'words'.*'other'.*reembed"):
        open_store(embedder=other)

    def interrupt(done: int) -> None:
        other.refused = ""  # Or the worker would finish the job before the store closes.
        raise KeyboardInterrupt

    with open_store() as store, pytest.raises(KeyboardInterrupt):
        store.reembed(other, progress=interrupt)
    store = open_store(embedder=None)
    scope = store.scope("alice")
    hits = scope.recall(all_texts[-1], vector=np.ones(dim))
    assert hits.work.pending_vectors > 0 and texts(hits)[0] == all_texts[-1]
    store.reembed(WordEmbedder("other", dim))
    hits = scope.recall(all_texts[-1])
    assert hits.work.pending_vectors == 0 and hits[0].similarity > 0.99


def test_a_filter_deletes_only_the_versions_that_match(scope: amvl.Scope, clock: Clock) -> None:
    scope.add("I live in Lyon", key="home", metadata={"source": "user"})
    clock.advance(days=1)
    scope.add("I live on Mars", key="home", metadata={"source": "bad import"})
    assert scope.delete_where({"source": "bad import"}) == 1
    assert [(m.text, m.state) for m in scope.list(state=None)] == [("I live in Lyon", "superseded")]


@pytest.mark.parametrize("preset", ["paper", "ttl"])
def test_only_a_saved_policy_deletes(open_store: Open, clock: Clock, preset: str) -> None:
    store = open_store()
    store.scope("a").add_many(["old", {"text": "brief", "expires_at": clock.now()}])
    clock.advance(days=400)
    with open_store(policy=preset) as other:
        other.maintain()
    assert len(list(store.scope("a").list(state=None))) == 2
    store.set_policy(preset)
    open_store(policy="default").maintain()
    assert len(list(store.scope("a").list(state=None))) < 2


def test_many_refused_texts_do_not_hold_up_the_rest(open_store: Open) -> None:
    class Choosy(WordEmbedder):
        def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
            if any("refused" in text for text in texts):
                raise RuntimeError("not this one")
            return super().embed(texts)

    store = open_store(embedder=Choosy())
    store.scope("a").add_many([*(f"refused {n}" for n in range(30)), "tea"], embed_later=True)
    with pytest.raises(amvl.EmbeddingError, match="30 memories still have no vectors"):
        store.reembed()
    with pytest.raises(amvl.EmbedderMismatch):
        open_store(embedder=None).reembed()


def test_repeats_cannot_take_depends_on_past_its_limit(
    scope: amvl.Scope, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr("amvl.limits.DEPENDENCIES", 2)
    parents = scope.add_many(["one", "two", "three"])
    found = [scope.add("tea", depends_on=[id]).depends_on for id in parents]
    assert [len(ids) for ids in found] == [1, 2, 0]
