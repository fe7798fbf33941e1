"""The three measurements, each against a running server."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import count
from statistics import median
from typing import Any

from pydantic_core import to_json

import amvl
from amvl._util.arrays import Floats
from amvl.bench import timing
from amvl.bench.remote import Remote

CLIENTS = 24
_WRITE_SHARE = 0.1
_ADDS_PER_DELETE = 20
_CONNECTIONS = 320  # More than the server queues, so that the client never holds a request back.
_MEMORY_SAMPLES = 10

Figures = dict[str, Any]


@dataclass(frozen=True)
class Queries:
    texts: list[str]
    vectors: Floats

    def bodies(self, **options: object) -> list[bytes]:
        return [
            to_json({"query": text, "vector": vector.tolist(), **options})
            for text, vector in zip(self.texts, self.vectors, strict=True)
        ]


def overhead(server: Remote, scope: amvl.Scope, queries: Queries) -> Figures:
    """The same searches through the library and through HTTP, in turns, from one client."""
    asked = zip(queries.texts, queries.vectors, strict=True)
    calls: dict[str, list[timing.Call]] = {
        "library": [partial(scope.recall, text, vector=v, learn=False) for text, v in asked],
        "empty": [partial(server.send, "/health")] * len(queries.texts),
        "http": [partial(server.send, "/v1/recall", b) for b in queries.bodies(learn=False)],
    }
    taken = timing.in_turns(calls)
    added = median(taken["http"]) - median(taken["library"])
    report: Figures = {name: timing.percentiles(own) for name, own in taken.items()}
    return report | {"empty_routes_added": added / median(taken["empty"])}


def _timed(server: Remote, path: str, body: bytes, since: float) -> tuple[int, float]:
    try:
        status, _ = server.send(path, body)
    except OSError:
        status = 0
    return status, (time.perf_counter() - since) * 1000


def _summary(results: list[tuple[int, float]], seconds: float) -> Figures:
    accepted = [ms for status, ms in results if status == 200]
    refused = [ms for status, ms in results if status in (429, 503)]
    return {
        "statuses": dict(Counter(str(status) for status, _ in results)),
        "per_second": len(accepted) / seconds,
        "accepted": timing.percentiles(accepted),
        "refused": timing.percentiles(refused) if refused else None,
    }


def closed_load(server: Remote, queries: Queries, seconds: float, *, writes: bool) -> Figures:
    """Searches that learn, back to back from each client.

    With `writes`, a client also adds memories and then deletes them, so the store keeps its size.
    """
    bodies, numbers, end = queries.bodies(), count(), time.perf_counter() + seconds

    def client(seed: int) -> list[tuple[int, float]]:
        draw, results, added = random.Random(seed), [], 0
        own = {"client": seed}
        while (started := time.perf_counter()) < end:
            at = draw.randrange(len(bodies))
            path, body = "/v1/recall", bodies[at]
            if writes and draw.random() < _WRITE_SHARE:
                if added := (added + 1) % (_ADDS_PER_DELETE + 1):
                    text = f"{queries.texts[at]} ({next(numbers)})"
                    path, body = "/v1/memories", to_json({"text": text, "metadata": own})
                else:
                    path, body = "/v1/delete_where", to_json({"where": own})
            results.append(_timed(server, path, body, started))
        return results

    with ThreadPoolExecutor(CLIENTS) as threads:
        running = [threads.submit(client, seed) for seed in range(CLIENTS)]
        memory = []
        for _ in range(_MEMORY_SAMPLES):
            time.sleep(seconds / _MEMORY_SAMPLES)
            memory.append(timing.private_mb(server.pid))
        results = [result for each in running for result in each.result()]
    return _summary(results, seconds) | {"private_mb": memory}


def open_load(server: Remote, queries: Queries, per_second: float, seconds: float) -> Figures:
    """Searches at a fixed rate, each timed from when it was due."""
    bodies, started = queries.bodies(), time.perf_counter()
    with ThreadPoolExecutor(_CONNECTIONS) as threads:
        sent = []
        for index in range(round(per_second * seconds)):
            due = started + index / per_second
            time.sleep(max(0.0, due - time.perf_counter()))
            sent.append(
                threads.submit(_timed, server, "/v1/recall", bodies[index % len(bodies)], due)
            )
        results = [each.result() for each in sent]
    return _summary(results, time.perf_counter() - started) | {"offered": per_second}
