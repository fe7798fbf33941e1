"""The `embed` and `dims` of an index config, as an amvl embedder."""

import inspect
from collections.abc import Sequence

import numpy as np
from langgraph.store.base import IndexConfig, ensure_embeddings

import amvl
from amvl._util.arrays import Floats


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
        self.name = "langchain:" + next((m for m in models if isinstance(m, str)), "unnamed")
        self.dim = index["dims"]

    def embed(self, texts: Sequence[str]) -> Floats:
        return np.array(self._embeddings.embed_documents(list(texts)), np.float32)

    def embed_queries(self, texts: Sequence[str]) -> Floats:
        return np.array([self._embeddings.embed_query(text) for text in texts], np.float32)
