"""The cache of vectors embeds a text once, and stands in for the embedder that it wraps."""

import pickle
import sqlite3
from contextlib import closing
from hashlib import blake2b

import numpy as np
import platformdirs
import pytest

import amvl
from amvl.bench import vectors
from amvl.embedding import Floors


class Lengths:
    name, dim, floors = "lengths", 2, Floors(0.1, 0.2)

    def __init__(self):
        self.seen = []

    def embed(self, texts):
        self.seen += texts
        return np.array([[len(text), 4] for text in texts])


class Asymmetric(Lengths):
    def embed_queries(self, texts):
        return -self.embed(texts)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda *_: tmp_path)
    return tmp_path / "bench" / "vectors.db"


def test_each_text_is_embedded_once_whatever_its_batch(monkeypatch):
    monkeypatch.setattr(vectors, "_AT_ONCE", 2)
    model = Lengths()
    first = vectors.Cached(model).embed(["tea", "tea", "milk"])
    second = vectors.Cached(model).embed(["milk", "sugar", "tea"], query=True)
    assert model.seen == ["tea", "milk", "sugar"]
    assert np.array_equal(second[[2, 2, 0]], first)
    assert first[0] == pytest.approx([0.6, 0.8])


def test_the_file_keeps_queries_apart_if_the_embedder_does(cache):
    cached = vectors.Cached(Asymmetric())
    cached.embed(["tea"])
    cached.embed_queries(["tea"])
    with closing(sqlite3.connect(cache)) as file:
        assert file.execute("PRAGMA journal_mode").fetchall() == [("wal",)]
        assert dict(file.execute("SELECT key, vector FROM vectors")) == {
            blake2b(key, digest_size=16).digest(): np.float32(vector).tobytes()
            for key, vector in [
                (b"lengths\0tea", [0.6, 0.8]),
                (b"lengths\0query\0tea", [-0.6, -0.8]),
            ]
        }


def test_a_store_takes_it_for_the_embedder_itself(tmp_path):
    cached = vectors.Cached(model := Lengths())
    assert (cached.name, cached.dim, cached.floors) == ("lengths", 2, model.floors)
    assert not hasattr(cached, "embed_queries")
    assert pickle.loads(pickle.dumps(cached)).name == "lengths"
    for name in ("one.db", "two.db"):
        with amvl.open(tmp_path / name, embedder=cached, background=False) as store:
            memory = store.scope("a").add("I like tea")
            assert [hit.memory.id for hit in store.scope("a").recall("tea")] == [memory.id]
            assert store.embedder == "lengths"
    # The rest are the samples on which each store measures its embedder.
    assert model.seen[:2] == ["I like tea", "tea"] and len({*model.seen}) == len(model.seen)
