"""Large bodies, and more work than the server can take."""

import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from itertools import count
from types import SimpleNamespace

import pytest
from support import WordEmbedder

from amvl import limits
from amvl.server import lanes

CROWD = 48


class Stuck(WordEmbedder):
    def __init__(self):
        super().__init__()
        self.entered, self.released = threading.Event(), threading.Event()

    def embed(self, texts):
        self.entered.set()
        self.released.wait(60)
        return super().embed(texts)


@pytest.mark.parametrize("chunked", [False, True])
def test_a_body_may_reach_the_limit_but_not_pass_it(served, chunked):
    for excess, status in ((1, 413), (0, 200)):
        assert served.store.scopes() == []
        body = b'{"text": "tea"}'.ljust(limits.BODY_BYTES + excess)
        reply = served.http.post("/v1/memories", content=iter([body]) if chunked else body)
        assert ("content-length" in reply.request.headers) != chunked
        assert reply.status_code == status


def test_nesting_has_a_limit(served):
    def nested(levels):
        return '{"a":' * levels + "1" + "}" * levels

    def add(levels):
        body = f'{{"text": "tea", "metadata": {nested(levels)}}}'
        return served.http.post("/v1/memories", content=body)

    assert add(limits.NESTING).status_code == 200
    where = '{"$and":[' * 300 + '{"n":1}' + "]}" * 300
    for reply in (
        add(limits.NESTING + 1),
        add(100_000),
        served.http.post("/v1/recall", content=f'{{"query": "tea", "where": {where}}}'),
        served.http.get("/v1/memories", params={"where": where}),
    ):
        assert reply.status_code == 400
        assert "nested more than 64" in reply.json()["error"]["message"]


def test_overload_is_refused_at_once_and_the_rest_is_done(serve, open_store):
    embedder = Stuck()
    served = serve(open_store(embedder=embedder), max_queue=1)
    assert served.http.get("/v1/stats").status_code == 200
    with ThreadPoolExecutor(CROWD) as crowd:
        try:
            adds = [
                crowd.submit(served.http.post, "/v1/memories", json={"text": f"note {n}"})
                for n in range(CROWD)
            ]
            first = next(as_completed(adds, timeout=30)).result()
            assert (first.status_code, first.headers["retry-after"]) == (429, "1")
            assert served.http.get("/health").json() == {"ok": True}
            assert served.http.get("/v1/stats").json()["count"] == 0
        finally:
            embedder.released.set()
    statuses = [add.result().status_code for add in adds]
    assert set(statuses) == {200, 429}
    assert served.http.get("/v1/stats").json()["count"] == statuses.count(200)


def test_a_request_that_waited_too_long_is_not_done(served, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(lanes, "time", SimpleNamespace(monotonic=count(step=10.001).__next__))
        reply = served.http.post("/v1/memories", json={"text": "tea"})
    assert (reply.status_code, reply.headers["retry-after"]) == (503, "1")
    assert served.http.get("/v1/stats").json()["count"] == 0


def test_a_search_stuck_in_the_embedder_holds_up_nothing_else(serve, open_store):
    embedder = Stuck()
    served = serve(open_store(embedder=embedder))
    served.store.scope("default").add("tea", vector=WordEmbedder().embed(["tea"])[0])
    with ThreadPoolExecutor(1) as pool:
        try:
            search = pool.submit(served.http.post, "/v1/recall", json={"query": "green tea"})
            assert embedder.entered.wait(30)
            for path in ("/health", "/metrics", "/v1/memories"):
                assert served.http.get(path).status_code == 200
            assert not search.done()
        finally:
            embedder.released.set()
    assert len(search.result().json()["hits"]) == 1
