import asyncio
import random
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from langgraph.store.base import PutOp
from support import WordEmbedder

import amvl
from amvl.integrations.langgraph import AmvlStore, expiry

NS = ("users", "17")
SCOPE = "langgraph/users/17/"


@pytest.fixture
def kv(store):
    return AmvlStore(store, index={"fields": ["text"]})


def keys(found):
    return [item.key for item in found]


def test_any_label_key_and_value_round_trips(kv):
    value = {"\0": "\ud800\0", "$n": [2**2000, -0.0, 1.0, float("inf")], "text": "é\0\udfff"}
    value |= {f"field {n}": n for n in range(1200)}
    places = [(("a", "b"), "k"), (("a/b",), "k"), (("a%2Fb", "\ud800.\0", ""), "k" * 600)]
    kv.batch(PutOp(ns, key, value | {"n": n}) for n, (ns, key) in enumerate(places))
    for n, place in enumerate(places):
        [item] = kv.search((), filter={"n": n, "field 1100": {"$gt": 5}})
        assert (item.namespace, item.key, repr(item.value)) == (*place, repr(value | {"n": n}))


def test_what_is_not_langgraphs_is_not_seen(kv, store):
    for name in ("alice", "langgraph/x", "langgraph/%41/", "langgraph/%ff/", SCOPE):
        store.scope(name).add("green tea")
    kv.put(NS, "k", {"text": "black tea"})
    assert kv.list_namespaces() == [NS]
    assert keys(kv.search(())) == keys(kv.search((), query="green tea")) == ["k"]


def test_scopes_by_prefix(store):
    names = ["a", "a/", "a/B", "a/é", "a/\U0010ffffz", "a0", "b"]
    for name in names:
        store.scope(name).add("tea")
    assert (store.scopes(), store.scopes(prefix="a/")) == (names, names[1:5])


def test_a_prefix_reaches_more_namespaces_than_one_request(kv):
    kv.batch(PutOp(("u", f"{n:02}"), "k", {"text": f"note w{n}"}) for n in range(70))
    kv.put(("u2",), "k", {"text": "note w69"})
    found = kv.search(("u",), query="w69", limit=100)
    assert (found[0].namespace, len(found)) == (("u", "69"), 70)
    assert [item.score for item in found] == sorted((item.score for item in found), reverse=True)


def test_pages_come_latest_first_and_creation_survives(kv, clock):
    first = clock.now()
    for n in (0, 1, 2, 3, 4, 0):
        clock.advance(seconds=n and 1)
        kv.put(("n", str(n % 2)), str(n), {"text": "the same"})
    assert [keys(kv.search(("n",), limit=2, offset=at)) for at in (0, 2, 4)] == [
        ["0", "4"],
        ["3", "2"],
        ["1"],
    ]
    item = kv.get(("n", "0"), "0")
    assert (item.created_at, item.updated_at) == (first, clock.now())


def test_only_indexed_text_is_ranked(kv):
    kv.batch(PutOp(NS, f"hidden{n}", {"text": "green tea"}, False) for n in range(5))
    kv.put(NS, "title", {"title": "green tea", "text": "bus"}, index=["title"])
    kv.put(NS, "text", {"title": "green tea", "text": "bus"})
    found = kv.search(NS, query="green tea", limit=3)
    assert (keys(found), found[2].score) == (["title", "text", "hidden4"], None)
    assert keys(kv.search(NS, query="green tea", limit=1, offset=1)) == ["text"]


def test_a_filter_that_the_index_cannot_answer_still_ranks(kv):
    kv.batch(PutOp(NS, str(n), {"text": f"green tea {n}", "tags": ["a"]}) for n in range(30))
    kv.put(NS, "wanted", {"text": "black coffee", "tags": ["b"]})
    [item] = kv.search(NS, query="green tea", filter={"tags": ["b"]}, limit=1)
    assert item.key == "wanted" and item.score is not None


