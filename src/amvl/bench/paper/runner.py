"""Replays a workload against a client, closed loop, and records what each request did."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from amvl.bench.paper.client import Answer, Client, local, served
from amvl.bench.paper.workload import ASK_CAP, RECALL_K, Request, Workload
from amvl.bench.timing import freeze_heap, timed
from amvl.lifecycle.policy import Policy
from amvl.records import Stats

_TIER_COUNTS = 90
_AMPLE_TOKENS = 1_000_000  # The paper caps a prompt by memories alone.


@dataclass(frozen=True, slots=True)
class Sample:
    request: Request
    ms: float
    candidates: int = 0
    vectors: int = 0
    tokens: int = 0
    returned: int = 0
    total_value: float = 0.0
    found: frozenset[int] = frozenset()
    """The evidence that came back."""


@dataclass
class Trace:
    samples: list[Sample] = field(default_factory=list)
    """In the workload's order."""
    tiers: list[tuple[float, Stats]] = field(default_factory=list)
    request_seconds: float = 0.0
    maintenance_seconds: float = 0.0


def read(client: Client, workload: Workload, request: Request) -> Answer:
    text = workload.corpus.questions[request.subject].text
    vector = workload.question_vectors[request.subject]
    if request.kind == "recall":
        return client.search("recall", vector, query=text, k=RECALL_K)
    return client.search(
        "context", vector, query=text, max_tokens=_AMPLE_TOKENS, max_memories=ASK_CAP
    )


def replay(client: Client, workload: Workload, clients: int = 1) -> Trace:
    corpus, trace, ticking = workload.corpus, Trace(), threading.Lock()
    ids: dict[int, str] = {}

    def send(request: Request) -> Sample:
        at = request.subject
        with ticking:  # With several clients, requests start out of order.
            client.now.value = max(client.now.value, request.now)
        if request.kind == "write":
            ids[at], ms = timed(lambda: client.add(workload.item_vectors[at], **corpus.items[at]))
            return Sample(request, ms)
        (returned, value, tokens, rows, vectors), ms = timed(
            lambda: read(client, workload, request)
        )
        found = frozenset(item for item in corpus.questions[at].evidence if ids[item] in returned)
        return Sample(request, ms, rows, vectors, tokens, len(returned), value, found)

    stride = max(1, len(workload.rounds) // _TIER_COUNTS)
    with ThreadPoolExecutor(clients) as threads:
        for number, round in enumerate(workload.rounds, 1):
            started = time.perf_counter()
            trace.samples += threads.map(send, round) if clients > 1 else map(send, round)
            sent = time.perf_counter()
            client.maintain()
            trace.request_seconds += sent - started
            trace.maintenance_seconds += time.perf_counter() - sent
            if number % stride == 0 or number == len(workload.rounds):
                trace.tiers.append((round[-1].day, client.stats()))
    return trace


def replay_fresh(workload: Workload, policy: Policy, clients: int, http: bool) -> Trace:
    """On a new store. For a process of its own."""
    freeze_heap()
    with served(workload, policy) if http else local(workload, policy) as client:
        return replay(client, workload, clients)
