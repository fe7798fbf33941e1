"""The `embed` and `dims` of an index config, as an amvl embedder."""

import inspect
from collections.abc import Sequence
from itertools import islice

import numpy as np
from langgraph.store.base import IndexConfig, ensure_embeddings

import amvl
from amvl._util.arrays import Floats
from amvl.embedding import embed
from amvl.integrations.langgraph import items, namespaces
from amvl.text.passages import spans

_UNNAMED = "unnamed"
_SAME_MODEL = 0.9
"""The least cosine of a text with its stored vector. It allows for rounding and a model's noise."""
_SAMPLES = 8


class LangChainEmbedder:
    def __init__(self, index: IndexConfig) -> None:
        given = index["embed"]
        if "dims" not in index:
            raise amvl.InvalidInput("an index with 'embed' needs 'dims' too")
        if inspect.iscoroutinefunction(given):
            raise amvl.InvalidInput("amvl embeds in threads, so 'embed' cannot be async only")
        self._embeddings = ensure_embeddings(given)
        # The store refuses other names, so this catches a change of model where it can be seen.
        models = (getattr(self._embeddings, name, None) for name in ("model", "model_name"))
        self.name = "langchain:" + next((m for m in models if isinstance(m, str)), _UNNAMED)
        self.dim = index["dims"]

    def embed(self, texts: Sequence[str]) -> Floats:
        return np.array(self._embeddings.embed_documents(list(texts)), np.float32)

    def embed_queries(self, texts: Sequence[str]) -> Floats:
        return np.array([self._embeddings.embed_query(text) for text in texts], np.float32)

    def check_against(self, store: amvl.Store) -> None:
        """A function has no name to compare, so see whether it still gives a stored vector."""
        if self.name != f"langchain:{_UNNAMED}":
            return
        scopes = map(store.scope, namespaces.under(store, ()))
        embedded = (scope for scope in scopes if not scope.stats().pending_vectors)
        stored = ((scope, memory) for scope in embedded for memory in islice(scope.list(), 2))
        for scope, memory in islice(stored, _SAMPLES):
            try:
                similarity = self._similarity(scope, memory)
            except amvl.EmbeddingError:  # An outage must not keep the store closed.
                return
            if similarity is None:
                continue
            if similarity < _SAME_MODEL:
                raise amvl.EmbedderMismatch(
                    "'embed' does not give the vectors that this store holds; "
                    "pass the function that made them, or put the items in a new store"
                )
            return

    def _similarity(self, scope: amvl.Scope, memory: amvl.Memory) -> float | None:
        """Of an item's first passage with its stored vector. None if the two cannot be compared."""
        start, end = next(iter(spans(memory.text)))
        [vector] = embed(self, [passage := memory.text[start:end]])
        if memory.key is None or not vector.any():
            return None
        hits = scope.recall(passage, vector=vector, where={items.KEY: memory.key}, learn=False)
        return next((hit.similarity for hit in hits if hit.passage == passage), None)
