"""The paper's client, through the gateway."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import get_context
from typing import Any

from pydantic_core import to_json

from amvl._util.arrays import Floats
from amvl.bench import remote, scratch
from amvl.bench.datasets import Item
from amvl.bench.paper.client import AMPLE_TOKENS, Answer
from amvl.bench.paper.workload import Workload
from amvl.lifecycle.policy import Policy
from amvl.records import Stats


class HttpClient:
    def __init__(self, server: remote.Remote, now: Any) -> None:
        self._server, self._now = server, now
        self._ticking = threading.Lock()

    def _post(self, path: str, vector: Floats, **body: object) -> Any:
        return self._server.call(path, to_json(body | {"vector": vector.tolist()}))

    def advance(self, now: float) -> None:
        with self._ticking:
            self._now.value = max(self._now.value, now)

    def add(self, item: Item, vector: Floats) -> str:
        return str(self._post("/v1/memories", vector, **item)["id"])

    def recall(self, text: str, vector: Floats, k: int) -> Answer:
        return _answer(self._post("/v1/recall", vector, query=text, k=k))

    def context(self, text: str, vector: Floats, most: int) -> Answer:
        return _answer(
            self._post(
                "/v1/context", vector, query=text, max_tokens=AMPLE_TOKENS, max_memories=most
            )
        )

    def maintain(self) -> None:
        self._server.call("/v1/maintain", b"")

    def stats(self) -> Stats:
        return Stats(**self._server.call("/v1/stats"))


def _answer(reply: dict[str, Any]) -> Answer:
    found, work = [hit["memory"] for hit in reply["hits"]], reply["work"]
    tokens = reply.get("tokens", sum(memory["tokens"] for memory in found))
    ids, values = [memory["id"] for memory in found], [memory["value"] for memory in found]
    return Answer(ids, values, tokens, work["rows"], work["vectors"])


@contextmanager
def served(workload: Workload, policy: Policy) -> Iterator[HttpClient]:
    """A client of a fresh store, which is deleted afterwards."""
    now = get_context("spawn").RawValue("d", workload.rounds[0][0].now)
    with (
        scratch.store() as path,
        remote.serving(path, now=now, embedder=workload.embedder, policy=policy) as server,
    ):
        yield HttpClient(server, now)
