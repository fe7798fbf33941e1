"""What one caller's worst load costs another: failures, the longest wait, and the server's growth.

Each load gets a new store and a server process of its own, on loopback. The other caller adds,
searches, lists and chats, in turn, for as long as the load lasts.
"""

import json
import socket
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import amvl
from amvl import limits
from amvl.bench import scratch, timing
from amvl.bench.http.remote import Remote, serving
from amvl.bench.results import Figures, Say
from amvl.bench.tables import Table

BATCH, CHAT = "/v1/memories/batch", "/v1/chat/completions"
EMBEDDER = "default"
_MOST_ROUNDS = 200
_PAUSE_SECONDS = 0.02
_COLUMNS = {
    "Other's requests": "{requests}",
    "Failed": "{failures}",
    "Longest wait, s": "{longest_wait_seconds:.2f}",
    "Of": "{slowest}",
    "Growth, MB": "{growth_mb:.0f}",
    "Load got": "{got}",
}


def _json(**fields: Any) -> bytes:
    return json.dumps(fields, separators=(",", ":")).encode()


def _busy(**fields: Any) -> bytes:
    return _json(scope="busy", **fields)


def _chat(scope: str, model: str, text: str) -> bytes:
    return _json(scope=scope, model=model, messages=[{"role": "user", "content": text}])


@dataclass
class Busy:
    """The caller that makes the load."""

    remote: Remote
    seconds: float
    statuses: list[str] = field(default_factory=list)
    begun: threading.Event = field(default_factory=threading.Event)
    """Making a body holds up this process, so nothing is timed until that is done."""

    def repeat(self, path: str, *bodies: bytes, rounds: int = _MOST_ROUNDS) -> None:
        """A client for each body sends it again and again, until the time is up."""

        def client(body: bytes) -> None:
            for _ in range(rounds):
                self.statuses.append(self.remote.status(path, body))
                if time.monotonic() > deadline:
                    break

        self.begun.set()
        deadline = time.monotonic() + self.seconds
        with ThreadPoolExecutor(len(bodies)) as clients:
            list(clients.map(client, bodies))

    def linger(self, clients: int, route: str, body: bytes = b"", withheld: int = 0) -> None:
        """Each client sends all but `withheld` bytes of a request, reads nothing, and leaves."""
        head = (
            f"{route} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {self.remote.key}\r\n"
            f"Content-Length: {len(body) + withheld}\r\n\r\n"
        )
        request = head.encode() + body
        self.begun.set()
        with ExitStack() as connections:
            for _ in range(clients):
                connection = socket.create_connection(("127.0.0.1", self.remote.port), 5)
                with suppress(OSError):  # It was refused part of the way.
                    connections.enter_context(connection).sendall(request)
            time.sleep(self.seconds)
        time.sleep(1)  # What they leave behind counts too.


def _long_adds(busy: Busy) -> None:
    texts = (
        " ".join(f"Entry {n} of log {log} is in order." for n in range(2000)) for log in range(8)
    )
    busy.repeat("/v1/memories", *(_busy(text=text[:60_000]) for text in texts), rounds=1)


def _one_scope(busy: Busy) -> None:
    notes = [[{"text": f"note {n} of {c}", "conversation": c} for n in range(50)] for c in range(8)]
    busy.repeat(BATCH, *(_busy(items=items, embed_later=True) for items in notes))


def _versions(busy: Busy) -> None:
    items = [
        {"text": f"version {n}", "key": "k", "at": f"{2020 - n // 10}-01-{20 - n % 10}T00:00:00Z"}
        for n in range(10_000)
    ]
    busy.repeat(BATCH, _busy(items=items, embed_later=True), rounds=1)


def _fields(busy: Busy) -> None:
    metadata = {f"f{n}": n for n in range(limits.METADATA_FIELDS)}
    items = [{"text": f"row {n}", "metadata": metadata} for n in range(2000)]
    busy.repeat(BATCH, _busy(items=items, embed_later=True), rounds=1)


def _vectors(busy: Busy) -> None:
    vectors = [[round((n * m % 997 - 498) / 9973, 6) for m in range(384)] for n in range(1, 101)]
    items = [{"text": f"row {n}", "vector": vectors[n % 100]} for n in range(8000)]
    busy.repeat(BATCH, _busy(items=items), rounds=1)


def _unknown(count: int) -> dict[str, Any]:
    return {f"x{n}": 0 for n in range(count)}


def _mcp(busy: Busy) -> None:
    call = {"name": "recall", "arguments": _unknown(90_000)}
    body = _json(jsonrpc="2.0", id=1, method="tools/call", params=call)
    busy.repeat("/mcp?scope=busy", *[body] * 4)


def _wrong(path: str, **fields: Any) -> Callable[[Busy], None]:
    """Each field is given as a function, so that only the loads that run are built."""
    return lambda busy: busy.repeat(path, *[_busy(**{n: f() for n, f in fields.items()})] * 4)


