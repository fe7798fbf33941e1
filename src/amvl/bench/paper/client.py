"""What the runner needs from a memory service, and that service in this process."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol

import amvl
from amvl._util.arrays import Floats
from amvl.bench import scratch
from amvl.bench.datasets import Item
from amvl.bench.paper.workload import Workload
from amvl.records import Hit, Stats, Work

AMPLE_TOKENS = 1_000_000  # The paper caps a prompt by memories alone.


@dataclass(frozen=True, slots=True)
class Answer:
    ids: list[str]
    values: list[float]
    tokens: int
    candidates: int
    vectors: int


class Client(Protocol):
    """`advance`, `add`, `recall` and `context` may be called from several threads at once."""

    def advance(self, now: float) -> None:
        """Move the service's clock on, never back. Called before every request: keep it cheap."""

    def add(self, item: Item, vector: Floats) -> str: ...

    def recall(self, text: str, vector: Floats, k: int) -> Answer: ...

    def context(self, text: str, vector: Floats, most: int) -> Answer: ...

    def maintain(self) -> None:
        """Finish all background work that is due."""

    def stats(self) -> Stats: ...


class LocalClient:
    def __init__(self, path: str, embedder: str, policy: amvl.Policy, now: float, learn: bool):
        self._now, self._learn = now, learn
        self._ticking = threading.Lock()
        self.store = amvl.open(path, embedder=embedder, policy=policy, clock=lambda: self._now)
        self.scope = self.store.scope("bench")

    def advance(self, now: float) -> None:
        with self._ticking:
            self._now = max(self._now, now)

    def add(self, item: Item, vector: Floats) -> str:
        return self.scope.add(**item, vector=vector).id

    def recall(self, text: str, vector: Floats, k: int) -> Answer:
        found = self.scope.recall(text, k=k, vector=vector, learn=self._learn)
        return _answer(found.hits, sum(hit.memory.tokens for hit in found.hits), found.work)

    def context(self, text: str, vector: Floats, most: int) -> Answer:
        block = self.scope.context(
            text, max_tokens=AMPLE_TOKENS, max_memories=most, vector=vector, learn=self._learn
        )
        return _answer(block.hits, block.tokens, block.work)

    def maintain(self) -> None:
        self.store.maintain()

    def stats(self) -> Stats:
        return self.scope.stats()


def _answer(hits: Sequence[Hit], tokens: int, work: Work) -> Answer:
    ids, values = [hit.memory.id for hit in hits], [hit.memory.value for hit in hits]
    return Answer(ids, values, tokens, work.rows, work.vectors)


@contextmanager
def local(workload: Workload, policy: amvl.Policy, *, learn: bool = True) -> Iterator[LocalClient]:
    """A client of a fresh store, which is deleted afterwards."""
    with scratch.store() as path:
        start = workload.rounds[0][0].now
        client = LocalClient(path, workload.embedder, policy, start, learn)
        with client.store:
            yield client
