"""`openai:MODEL`: OpenAI, or any server that speaks its embeddings protocol.

Servers differ in how many texts they take at once and how long each may be, and the protocol has
no way to ask. So a refusal is answered by asking for less. The number of texts is learned from
trials with a short text, so that nobody's own text can lower it for everyone.
"""

import os
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from amvl.embedding._once import once_per_process
from amvl.embedding._provider import Provider
from amvl.embedding._vectors import unit_rows
from amvl.errors import EmbeddingError

if TYPE_CHECKING:
    from openai import OpenAI

_BATCH = 128
_TRIAL = "a"
_SHORTEST_SPLIT = 32
_TOO_LONG = r"(?i)token|length|too (?:long|large|big)|context"


class _Refusal(EmbeddingError):
    """The server might take a smaller request."""

    def __init__(self, message: str, *, too_long: bool) -> None:
        super().__init__(message)
        self.too_long = too_long


class OpenAIEmbedder(Provider):
    def __init__(self, spec: str) -> None:
        super().__init__(spec)
        self._batch = _BATCH
        self._most_taken = 0

    def _encode(self, texts: Sequence[str], *, query: bool) -> NDArray[np.float32]:
        key = os.environ.get("OPENAI_API_KEY", "").strip()
        return self._in_batches(_client(os.environ.get("OPENAI_BASE_URL", ""), key, query), texts)

    def _in_batches(self, client: "OpenAI", texts: Sequence[str]) -> NDArray[np.float32]:
        rows, done = [], 0
        while batch := texts[done : done + self._batch]:
            rows.append(self._fitted(client, batch))
            done += len(batch)
        return np.concatenate(rows)

    def _fitted(self, client: "OpenAI", texts: Sequence[str]) -> NDArray[np.float32]:
        try:
            return self._request(client, texts)
        except _Refusal as refusal:
            if not (taken := self._count_taken(client, len(texts))):
                raise
            if len(texts) == 1 and not (refusal.too_long and len(texts[0]) >= _SHORTEST_SPLIT):
                raise
        if taken < len(texts):
            self._batch = taken
            return self._in_batches(client, texts)
        if half := len(texts) // 2:
            return np.concatenate([self._fitted(client, p) for p in (texts[:half], texts[half:])])
        # A mean of its halves, where cutting it short could lose the question at its end.
        halves = unit_rows(self._in_batches(client, _halves(texts[0])))
        return np.asarray(halves.mean(axis=0, keepdims=True), np.float32)

    def _count_taken(self, client: "OpenAI", wanted: int) -> int:
        """How many short texts the server takes at once, up to `wanted`."""
        taken, refused = min(self._most_taken, wanted), wanted + 1
        count = wanted if taken else 1
        while refused - taken > 1:
            try:
                self._request(client, [_TRIAL] * count)
                taken = count
            except _Refusal:
                refused = count
            count = wanted if refused > wanted else (taken + refused) // 2
        return taken

    def _request(self, client: "OpenAI", texts: Sequence[str]) -> NDArray[np.float32]:
        from openai import APIStatusError

        inputs = [text or " " for text in texts]  # One empty string would fail the whole batch.
        try:
            answer = client.embeddings.create(model=self.model, input=inputs)
        except APIStatusError as error:
            too_long = error.status_code == 413 or bool(re.search(_TOO_LONG, error.message))
            # llama.cpp answers 500 to a text that is too long.
            if error.status_code in (400, 413, 422) or (error.status_code == 500 and too_long):
                raise _Refusal(error.message, too_long=too_long) from error
            raise
        self._most_taken = max(self._most_taken, len(texts))
        # Some servers leave out an index of 0, or all of them.
        items = sorted(answer.data, key=lambda item: item.index or 0)
        indexes = [item.index or 0 for item in items]
        if indexes not in (list(range(len(texts))), [0] * len(texts)):
            raise EmbeddingError(f"the server did not answer each of {len(texts)} texts once")
        return np.array([item.embedding for item in items], np.float32)


def _halves(text: str) -> list[str]:
    middle = len(text) // 2
    cut = max(text.rfind(" ", middle // 2, middle), 0) or middle
    return [text[:cut], text[cut:]]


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
