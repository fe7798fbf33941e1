"""`openai:MODEL`, with the real client and a scripted server."""

import base64
import json
import threading
import traceback
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

import amvl
from amvl.embedding import embed, resolve, unit_rows
from amvl.errors import EmbeddingError


class Handler(BaseHTTPRequestHandler):
    """Plays the server's script; after that, gives each text [its length, 1], last text first."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request | {"auth": self.headers["Authorization"]})
        data = [
            {"index": i, "embedding": base64.b64encode(np.float32([len(text), 1])).decode()}
            for i, text in enumerate(request["input"])
        ]
        script = self.server.script
        status, body = script.pop(0) if script else (200, {"data": data[::-1]})
        status, body = self.server.refusal(request["input"]) or (status, body)
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


@pytest.fixture
def server(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.script = [], []
        server.refusal = lambda texts: None
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{server.server_port}/v1")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.delenv("OPENAI_API_KEY", raising=False)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_batches_come_back_in_order_with_no_key_and_no_probe(server):
    rows = embed(resolve("openai:tiny:v1"), ["x" * n for n in range(1, 301)])
    np.testing.assert_allclose(rows, unit_rows([[n, 1] for n in range(1, 301)]), atol=1e-7)
    assert [len(request["input"]) for request in server.requests] == [128, 128, 44]
    assert server.requests[0]["model"] == "tiny:v1"


def test_dim_costs_one_call_when_first_read(server):
    embedder = resolve("openai:m")
    assert server.requests == []
    assert embedder.dim == embedder.dim == 2
    assert len(server.requests) == 1


def test_a_failed_probe_is_an_embedding_error_and_is_tried_again(server):
    server.script = [(404, {"error": {"message": "no such model"}})]
    embedder = resolve("openai:m")
    with pytest.raises(EmbeddingError, match=r"'openai:m'.*no such model"):
        _ = embedder.dim
    assert embedder.dim == 2


def test_empty_text_is_not_sent_empty(server):
    embed(resolve("openai:m"), [""])
    assert server.requests[0]["input"] == [" "]


def test_plain_floats_without_indexes_are_accepted(server):
    server.script = [(200, {"data": [{"embedding": [1, 0]}, {"embedding": [0, 1]}]})]
    assert embed(resolve("openai:m"), ["a", "b"]).tolist() == [[1, 0], [0, 1]]


def test_passing_failures_are_retried(server):
    server.script = [(429, {}), (503, {})]
    assert embed(resolve("openai:m"), ["a"]).shape == (1, 2)


@pytest.mark.parametrize(("query", "attempts"), [(False, 3), (True, 2)])
def test_retries_end(server, query, attempts):
    server.script = [(503, {})] * 5
    with pytest.raises(EmbeddingError, match="503"):
        embed(resolve("openai:m"), ["a"], query=query)
    assert len(server.requests) == attempts


@pytest.mark.parametrize("indexes", [[], [0], [1, 1], [0, 2], [0, 1, 2]])
def test_missing_or_repeated_answers_are_refused(server, indexes):
    server.script = [(200, {"data": [{"index": i, "embedding": [1, 0]} for i in indexes]})]
    with pytest.raises(EmbeddingError):
        embed(resolve("openai:m"), ["a", "b"])


def test_a_change_of_dimension_is_refused(server):
    embedder = resolve("openai:m")
    embed(embedder, ["a"])
    server.script = [(200, {"data": [{"index": 0, "embedding": [1, 2, 3]}]})]
    with pytest.raises(EmbeddingError, match="shape"):
        embed(embedder, ["a"])


def test_the_key_is_sent_but_never_shown(server, monkeypatch):
    key = "madeup123456"
    monkeypatch.setenv("OPENAI_API_KEY", key + "\n")
    server.script = [(401, {"error": {"message": f"Incorrect API key: {key}."}})]
    with pytest.raises(EmbeddingError, match="401") as caught:
        embed(resolve("openai:m"), ["a"])
    assert server.requests[0]["auth"] == f"Bearer {key}"
    assert key not in "".join(traceback.format_exception(caught.value))


def test_no_key_and_no_server_says_what_to_set(server, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.setattr("openai.OpenAI", None)  # Should the check break, nothing goes out.
    with pytest.raises(EmbeddingError, match="set OPENAI_API_KEY"):
        embed(resolve("openai:m"), ["a"])


def refusing(when, status, message):
    return lambda texts: (status, {"error": {"message": message}}) if when(texts) else None


def sizes(server):
    return [len(request["input"]) for request in server.requests]


@pytest.mark.parametrize(
    ("most", "status"), [(32, 413), (32, 422), (100, 400), (10, 400), (1, 400)]
)
def test_a_servers_batch_size_is_learned_once(server, most, status):
    server.refusal = refusing(lambda texts: len(texts) > most, status, "batch size is invalid")
    embedder, lengths = resolve("openai:m"), range(1, 151)
    rows = embed(embedder, ["x" * n for n in lengths])
    np.testing.assert_allclose(rows, unit_rows([[n, 1] for n in lengths]), atol=1e-7)
    assert len(server.requests) <= 150 // most + 12
    server.requests.clear()
    embed(embedder, ["x"] * (2 * most))
    assert sizes(server) == [most, most]


@pytest.mark.parametrize("query", [False, True])
@pytest.mark.parametrize(
    ("status", "message"),
    [
        (413, "`inputs` must have less than 512 tokens"),
        (400, "This model's maximum context length is 512 tokens"),
        (500, "input is too large to process"),
    ],
)
def test_a_text_too_long_for_the_model_gets_a_vector_from_all_of_it(server, query, status, message):
    server.refusal = refusing(lambda texts: max(map(len, texts)) > 1000, status, message)
    embedder, long = resolve("openai:m"), " ".join(f"word{n}" for n in range(400))
    rows = embed(embedder, ["ab", long, "abc"], query=query)
    np.testing.assert_allclose(rows[::2], unit_rows([[2, 1], [3, 1]]), atol=1e-7)
    assert rows[1, 0] > 0.99
    taken = [r["input"] for r in server.requests if not server.refusal(r["input"])]
    assert {word for texts in taken for text in texts for word in text.split()} >= {*long.split()}
    server.requests.clear()
    embed(embedder, ["x"] * 128)
    assert sizes(server) == [128]


def test_a_refused_text_fails_alone_and_leaves_the_batch_size(server):
    server.refusal = refusing(lambda texts: "bad" * 20 in texts, 400, "not allowed")
    embedder = resolve("openai:m")
    with pytest.raises(EmbeddingError, match="not allowed"):
        embed(embedder, ["bad" * 20, *["x"] * 127])
    assert len(server.requests) <= 10
    server.requests.clear()
    embed(embedder, ["x"] * 128)
    assert sizes(server) == [128]


def test_a_server_that_refuses_everything_is_asked_twice(server):
    server.refusal = refusing(lambda texts: True, 400, "invalid token")
    with pytest.raises(EmbeddingError, match="invalid token"):
        embed(resolve("openai:m"), ["x" * 500] * 128)
    assert sizes(server) == [128, 1]


@pytest.mark.filterwarnings("error::amvl.EmbeddingWarning")
def test_a_long_memory_and_a_long_query_get_vectors_from_a_small_server(server, tmp_path):
    def too_much(texts):
        return len(texts) > 10 or max(map(len, texts)) > 400

    server.refusal = refusing(too_much, 413, "too large")
    with amvl.open(tmp_path / "store.db", embedder="openai:m") as store:
        scope = store.scope("a")
        scope.add("The road was long and dusty. " * 300)
        assert scope.stats().pending_vectors == 0
        assert not scope.recall("Was the road dusty? " * 150).work.keyword_only
