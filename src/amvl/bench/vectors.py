"""Embeddings of benchmark texts, kept in the user's cache folder so that runs can be repeated."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from hashlib import blake2b
from typing import Any

import numpy as np
import platformdirs

from amvl import embedding
from amvl._util.arrays import Floats
from amvl.bench.datasets import Corpus, Item

_AT_ONCE = 4096  # An interrupted run loses no more than this.
_UNCACHED = ("fast",)  # Quicker to make than to read.
_SET_UP = """
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB NOT NULL);
"""


class Cached:
    """An embedder for `amvl.open` that embeds each text only once, and is otherwise the same."""

    def __init__(self, embedder: str | embedding.Embedder) -> None:
        self._model = embedding.resolve(embedder)
        if hasattr(self._model, "embed_queries"):
            self.embed_queries = partial(self.embed, query=True)

    def __getattr__(self, name: str) -> Any:
        # Not `self._model`, which would come back here for ever during unpickling.
        return getattr(object.__getattribute__(self, "_model"), name)

    def embed(self, texts: Sequence[str], *, query: bool = False) -> Floats:
        make = embedding.embed if self.name in _UNCACHED else _through_cache
        query = query and hasattr(self._model, "embed_queries")
        rows = np.empty((len(texts), self.dim), np.float32)
        for at in range(0, len(texts), _AT_ONCE):
            rows[at : at + _AT_ONCE] = make(self._model, texts[at : at + _AT_ONCE], query=query)
        return rows


def _through_cache(model: embedding.Embedder, texts: Sequence[str], *, query: bool) -> Floats:
    space = f"{model.name}\0query" if query else model.name
    keys = [blake2b(f"{space}\0{text}".encode(), digest_size=16).digest() for text in texts]
    folder = platformdirs.user_cache_path("amvl", False) / "bench"
    folder.mkdir(parents=True, exist_ok=True)
    # A connection for each call, since a store embeds from several threads.
    with closing(sqlite3.connect(folder / "vectors.db", timeout=60)) as cache, cache:
        cache.executescript(_SET_UP)
        marks = ",".join("?" * len(keys))
        known = dict(cache.execute(f"SELECT key, vector FROM vectors WHERE key IN ({marks})", keys))
        missing = {key: text for key, text in zip(keys, texts, strict=True) if key not in known}
        rows = embedding.embed(model, list(missing.values()), query=query)
        made = dict(zip(missing, map(np.ndarray.tobytes, rows), strict=True))
        cache.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", made.items())
    known |= made
    return np.frombuffer(b"".join(known[key] for key in keys), np.float32).reshape(len(keys), -1)


def embed(embedder: str, texts: Sequence[str], *, query: bool = False) -> Floats:
    return Cached(embedder).embed(texts, query=query)


def with_vectors(embedder: str, corpus: Corpus) -> list[Item]:
    vectors = embed(embedder, corpus.texts)
    return [{**item, "vector": vector} for item, vector in zip(corpus.items, vectors, strict=True)]


def question_vectors(embedder: str, corpus: Corpus) -> Floats:
    return embed(embedder, [question.text for question in corpus.questions], query=True)
