"""`openai:MODEL`: OpenAI, or any server that speaks its embeddings protocol."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from amvl.embedding._once import once_per_process
from amvl.embedding._provider import Provider
from amvl.errors import EmbeddingError

if TYPE_CHECKING:
    from openai import OpenAI

_BATCH = 128


class OpenAIEmbedder(Provider):
    def _encode(self, texts: Sequence[str], *, query: bool) -> NDArray[np.float32]:
        key = os.environ.get("OPENAI_API_KEY", "").strip()
        client = _client(os.environ.get("OPENAI_BASE_URL", ""), key, query)
        starts = range(0, len(texts), _BATCH)
        return np.concatenate([self._request(client, texts[i : i + _BATCH]) for i in starts])

    def _request(self, client: "OpenAI", texts: Sequence[str]) -> NDArray[np.float32]:
        inputs = [text or " " for text in texts]  # One empty string would fail the whole batch.
        answer = client.embeddings.create(model=self.model, input=inputs)
        # Some servers leave out an index of 0, or all of them.
        items = sorted(answer.data, key=lambda item: item.index or 0)
        indexes = [item.index or 0 for item in items]
        if indexes not in (list(range(len(texts))), [0] * len(texts)):
            raise EmbeddingError(f"the server did not answer each of {len(texts)} texts once")
        return np.array([item.embedding for item in items], np.float32)


@once_per_process
def _client(base_url: str, key: str, query: bool) -> "OpenAI":
    if not (key or base_url):
        raise EmbeddingError("set OPENAI_API_KEY, or OPENAI_BASE_URL for a server of your own")
    from openai import OpenAI, Timeout

    return OpenAI(
        base_url=base_url or "https://api.openai.com/v1",
        api_key=key or "unused",  # The client insists on a key; local servers ignore it.
        # Someone is waiting for a query, and it can go on with keywords alone.
        timeout=Timeout(10 if query else 60, connect=5),
        max_retries=1 if query else 2,
    )
