"""Kills a writer again and again, and compares the store with a ledger after each kill.

Usage: crash_driver.py FOLDER KILLS SEED. Each writer is a fork, which spares it the time to import.
"""

import itertools
import json
import mmap
import os
import random
import re
import signal
import sys
import threading
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn

from kit import filler, texts
from support import TINY, WordEmbedder

import amvl
from amvl.index.vectors import tree
from amvl.storage.sqlite.database import SqliteDatabase

ACTIVITIES: dict[str, list[tuple[Any, str]]] = {
    "add": [(amvl.Scope, "add"), (amvl.Scope, "add_many")],
    "import": [(amvl, "import_file")],
    "split": [(tree.Tree, "_split_if_full")],
    "reembed": [(amvl.Store, "reembed")],
    "erasure": [(amvl.Scope, "delete"), (amvl.Scope, "delete_where"), (amvl.Scope, "erase")],
    "checkpoint": [(SqliteDatabase, "_checkpoint")],
}
EMBEDDERS = {"wide": WordEmbedder("wide", 64), "narrow": WordEmbedder("narrow", 48)}
SCOPES = ("alice", "bob", "carol")
FILLER = filler(200, words=4)

Held = set[tuple[str, str]]
"""Scopes and texts."""


def watch(inside: mmap.mmap) -> None:
    """Count the running calls of each activity, in memory that outlives this process."""
    lock = threading.Lock()

    def counted(place: int, call: Callable[..., Any]) -> Callable[..., Any]:
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            if call.__name__ == "_split_if_full" and not is_full(*args):
                return call(*args, **kwargs)
            with lock:
                inside[place] += 1
            try:
                return call(*args, **kwargs)
            finally:
                with lock:
                    inside[place] -= 1

        return wrapper

    for place, calls in enumerate(ACTIVITIES.values()):
        for owner, name in calls:
            setattr(owner, name, counted(place, getattr(owner, name)))


def is_full(owner: tree.Tree, number: int) -> bool:
    node = owner._nodes[number]
    return len(node.members) > owner._capacity(node)


class Writer:
    """Notes each change in the ledger before it begins, and again once it is acknowledged."""

    def __init__(self, folder: Path, embedder: str, life: int, rng: random.Random) -> None:
        self.store = amvl.open(folder / "store.db", embedder=EMBEDDERS[embedder])
        self.ledger = (folder / "ledger").open("ab", buffering=0)
        self.source, self.rng = folder / "source.jsonl", rng
        self.numbers = itertools.count(life * 100_000)

    def note(self, kind: str, scope: str, changed: list[str], call: Callable[[], object]) -> None:
        self.ledger.write(f"{json.dumps([kind, scope, changed])}\n".encode())
        call()
        self.ledger.write(b"done\n")

    def fresh(self, most: int) -> list[dict[str, Any]]:
        numbers = itertools.islice(self.numbers, self.rng.randint(1, most))
        return [
            {"text": f"zqx{n:010}q {self.rng.choice(FILLER)}", "metadata": {"lot": n % 3}}
            for n in numbers
        ]

    def step(self) -> None:
        rng, store = self.rng, self.store
        scope = store.scope(name := rng.choice(SCOPES))
        held, items = list(scope.list()), self.fresh(12)
        new = [item["text"] for item in items]
        ways = ["add", "add_many", "import", "reembed", "delete", "delete_where", "erase"]
        way = "erase" if len(held) > 60 else rng.choices(ways, [6, 4, 4, 2, 4, 1, 0.3])[0]
        if way == "add":
            self.note("add", name, new[:1], lambda: scope.add(**items[0]))
        elif way == "add_many":
            self.note("add", name, new, lambda: scope.add_many(items))
        elif way == "import":
            self.source.write_text("".join(f"{json.dumps(item)}\n" for item in items))
            self.note("add", name, new, lambda: amvl.import_file(store, self.source, scope=name))
        elif way == "reembed":
            store.reembed(rng.choice(list(EMBEDDERS.values())))
        elif way == "delete" and held:
            one = rng.choice(held)
            self.note("delete", name, [one.text], lambda: scope.delete(one.id))
        elif way == "delete_where":
            lot = [memory.text for memory in held if memory.metadata["lot"] == 0]
            self.note("delete", name, lot, lambda: scope.delete_where({"lot": 0}))
        elif way == "erase":
            self.note("delete", name, [memory.text for memory in held], scope.erase)


