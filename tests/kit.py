"""Filler text, child processes and waiting, for any test."""

import os
import random
import subprocess
import sys
import textwrap
import time
from collections.abc import Callable, Iterable
from itertools import accumulate, product
from pathlib import Path

import amvl

Open = Callable[..., amvl.Store]

_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aiou"]
_WORDS = random.Random(0).sample(list(map("".join, product(_SYLLABLES, repeat=3))), 5_000)
_ZIPF = list(accumulate(1 / rank for rank in range(1, len(_WORDS) + 1)))

_PRELUDE = """
import os, sys, threading
import amvl
from support import WordEmbedder

def open_store(**kwargs):
    return amvl.open(sys.argv[1], **{"embedder": WordEmbedder(), **kwargs})
"""


def filler(count: int, *, words: int = 8, seed: int = 0) -> list[str]:
    """Distinct texts of made-up words, a few of them common and most of them rare."""
    rng = random.Random(seed)
    made: dict[str, None] = {}
    while len(made) < count:
        made[" ".join(rng.choices(_WORDS, cum_weights=_ZIPF, k=words))] = None
    return list(made)


def texts(hits: Iterable[amvl.Hit]) -> list[str]:
    return [hit.memory.text for hit in hits]


def put_back(database, tables) -> None:
    """Replace these tables' rows, as restoring a dump does."""
    with database.write(whole_store=True) as tx:
        for table, rows in tables.items():
            tx.rows(f"DELETE FROM {table}")
            marks = ", ".join("?" * len(tx.columns(table)))
            tx.run_many(f"INSERT INTO {table} VALUES ({marks})", rows)


def start(code: str, target: str, *arguments: object) -> "subprocess.Popen[str]":
    """Run `code` in a new interpreter, where `open_store()` opens `target`."""
    script = _PRELUDE + textwrap.dedent(code)
    return subprocess.Popen(
        [sys.executable, "-W", "ignore::DeprecationWarning", "-c", script, target]
        + [str(argument) for argument in arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parent)},
    )


def finish(child: "subprocess.Popen[str]") -> str:
    """What the child printed. It must end by itself, with no complaint."""
    try:
        output, errors = child.communicate(timeout=110)
    finally:
        child.kill()
    assert (child.returncode, errors) == (0, ""), errors
    return output.strip()


def run(code: str, target: str, *arguments: object) -> str:
    return finish(start(code, target, *arguments))


def release_together(children: "list[subprocess.Popen[str]]") -> None:
    """Let each child past its `input("ready\\n")` once all have reached it."""
    for child in children:
        assert child.stdout and child.stdout.readline() == "ready\n", finish(child)
    for child in children:
        assert child.stdin
        child.stdin.write("\n")
        child.stdin.flush()


def eventually(condition: Callable[[], object]) -> bool:
    deadline = time.monotonic() + 30
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True
