"""What is current, and what a repeat or an update does to it."""

from contextlib import closing
from datetime import timedelta

import pytest
from kit import filler, texts
from support import WordEmbedder

import amvl
from amvl.index.indexer import Indexer
from amvl.index.vectors.hot import HotSet
from amvl.storage.drivers import connect

DAY = timedelta(days=1)


def test_a_repeat_is_said_again(scope, clock):
    first = scope.add("I live in Lyon")
    for city in ("Oslo", "Lyon"):
        clock.advance(days=365)
        last = scope.add(f"I live in {city}")
    assert texts(scope.recall("where do I live")) == ["I live in Lyon", "I live in Oslo"]
    assert (last.id, last.at, last.created_at) == (first.id, clock.now(), first.at)
    assert (last.value, last.tier, last.revision) == (first.value, "hot", 1)
    assert texts(scope.recall("where do I live", as_of=first.at + DAY)) == ["I live in Lyon"]
    assert not scope.recall("where do I live", as_of=first.at - DAY)


def test_a_repeat_takes_the_terms_that_it_was_given(scope, clock):
    scope.add("The lift is broken", pinned=True, volatility="lasting")
    assert scope.add("The lift is broken").pinned
    terms = {"expires_at": clock.now() + DAY, "volatility": "fleeting", "pinned": False}
    again = scope.add("The lift is broken", **terms)
    assert {name: getattr(again, name) for name in terms} == terms
    clock.advance(days=2)
    assert scope.get(again.id).state == "expired"


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("policy", ["default", "ttl"])
def test_a_version_is_current_from_its_time_on(open_store, clock, order, policy):
    store = open_store(policy=policy)
    scope = store.scope("alice")
    for item in [
        {"text": "I live in Oslo", "at": clock.now() + 9 * DAY},
        {"text": "I live in Lyon"},
    ][::order]:
        scope.add(**item, key="home", pinned=True)
    assert [memory.text for memory in scope.list(state="scheduled")] == ["I live in Oslo"]
    for city in ("Lyon", "Oslo"):
        for _ in range(2):  # Before maintenance, and after.
            current = [f"I live in {city}"]
            assert [scope.current("home").text] == current == texts(scope.recall("I live"))
            assert [pin.text for pin in scope.pins()] == current == texts(scope.context("?").hits)
            assert scope.stats().count == 1
            store.maintain()
        clock.advance(days=10)
    assert [form.state for form in scope.history(scope.current("home").id)] == [
        "superseded",
        "active",
    ]


def test_deleting_a_scheduled_version_leaves_the_current_one_for_good(scope, clock):
    lyon = scope.add("I live in Lyon", key="home")
    scope.delete(scope.add("I live in Oslo", key="home", at=clock.now() + DAY).id)
    clock.advance(days=5)
    assert scope.current("home").id == lyon.id


def test_several_scopes_rank_as_one_would(store, clock):
    old = {"text": "The team standup is in the blue room", "at": clock.now() - 300 * DAY}
    new = {"text": "The team standup is in the green room", "at": clock.now()}
    large = [*filler(600), old]
    for name, items in {"large": large, "small": [new], "whole": [*large, new]}.items():
        store.scope(name).add_many(items)
    query = "where is the team standup"
    together = store.recall(query, scopes=["large", "small"], k=2, learn=False)
    alone = store.scope("whole").recall(query, k=2, learn=False)
    assert texts(together) == texts(alone) == [new["text"], old["text"]]
    assert [hit.score for hit in together] == pytest.approx([hit.score for hit in alone], abs=1e-4)


def test_no_scopes_hot_tier_is_skipped(open_store, monkeypatch):
    store = open_store(policy=amvl.Policy(hot_cap=32, new_share=1, max_vectors=256, max_rows=64))
    names = [f"scope {number}" for number in range(8)]
    for number, name in enumerate(names):
        store.scope(name).add_many(filler(100, seed=number))
    scanned, search = [], HotSet.search

    def counted(*arguments):
        found = search(*arguments)
        scanned.append(len(found[0]))
        return found

    monkeypatch.setattr(HotSet, "search", counted)
    work = store.recall("anything", scopes=names, k=1).work
    assert scanned == [32] * 8
    assert 8 * 32 < work.vectors <= work.budget.vectors == 8 * 32 + 128
    work = store.recall("anything", scopes=names, k=1, budget=256).work
    assert work.vectors <= work.budget.vectors == 256


@pytest.mark.parametrize("call", ["add", "update", "recall"])
def test_a_handle_follows_a_change_of_width(open_store, scope, call):
    memory, wider = scope.add("The locker code is 4417"), WordEmbedder("wider", 96)
    open_store().reembed(wider)
    calls = {
        "add": lambda vector: scope.add("A new one", vector=vector),
        "update": lambda vector: scope.update(memory.id, vector=vector),
        "recall": lambda vector: scope.recall("locker", vector=vector),
    }
    assert calls[call](wider.embed(["locker"])[0])
    with pytest.raises(amvl.InvalidInput, match="have 96 numbers"):
        calls[call](WordEmbedder().embed(["locker"])[0])


def test_an_old_width_is_refused_plainly_by_a_handle_that_had_not_noticed(open_store, scope):
    memory = scope.add("The locker code is 4417")
    open_store().reembed(WordEmbedder("wider", 96))
    with pytest.raises(amvl.InvalidInput, match="have 96 numbers"):
        scope.update(memory.id, vector=WordEmbedder().embed(["locker"])[0])


def test_an_update_that_leaves_the_text_neither_indexes_nor_copies_it(scope, target, monkeypatch):
    text = ". ".join(filler(600))
    memory = scope.add(text, metadata={"n": 1})
    with monkeypatch.context() as patch:
        patch.setattr(Indexer, "edit", lambda *_, **__: pytest.fail("indexed again"))
        scope.update(memory.id, importance=0.95)
        scope.update(memory.id, metadata={"n": 2})
    with closing(connect(target)) as database, database.read() as tx:
        assert tx.rows("SELECT LENGTH(text) FROM revisions") == [(0,)]
    assert scope.recall(text[-40:], where={"n": 2}) and not scope.recall("x", where={"n": 1})
    scope.update(memory.id, "Short")
    forms = [(form.text, form.metadata["n"]) for form in scope.history(memory.id)]
    assert forms == [(text, 1), (text, 2), ("Short", 2)]


def test_a_conditional_update_never_overwrites_what_it_has_not_seen(scope, clock):
    read = scope.add("I live in Lyon", key="home")
    clock.advance(days=1)
    edited = scope.update(read.id, "I live in Lille", if_revision=read.revision)
    with pytest.raises(amvl.Conflict, match="revision 1, not 0"):
        scope.update(read.id, "I live in Laon", if_revision=read.revision)
    scope.add("I live in Oslo", key="home")
    with pytest.raises(amvl.Conflict, match="superseded"):
        scope.update(read.id, "I live in Laon", if_revision=edited.revision)
    assert [(form.text[10:], form.edited_at) for form in scope.history(read.id)] == [
        ("Lyon", None),
        ("Lille", clock.now()),
        ("Oslo", None),
    ]


def test_a_page_ends_at_a_size_and_goes_on(scope):
    ids = scope.add_many({"text": f"{n}", "metadata": {"pad": "x" * 1000}} for n in range(7))
    pages = [scope.page(max_chars=2500)]
    while pages[-1].cursor is not None:
        pages.append(scope.page(max_chars=2500, cursor=pages[-1].cursor))
    assert [[memory.id for memory in page.memories] for page in pages] == [
        ids[:3],
        ids[3:6],
        ids[6:],
    ]