def live(folder: Path, embedder: str, life: int, seed: float, inside: mmap.mmap) -> NoReturn:
    try:
        watch(inside)
        parent, writer = os.getppid(), Writer(folder, embedder, life, random.Random(seed))
        while os.getppid() == parent:
            writer.step()
    except BaseException:
        traceback.print_exc()
    os._exit(1)


def kill_during(pid: int, aim: str, inside: mmap.mmap, rng: random.Random) -> list[str]:
    """Freeze the writer at random moments until one is in `aim`. Returns all it was doing."""
    try:
        time.sleep(rng.random() * 0.12)
        while True:
            os.kill(pid, signal.SIGSTOP)
            state = os.waitid(os.P_PID, pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            assert state and state.si_code == os.CLD_STOPPED, "the writer failed"
            if inside[list(ACTIVITIES).index(aim)]:
                return [name for name, calls in zip(ACTIVITIES, inside[:], strict=True) if calls]
            os.kill(pid, signal.SIGCONT)
            time.sleep(rng.random() * 0.003)
    finally:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)


def outcomes(before: Held, ledger: Path, totals: Counter[str]) -> Iterator[Held]:
    """What the store may hold: all that was acknowledged, and the last change whole or not."""
    lines = ledger.read_text().split("\n")[:-1]
    for intent, done in itertools.zip_longest(lines[::2], lines[1::2]):
        kind, scope, changed = json.loads(intent)
        if done:
            totals[kind] += len(changed)
        else:
            yield before
        pairs = {(scope, text) for text in changed}
        before = before | pairs if kind == "add" else before - pairs
    yield before


def verify(path: Path, allowed: list[Held]) -> tuple[Held, str]:
    with amvl.open(path) as store:
        assert (problems := store.check()) == [], problems
        listed = [(s, m.text) for s in store.scopes() for m in store.scope(s).list(state=None)]
        held, embedder = set(listed), store.embedder
    assert len(listed) == len(held), "a memory is there twice"
    assert held in allowed, f"lost {allowed[0] - held}; revived {held - allowed[0]}"
    files = b"".join(file.read_bytes() for file in path.parent.glob(f"{path.name}*"))
    on_disk = {marker.decode() for marker in re.findall(rb"zqx\d{10}q", files)}
    assert not (left := on_disk - {text.split()[0] for _, text in held}), f"still on disk: {left}"
    with amvl.open(path, embedder=EMBEDDERS[embedder]) as store:
        for scope, text in held:
            assert text in texts(store.scope(scope).recall(text, learn=False)), f"hidden: {text}"
    return held, embedder


def main(folder: Path, kills: int, seed: int) -> None:
    rng, path, embedder = random.Random(seed), folder / "store.db", "wide"
    held: Held = set()
    landed, totals = Counter[str](), Counter[str]()
    amvl.open(path, embedder=EMBEDDERS[embedder], policy=TINY).close()
    with amvl.open(folder / "warm-up.db", embedder=WordEmbedder(), policy=TINY) as store:
        (folder / "warm-up.txt").write_text("\n\n".join(FILLER[:20]))
        amvl.import_file(store, folder / "warm-up.txt")
        store.reembed()
    for life, aim in zip(range(kills), itertools.cycle(ACTIVITIES)):
        (folder / "ledger").write_text("")
        with mmap.mmap(-1, len(ACTIVITIES)) as inside:
            own_seed = rng.random()
            if (pid := os.fork()) == 0:
                live(folder, embedder, life, own_seed, inside)
            landed.update(kill_during(pid, aim, inside, random.Random(-own_seed)))
        held, embedder = verify(path, list(outcomes(held, folder / "ledger", totals)))
    print(json.dumps({"kills": kills, "seed": seed, "landed": landed, "acknowledged": totals}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