def test_reads_renew_an_item_but_seldom_write(store, clock):
    kv, scope = AmvlStore(store, ttl={"default_ttl": 10}), store.scope(SCOPE)
    for key in ("got", "searched", "peeked"):
        kv.put(NS, key, {"name": key})
    kv.put(NS, "kept", {}, ttl=None)
    clock.advance(seconds=540)
    kv.get(NS, "got")
    kv.search(NS, filter={"name": "searched"})
    kv.get(NS, "peeked", refresh_ttl=False)
    renewed = scope.current("got").expires_at
    clock.advance(seconds=30)
    assert kv.get(NS, "got") and scope.current("got").expires_at == renewed
    clock.advance(seconds=599)
    assert kv.get(NS, "peeked") is None
    assert sorted(keys(kv.search(NS, refresh_ttl=False))) == ["got", "kept", "searched"]
    clock.advance(seconds=61)
    assert keys(kv.search(NS, query="got")) == ["kept"]


def test_a_key_goes_with_its_older_versions(kv, store, clock):
    for key in ("deleted", "swept", "reborn"):
        kv.put(NS, key, {"text": "old"})
        kv.put(NS, key, {"text": "new"}, ttl=1)
    kv.delete(NS, "deleted")
    clock.advance(seconds=60)
    assert kv.list_namespaces() == []
    kv.put(NS, "reborn", {"text": "again"})
    assert kv.get(NS, "reborn").created_at == clock.now()
    assert kv.sweep_ttl() == 1
    assert [memory.text for memory in store.scope(SCOPE).list(state=None)] == ["again"]


def test_the_sweeper_runs_until_closed(kv, store, clock, monkeypatch):
    kv.put(NS, "k", {}, ttl=1)
    clock.advance(days=1)
    swept, sweep = threading.Event(), expiry.sweep
    monkeypatch.setattr(expiry, "sweep", lambda store: sweep(store) and swept.set())
    with AmvlStore(store, ttl={"sweep_interval_minutes": 0.0001}):
        assert swept.wait(30)
    assert list(store.scope(SCOPE).list(state=None)) == []
    assert "amvl-ttl-sweeper" not in [thread.name for thread in threading.enumerate()]


def test_racing_puts_leave_one_value(open_store):
    handles = [AmvlStore(open_store()) for _ in range(2)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: handles[n % 2].put(NS, "k", {"n": n}), range(16)))
    [item] = handles[0].search(NS)
    assert item.value == handles[1].get(NS, "k").value


def test_async_calls_with_langchain_embeddings(target):
    index = {"embed": lambda texts: WordEmbedder().embed(texts).tolist(), "dims": 64}

    async def main():
        async with AmvlStore(target, index=index) as kv:
            await asyncio.gather(*(kv.aput(NS, word, {"a": word}) for word in ("tea", "bus", "x")))
            await kv.adelete(NS, "x")
            assert keys(await kv.asearch(NS, query="bus")) == ["bus", "tea"]
            assert (await kv.aget(NS, "tea")).value == {"a": "tea"}
            assert await kv.alist_namespaces(max_depth=1) == [("users",)]
        with pytest.raises(amvl.Error, match="closed"):
            await kv.aget(NS, "tea")

    asyncio.run(main())
    with pytest.raises(amvl.EmbedderMismatch):
        AmvlStore(target, index=index | {"dims": 32})


def test_bad_input_is_refused_and_changes_nothing(kv, store, target):
    async def async_only(texts):
        return []

    for call in (
        lambda: kv.batch([PutOp(("a",), "k", {}), PutOp(("b",), "k", {"x": object()})]),
        lambda: kv.put(NS, "k", {}, ttl=0),
        lambda: kv.put(("n" * 600,), "k", {}),
        lambda: kv.search(NS, filter={"x": {"$in": [1]}}),
        lambda: kv.search(NS, filter={"x": {"$gt": "tea"}}),
        lambda: kv.search(NS, offset=-1),
        lambda: AmvlStore(store, index={"embed": list, "dims": 3}),
        lambda: AmvlStore(target, index={"embed": list}),
        lambda: AmvlStore(target, index={"embed": async_only, "dims": 3}),
    ):
        with pytest.raises(amvl.InvalidInput):
            call()
    assert store.scopes() == []


