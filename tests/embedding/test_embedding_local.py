"""The real `default` and `fast` models. The first run downloads `default`."""

import os
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from huggingface_hub import constants

from amvl.embedding import _hub, embed, resolve
from amvl.embedding._minilm import REPO, REVISION

FACTS = ["I have a golden retriever puppy.", "I play the violin.", "My car is a red Toyota."]
QUESTIONS = ["Do I own a dog?", "Which musical instrument?", "What vehicle do I drive?"]
PRELUDE = "from amvl.embedding import embed, resolve\n"


@pytest.fixture(params=["default", "fast"])
def embedder(request):
    embedder = resolve(request.param)
    embed(embedder, ["make sure that it is cached"])
    return embedder


@pytest.fixture
def hub():
    """A stand-in for the hub, which serves the real files and records each request."""
    names = ["tokenizer.json", "onnx/model_quantized.onnx"]
    files = {f"/{REPO}/resolve/{REVISION}/{n}": _hub.fetch(REPO, REVISION, n) for n in names}

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            server.paths.append(self.path)
            self.send_response(200)
            self.send_header("X-Repo-Commit", REVISION)
            self.send_header("ETag", files[self.path].stem)
            self.send_header("Content-Length", str(files[self.path].stat().st_size))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(files[self.path].read_bytes())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.paths, server.files = [], files
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def run(script, **variables):
    """Run in a new process, which inherits no choice about telemetry or being offline."""
    env = {k: v for k, v in os.environ.items() if not k.startswith(("HF_", "ORT_", "XDG_"))}
    env |= {"HF_HUB_CACHE": constants.HF_HUB_CACHE, "NO_PROXY": "127.0.0.1"}
    env |= {name: str(value) for name, value in variables.items()}
    command = [sys.executable, "-c", PRELUDE + script]
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)


def test_paraphrases_are_nearest_and_pass_the_context_floor(embedder):
    cosines = embed(embedder, QUESTIONS, query=True) @ embed(embedder, FACTS).T
    assert cosines.argmax(axis=1).tolist() == [0, 1, 2]
    assert cosines.diagonal().min() > embedder.floors.context


def test_an_unrelated_question_is_below_both_floors(embedder):
    cosines = embed(embedder, FACTS) @ embed(embedder, ["Explain photosynthesis."])[0]
    assert cosines.max() < embedder.floors.context < embedder.floors.reward


def test_vectors_stay_comparable_with_those_already_stored(embedder):
    stored = {
        "default": [-0.0352, -0.0059, 0.1105, 0.032, -0.0656],
        "fast": [-0.0021, 0.1946, -0.0725, 0.066, 0.0654],
    }
    vector = embed(embedder, FACTS[:1])[0]
    # Int8 kernels round differently from one CPU to another.
    tolerance = 0.02 if embedder.name == "default" else 1e-3
    np.testing.assert_allclose(vector[:5], stored[embedder.name], atol=tolerance)


def test_a_vector_does_not_depend_on_its_batch_or_thread(embedder):
    texts = [*FACTS, "", " ", "\0", "[SEP] <s>", "花生过敏 🥜", "long " * 20_000]
    with ThreadPoolExecutor(4) as pool:
        alone = list(pool.map(lambda text: embed(embedder, [text])[0], texts))
    np.testing.assert_allclose(embed(embedder, texts), alone, atol=1e-6)


def test_fast_keeps_order_across_batches():
    fast = resolve("fast")
    expected = np.tile(embed(fast, FACTS), (700, 1))
    np.testing.assert_allclose(embed(fast, FACTS * 700), expected, atol=1e-6)


def test_default_reads_256_tokens():
    texts = ["word " * n + end for n in (253, 254) for end in ("cat", "dog")]
    rows = embed(resolve("default"), texts)
    assert not np.array_equal(rows[0], rows[1])
    assert np.array_equal(rows[2], rows[3])


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_forked_in_mid_call_gets_the_same_vectors(embedder):
    result = run(f"""
import os, signal, threading
embedder = resolve({embedder.name!r})
before = embed(embedder, ["a", "b"])
threading.Thread(target=embed, args=(embedder, ["busy"] * 300)).start()
if os.fork() == 0:
    signal.alarm(60)
    os._exit(0 if (embed(embedder, ["a", "b"]) == before).all() else 1)
print(os.wait()[1])
""")
    assert result.stdout == "0\n", result.stderr


def test_default_works_in_an_exit_handler():
    result = run("""
import atexit
embed(resolve("default"), ["a"])
atexit.register(lambda: print(embed(resolve("default"), ["a", "b"]).shape))
""")
    assert result.stdout == "(2, 384)\n", result.stderr


def test_default_downloads_once_and_leaves_no_other_trace(hub, tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    endpoint = f"http://127.0.0.1:{hub.server_port}"
    env = {"HOME": home, "HF_HUB_CACHE": tmp_path / "models", "HF_ENDPOINT": endpoint}

    first = run("embed(resolve('default'), ['a'])", **env)
    assert (first.returncode, first.stdout) == (0, ""), first.stderr
    assert "downloading" in first.stderr
    assert set(hub.paths) == set(hub.files)

    hub.paths.clear()
    second = run("embed(resolve('default'), ['a'])", **env)
    assert (second.returncode, second.stdout, second.stderr) == (0, "", "")
    assert hub.paths == []
    assert list(home.iterdir()) == []  # ONNX Runtime's telemetry would keep its identifier here.


def test_no_network_and_no_cache_is_explained_without_retries(tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        result = run(
            "embed(resolve('default'), ['a'])", HF_HUB_CACHE=tmp_path, HF_ENDPOINT=endpoint
        )
    assert "EmbeddingError: Embedder 'default' failed" in result.stderr
    assert "not cached" in result.stderr
    assert "Retrying" not in result.stderr


def test_fast_does_not_import_wordllama():
    result = run("import sys; embed(resolve('fast'), ['a']); print('wordllama' in sys.modules)")
    assert result.stdout == "False\n", result.stderr
