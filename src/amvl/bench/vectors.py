"""Embeddings of benchmark texts, kept in the user's cache folder so that runs can be repeated."""

from collections.abc import Sequence
from hashlib import blake2b

import numpy as np
import platformdirs

from amvl import embedding
from amvl._util.arrays import Floats
from amvl.bench.datasets import Corpus, Item

_AT_ONCE = 4096
_UNCACHED = ("fast",)  # Quicker to make than to read.


def embed(embedder: str, texts: Sequence[str], *, query: bool = False) -> Floats:
    model = embedding.resolve(embedder)
    folder = platformdirs.user_cache_path("amvl", False) / "bench"
    parts = []
    for start in range(0, len(texts), _AT_ONCE):
        part = texts[start : start + _AT_ONCE]
        key = blake2b("\0".join([embedder, str(query), *part]).encode(), digest_size=16)
        path = folder / f"{key.hexdigest()}.npy"
        if path.exists():
            parts.append(np.load(path))
            continue
        parts.append(embedding.embed(model, part, query=query))
        if embedder not in _UNCACHED:
            folder.mkdir(parents=True, exist_ok=True)
            np.save(partial := path.with_suffix(".partial.npy"), parts[-1])
            partial.replace(path)
    return np.concatenate(parts)


def item_vectors(embedder: str, corpus: Corpus) -> Floats:
    """Turns and other items are embedded apart, so that the cache serves any mix of the two."""
    is_turn = np.array(["conversation" in item for item in corpus.items])
    texts = np.array(corpus.texts, object)
    vectors = np.empty((len(texts), embedding.resolve(embedder).dim), np.float32)
    for kind in (is_turn, ~is_turn):
        if kind.any():
            vectors[kind] = embed(embedder, texts[kind].tolist())
    return vectors


def with_vectors(embedder: str, corpus: Corpus) -> list[Item]:
    vectors = item_vectors(embedder, corpus)
    return [{**item, "vector": vector} for item, vector in zip(corpus.items, vectors, strict=True)]


def question_vectors(embedder: str, corpus: Corpus) -> Floats:
    return embed(embedder, [question.text for question in corpus.questions], query=True)
