"""Three gateways take mixed load while one is killed and PostgreSQL crashes and comes back."""

import json
import os
import random
import subprocess
import sys
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from itertools import count
from threading import Event

from cluster import PASSWORD, Cluster

import amvl

KEY = "failover-key"
SCOPES = ("alice", "bob")
CLIENTS = 6
OPERATIONS = ("add", "turn", "delete", "recall", "get")


@dataclass
class Call:
    operation: str
    gateway: int
    text: str
    began: float
    ended: float
    status: int | None = None
    """None if no reply came."""
    retry_after: str | None = None
    body: str = ""

    def served(self):
        if self.status != 200 or self.operation not in ("recall", "get"):
            return []
        reply = json.loads(self.body)
        return [h["memory"]["text"] for h in reply["hits"]] if "hits" in reply else [reply["text"]]


class Load:
    """Clients, and a ledger of what they were told. A text names one memory."""

    def __init__(self, addresses):
        self.addresses, self.calls = addresses, []
        self.added = {}
        self._texts, self._numbers, self._stop = [], count(), Event()

    def call(self, operation, gateway, text):
        scope, id = self.added.get(text) or (SCOPES[len(self.calls) % len(SCOPES)], None)
        method, path, body = {
            "add": ("POST", "/v1/memories", {"text": text}),
            # Turns are never merged, so one that was written twice would show.
            "turn": ("POST", "/v1/memories", {"text": text, "conversation": "chat"}),
            "delete": ("DELETE", f"/v1/memories/{id}", None),
            "recall": ("POST", "/v1/recall", {"query": text}),
            "get": ("GET", f"/v1/memories/{id}", None),
        }[operation]
        headers = {
            "Authorization": f"Bearer {KEY}",
            "Content-Type": "application/json",
            "X-Amvl-Scope": scope,
        }
        call = Call(operation, gateway, text, time.monotonic(), 0)
        with closing(HTTPConnection(self.addresses[gateway], timeout=60)) as connection:
            try:
                connection.request(method, path, body and json.dumps(body), headers)
                reply = connection.getresponse()
                call.body, call.status = reply.read().decode(), reply.status
                call.retry_after = reply.getheader("Retry-After")
            except (OSError, HTTPException):
                pass
        call.ended = time.monotonic()
        if operation in ("add", "turn") and call.status == 200:
            self.added[text] = scope, json.loads(call.body)["id"]
            self._texts.append(text)
        self.calls.append(call)
        return call

    def _client(self, seed):
        choose = random.Random(seed).choice
        while not self._stop.is_set():
            operation = choose(OPERATIONS) if self._texts else "add"
            if operation in ("add", "turn"):
                text = f"Parcel {next(self._numbers)} is in the locker"
            else:
                text = choose(self._texts[-12:])  # Few, so that reads often follow a delete.
            if self.call(operation, choose(range(len(self.addresses))), text).status != 200:
                self._stop.wait(0.01)

    @contextmanager
    def running(self):
        with ThreadPoolExecutor(CLIENTS) as threads:
            clients = [threads.submit(self._client, seed) for seed in range(CLIENTS)]
            try:
                yield
            finally:
                self._stop.set()
            for client in clients:
                client.result()

    def wait_for(self, status, gateways, times):
        """Until each gateway has answered each operation so, to requests begun from now on."""
        now = time.monotonic()
        while time.monotonic() < now + 60 + times:
            calls = [c for c in self.calls[:] if c.began > now and c.status == status]
            seen = Counter((c.gateway, c.operation) for c in calls)
            if all(seen[g, operation] >= times for g in gateways for operation in OPERATIONS):
                return
            time.sleep(0.1)
        raise AssertionError(f"too few replies of {status}: {seen}; last: {self.calls[-5:]}")


@contextmanager
def gateways(url, folder):
    command = [sys.executable, "-m", "amvl", "serve", "--embedder", "fast", "--port", "0"]
    with ExitStack() as stack:
        processes, logs = [], [folder / f"gateway{number}.log" for number in range(3)]
        for log in logs:
            process = subprocess.Popen(
                command,
                env=os.environ | {"AMVL_STORE": url, "AMVL_API_KEY": KEY},
                stdout=stack.enter_context(log.open("w")),
                stderr=subprocess.STDOUT,
            )
            processes.append(stack.enter_context(process))
            stack.callback(process.kill)
        deadline = time.monotonic() + 60
        for process, log in zip(processes, logs, strict=True):
            while " at http://" not in log.read_text():
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.05)
        yield processes, [log.read_text().split(" at http://")[1].split()[0] for log in logs]


def survive(folder, times):
    with closing(Cluster(fsync=True)) as cluster:
        url = cluster.new_database()
        with gateways(url, folder) as (processes, addresses):
            load, survivors = Load(addresses), (1, 2)
            with load.running():
                load.wait_for(200, (0, *survivors), times)
                killed = time.monotonic()
                processes[0].kill()
                load.wait_for(200, survivors, times)
                stopped = time.monotonic()
                cluster.stop("immediate")
                load.wait_for(503, survivors, times)
                cluster.start()
                load.wait_for(200, survivors, times)
            assert [processes[number].poll() for number in survivors] == [None, None]

            # Whatever a survivor cached before the crash, it now agrees with the database.
            with amvl.open(url) as store:
                stored = [memory for name in SCOPES for memory in store.scope(name).list()]
                assert store.check() == []
            held = {memory.text for memory in stored}
            for text in list(load.added)[:: max(1, len(load.added) // 20)]:
                for number in survivors:
                    call = load.call("recall", number, text)
                    assert call.status == 200 and set(call.served()) <= held
                    assert load.call("get", number, text).status == (200 if text in held else 404)

    assert_ledger_holds(load, stored)
    for call in load.calls:
        assert PASSWORD not in call.body
        if call.status is None:
            assert call.gateway == 0 and call.ended > killed, call
        elif call.status not in (200, 404):
            assert (call.status, call.retry_after) == (503, "1") and call.ended > stopped, call
            assert "PostgreSQL is unavailable (" in json.loads(call.body)["error"]["message"]
    for log in folder.glob("gateway*.log"):
        assert PASSWORD not in log.read_text() and "Traceback" not in log.read_text()
    return load


def assert_ledger_holds(load, stored):
    held = {memory.text: (memory.scope, memory.id) for memory in stored}
    assert len(held) == len(stored)
    deleted, maybe_deleted = {}, defaultdict(lambda: float("inf"))
    for call in load.calls:
        unchanged = call.status == 404 or "Nothing was changed" in call.body
        if call.operation == "delete" and not unchanged:
            maybe_deleted[call.text] = min(call.began, maybe_deleted[call.text])
            if call.status == 200:
                assert call.text not in deleted
                deleted[call.text] = call.ended
        elif call.operation in ("add", "turn") and unchanged:
            assert call.text not in held, call
    for text, place in load.added.items():
        if text in deleted:
            assert text not in held
        elif text not in maybe_deleted:
            assert held.get(text) == place, text
    for call in load.calls:
        if call.status == 404:
            assert maybe_deleted[call.text] < call.ended, call
        for text in call.served():
            assert call.began < deleted.get(text, float("inf")), call
    assert any(
        c.operation == "recall" and c.began > deleted.get(c.text, c.began) for c in load.calls
    )


def test_nothing_acknowledged_is_undone_by_losing_a_gateway_and_the_database(tmp_path):
    survive(tmp_path, times=5)
