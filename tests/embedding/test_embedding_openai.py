"""`openai:MODEL`, with the real client and a scripted server."""

import base64
import json
import threading
import traceback
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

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
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


@pytest.fixture
def server(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.script = [], []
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