def test_a_missing_langgraph_names_the_extra():
    code = "import sys; sys.modules['langgraph'] = None; import amvl.integrations.langgraph"
    shown = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert "MissingExtra" in shown and ".[langgraph]" in shown


def test_a_word_after_a_line_break_is_found_in_a_whole_value(store):
    kv = AmvlStore(store)
    for n in range(20):
        kv.put(NS, str(n), {"text": f"Ticket\nERR{n}\tclosed"})
    assert all(keys(kv.search(NS, query=f"ERR{n}", limit=1)) == [str(n)] for n in range(20))


def test_a_query_or_an_index_of_the_wrong_type(kv):
    with pytest.raises(amvl.InvalidInput, match="query must be text"):
        kv.search(NS, query=[{"type": "text", "text": "tea"}])
    with pytest.raises(amvl.InvalidInput, match="index must be"):
        kv.put(NS, "k", {"text": "tea"}, index=True)


@pytest.mark.parametrize("query", [None, "tea"])
@pytest.mark.parametrize(
    ("filter", "found"),
    [
        ({"user.access-level": 2}, ["flat", "nested", "wide"]),
        ({"user.access-level": {"$gt": 2}}, ["both", "higher"]),
        ({"user.access-level": {"$ne": 2}}, ["both", "higher", "scalar"]),
        ({"user.access-level": None}, ["scalar"]),
        ({"user.team.name": "ops", "user.access-level": 2}, ["nested"]),
        ({"user.team": {"name": "ops"}}, ["nested"]),
        ({f"user.n{n}": n for n in range(300)}, ["wide"]),
    ],
)
def test_a_dotted_name_in_a_filter_is_a_field_or_a_path(kv, filter, found, query):
    values = {
        "nested": {"user": {"access-level": 2, "team": {"name": "ops"}}},
        "higher": {"user": {"access-level": 3}},
        "flat": {"user.access-level": 2},
        "both": {"user.access-level": 5, "user": {"access-level": 2}},
        "scalar": {"user": 2},
        "wide": {"user": {"access-level": 2} | {f"n{n}": n for n in range(300)}},
    }
    kv.batch(PutOp(NS, key, value | {"text": "tea"}) for key, value in values.items())
    assert sorted(keys(kv.search(NS, query=query, filter=filter))) == found


def test_pages_of_a_query_hold_each_item_once(kv):
    words = random.Random(1)
    texts = (" ".join(f"w{words.randrange(40)}" for _ in range(6)) for _ in range(1500))
    kv.batch(PutOp(NS, str(n), {"text": text}) for n, text in enumerate(texts))
    pages = [kv.search(NS, query="w1 w2 w3", limit=10, offset=at) for at in range(0, 300, 10)]
    assert len({item.key for page in pages for item in page}) == 300
    rest = kv.search(NS, query="w1 w2 w3", limit=2000, offset=300)
    assert sorted(int(item.key) for page in (*pages, rest) for item in page) == [*range(1500)]


@pytest.mark.parametrize("text", ["green tea", " ".join(f"Tea w{n}." for n in range(900))], ids=len)
def test_another_embedding_function_is_refused(target, text):
    def first(texts):
        return WordEmbedder().embed(texts).tolist()

    def failing(texts):
        raise ConnectionError

    with AmvlStore(target, index={"embed": first, "dims": 64}) as kv:
        kv.put(NS, "k", {"text": text})
    with pytest.raises(amvl.EmbedderMismatch, match="function that made them"):
        AmvlStore(target, index={"embed": lambda ts: [v[::-1] for v in first(ts)], "dims": 64})
    for embed in (first, failing):
        with AmvlStore(target, index={"embed": embed, "dims": 64}) as kv:
            assert kv.get(NS, "k").value == {"text": text}