LOADS: dict[str, Callable[[Busy], None]] = {
    "wrong-items": _wrong(BATCH, items=lambda: [{"txet": 1}] * 100_000),
    "zeros": _wrong(BATCH, items=lambda: [0] * 400_000),
    "zeros-8mb": _wrong(BATCH, items=lambda: [0] * 3_999_000),
    "read-only": _wrong(BATCH, items=lambda: [0] * 400_000),
    "string-vector": _wrong("/v1/recall", query=lambda: "tea", vector=lambda: ["a"] * 2_000_000),
    "unknown-fields": lambda busy: busy.repeat("/v1/recall", *[_busy(**_unknown(500_000))] * 4),
    "mcp-fields": _mcp,
    "long-adds": _long_adds,
    "one-scope": _one_scope,
    "versions": _versions,
    "many-fields": _fields,
    "vectors": _vectors,
    "hanging-upstream": lambda busy: busy.linger(540, f"POST {CHAT}", _chat("busy", "hang", "Hi")),
    "unread-pages": lambda busy: busy.linger(20, "GET /v1/memories?scope=busy"),
    "unread-hits": lambda busy: busy.linger(20, "POST /v1/recall", _busy(query="note", k=100)),
    "stalled-uploads": lambda busy: busy.linger(
        8, f"POST {BATCH}", b" " * (limits.BODY_BYTES - 1), withheld=1
    ),
}


class _Upstream(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        with suppress(OSError, ValueError):
            if json.loads(self.rfile.read(int(self.headers["content-length"])))["model"] == "hang":
                self.rfile.read(1)  # Until the server hangs up.
                return
            reply = _json(choices=[{"message": {"role": "assistant", "content": "Noted."}}])
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: application/json\r\n\r\n" + reply)


@contextmanager
def _upstream() -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), _Upstream) as server:
        server.socket.listen(1024)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def _ordinary(remote: Remote, turn: int) -> Iterator[tuple[float, str, str]]:
    """How long each request took, its name and its status."""
    for name, path, body in (
        ("add", "/v1/memories", _json(scope="quiet", text=f"Parcel {turn} came on Monday")),
        ("recall", "/v1/recall", _json(scope="quiet", query=f"When did parcel {turn} come?")),
        ("page", "/v1/memories?scope=quiet&limit=10", None),
        ("chat", CHAT, _chat("quiet", "answer", f"Where is parcel {turn}?")),
        ("health", "/health", None),
    ):
        status, ms = timing.timed(partial(remote.status, path, body))
        yield ms / 1000, name, status


def _prepare(target: str, load: str, *, shared_key: bool) -> tuple[str, str]:
    """The secrets of the busy caller and of the other."""
    with amvl.open(target, embedder=EMBEDDER) as store:
        if load.startswith("unread"):
            metadata = {"notes": "x" * (limits.METADATA_CHARS - 100)}
            store.scope("busy").add_many(
                {"text": f"note {n}", "metadata": metadata} for n in range(100)
            )
        _, other = store.keys.create(scopes=["busy", "quiet"])
        _, own = store.keys.create(scopes=["busy"], read_only=load == "read-only")
    return other if shared_key and load != "read-only" else own, other


def _measure(load: str, busy: Busy, other: Remote) -> Figures:
    def watch() -> float:
        peak = before
        while not ended.wait(0.01):
            peak = max(peak, timing.resident_mb(other.pid))
        return peak

    list(_ordinary(other, 0))  # Loads the model.
    ended, started = threading.Event(), time.monotonic()
    before = timing.resident_mb(other.pid)
    requests: list[tuple[float, str, str]] = []
    with ThreadPoolExecutor(2) as threads:
        peak, loading = threads.submit(watch), threads.submit(LOADS[load], busy)
        loading.add_done_callback(lambda _: ended.set())
        loading.add_done_callback(lambda _: busy.begun.set())  # If it fails first.
        busy.begun.wait()
        while not (requests and ended.wait(_PAUSE_SECONDS)):
            requests += _ordinary(other, len(requests) + 1)
    loading.result()
    longest, slowest, _ = max(requests)
    return {
        "requests": len(requests),
        "failures": sum(status != "200" for _, _, status in requests),
        "longest_wait_seconds": longest,
        "slowest": slowest,
        "growth_mb": peak.result() - before,
        "seconds": time.monotonic() - started,
        "load_statuses": dict(Counter(busy.statuses)),
    }


def run(
    loads: Sequence[str], seconds: float, postgres: str | None, say: Say, *, shared_key: bool
) -> Figures:
    report = {}
    for load in loads:
        say(load)
        with scratch.store(postgres) as target, _upstream() as upstream:
            own, other = _prepare(target, load, shared_key=shared_key)
            with serving(target, upstream=upstream) as remote:
                busy = Busy(Remote(remote.port, own, remote.pid), seconds)
                report[load] = _measure(load, busy, replace(remote, key=other))
    return report


def tables(report: Figures) -> list[Table]:
    loads = {n: own | {"got": " ".join(sorted(own["load_statuses"]))} for n, own in report.items()}
    return [Table.of("Load", loads, _COLUMNS).transposed()]
