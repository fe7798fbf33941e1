"""The same few calls on a new store, in this process or through the server."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing import get_context
from typing import Any, NamedTuple

from pydantic_core import to_json

import amvl
from amvl._util.arrays import Floats
from amvl.bench import scratch
from amvl.bench.http import remote
from amvl.bench.paper.workload import Workload


class Answer(NamedTuple):
    ids: list[str]
    total_value: float
    tokens: int
    candidates: int
    vectors: int


@dataclass
class LocalClient:
    store: amvl.Store
    scope: amvl.Scope
    now: Any
    """Its `value` is the store's clock."""
    learn: bool

    def add(self, vector: Floats, **item: Any) -> str:
        return self.scope.add(**item, vector=vector).id

    def search(self, verb: str, vector: Floats, **options: Any) -> Answer:
        reply = getattr(self.scope, verb)(vector=vector, learn=self.learn, **options)
        found, work = [hit.memory for hit in reply.hits], reply.work
        tokens = reply.tokens if verb == "context" else sum(memory.tokens for memory in found)
        ids, value = [memory.id for memory in found], sum(memory.value for memory in found)
        return Answer(ids, value, tokens, work.rows, work.vectors)

    def maintain(self) -> None:
        self.store.maintain()

    def stats(self) -> amvl.Stats:
        return self.scope.stats()


@dataclass
class HttpClient:
    server: remote.Remote
    now: Any

    def add(self, vector: Floats, **item: Any) -> str:
        body = to_json(item | {"vector": vector.tolist()})
        return str(self.server.call("/v1/memories", body)["id"])

    def search(self, verb: str, vector: Floats, **options: Any) -> Answer:
        reply = self.server.call(f"/v1/{verb}", to_json(options | {"vector": vector.tolist()}))
        found, work = [hit["memory"] for hit in reply["hits"]], reply["work"]
        tokens = reply.get("tokens", sum(memory["tokens"] for memory in found))
        ids, value = [memory["id"] for memory in found], sum(memory["value"] for memory in found)
        return Answer(ids, value, tokens, work["rows"], work["vectors"])

    def maintain(self) -> None:
        self.server.call("/v1/maintain", b"")

    def stats(self) -> amvl.Stats:
        return amvl.Stats(**self.server.call("/v1/stats"))


Client = LocalClient | HttpClient


def _shared_clock(workload: Workload) -> Any:
    return get_context("spawn").RawValue("d", workload.rounds[0][0].now)


@contextmanager
def local(workload: Workload, policy: amvl.Policy, *, learn: bool = True) -> Iterator[LocalClient]:
    now, embedder = _shared_clock(workload), workload.embedder
    with scratch.opened(embedder=embedder, policy=policy, clock=lambda: now.value) as store:
        yield LocalClient(store, store.scope("bench"), now, learn)


@contextmanager
def served(workload: Workload, policy: amvl.Policy) -> Iterator[HttpClient]:
    now = _shared_clock(workload)
    with (
        scratch.store() as path,
        remote.serving(path, now=now, embedder=workload.embedder, policy=policy) as server,
    ):
        yield HttpClient(server, now)
