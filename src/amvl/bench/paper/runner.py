"""Replays a workload against a client, closed loop, and records what each request did."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from amvl.bench.paper.client import Answer, Client, local
from amvl.bench.paper.workload import ASK_CAP, RECALL_K, Request, Workload
from amvl.bench.timing import freeze_heap
from amvl.lifecycle.policy import Policy
from amvl.records import Stats

_CENSUSES = 90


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
        return client.recall(text, vector, RECALL_K)
    return client.context(text, vector, ASK_CAP)


def replay(client: Client, workload: Workload, clients: int = 1) -> Trace:
    corpus, trace = workload.corpus, Trace()
    ids: dict[int, str] = {}

    def send(request: Request) -> Sample:
        subject = request.subject
        client.advance(request.now)
        started = time.perf_counter()
        if request.kind == "write":
            ids[subject] = client.add(corpus.items[subject], workload.item_vectors[subject])
            return Sample(request, (time.perf_counter() - started) * 1000)
        answer = read(client, workload, request)
        return Sample(
            request,
            (time.perf_counter() - started) * 1000,
            answer.candidates,
            answer.vectors,
            answer.tokens,
            len(answer.ids),
            sum(answer.values),
            frozenset(at for at in corpus.questions[subject].evidence if ids[at] in answer.ids),
        )

    stride = max(1, len(workload.rounds) // _CENSUSES)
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
    if http:
        from amvl.bench.paper.http_client import served

        with served(workload, policy) as remote:
            return replay(remote, workload, clients)
    with local(workload, policy) as client:
        return replay(client, workload, clients)
