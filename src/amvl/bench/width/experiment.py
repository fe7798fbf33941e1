"""Builds a store of each size, and times each interface on them in turns."""

import random
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from pathlib import Path
from statistics import median

from amvl.bench import datasets, timing
from amvl.bench.results import Figures, Say
from amvl.bench.tables import Table
from amvl.bench.width import whole
from amvl.bench.width.interfaces import INTERFACES, python
from amvl.bench.width.operations import OPERATIONS
from amvl.bench.width.subject import Subject, built

SIZES = (1000, 100_000)
REPEATS = {"short": 31, "long": 5, "cli": 2, "start": 5}
_SPARE_TEXTS = 5000


def _medians(calls: dict[str, list[timing.Call]]) -> dict[str, float]:
    taken = timing.in_turns(calls, 1, warm_up=False)  # A write cannot be repeated.
    return {name: median(own) for name, own in taken.items()}


def _single(subjects: list[Subject], interface: str) -> Figures:
    figures = {}
    warming = int(interface != "cli")  # A new process has nothing to warm.
    with ExitStack() as stack:
        binds = [stack.enter_context(INTERFACES[interface](subject)) for subject in subjects]
        for operation in OPERATIONS:
            if (name := operation.name(interface)) is None:
                continue
            label, prepare = operation.label, operation.prepare
            for length in operation.lengths:
                count = warming + REPEATS[length if warming else "cli"]
                calls = {
                    str(subject.size): [bind(name, prepare(subject, length)) for _ in range(count)]
                    for subject, bind in zip(subjects, binds, strict=True)
                }
                timing.closed_loop(own.pop(0) for own in calls.values() if warming)
                ms = list((by_size := _medians(calls)).values())
                row = label if length == "short" else f"{label}, long"
                figures[row] = {"ms": by_size, "ratio": ms[-1] / ms[0]}
                for subject in subjects:
                    subject.tidy()
    return figures


def _start(subject: Subject) -> dict[str, float]:
    commands = {
        "import numpy": ["-c", "import numpy"],
        "amvl --help": ["-m", "amvl", "--help"],
        "amvl list": ["-m", "amvl", "list", "--limit", "10", "--store", subject.store.location],
    }
    return _medians(
        {name: [partial(python, *words)] * REPEATS["start"] for name, words in commands.items()}
    )


def run(filler: Path, sizes: Sequence[int], interfaces: Sequence[str], say: Say) -> Figures:
    texts = datasets.filler(filler, _SPARE_TEXTS + max(sizes))
    spare, texts = texts[:_SPARE_TEXTS], texts[_SPARE_TEXTS:]
    random.Random(0).shuffle(texts)  # Or a small store would hold only the shorter ones.
    report: Figures = {"machine": timing.machine(), "stores": {}, "single": {}, "whole": {}}
    with ExitStack() as stack:
        subjects = []
        for size in sorted(set(sizes)):
            say(f"a load of {size:,} memories")
            subjects.append(subject := stack.enter_context(built(texts[:size], spare)))
            report["stores"][str(size)] = asdict(subject.scope.stats())
        del texts
        timing.freeze_heap()
        for interface in interfaces:
            say(f"{interface}: whole stores")
            report["whole"][interface] = {
                str(subject.size): whole.measure(subject, interface)
                # The others wrap the library's calls, so one size shows what they add.
                for subject in (subjects if interface == "library" else subjects[:1])
            }
            say(f"{interface}: one memory or page")
            report["single"][interface] = _single(subjects, interface)
        if "cli" in interfaces:
            report["start_ms"] = _start(subjects[-1])
    return report


def tables(report: Figures) -> Iterator[Table]:
    single: dict[str, dict[str, str]] = {}
    for interface, rows in report["single"].items():
        for row, figures in rows.items():
            for size, ms in figures["ms"].items():
                single.setdefault(f"{interface} {int(size):,}", {})[row] = f"{ms:.2f}"
            single.setdefault(f"{interface} ratio", {})[row] = f"{figures['ratio']:.2f}"
    yield Table("Median ms", single)
    micros = {
        f"{interface} {int(size):,}": {row: f"{figure:,.1f}" for row, figure in rows.items()}
        for interface, by_size in report["whole"].items()
        for size, rows in by_size.items()
    }
    yield Table("Microseconds a memory", micros)
    if start := report.get("start_ms"):
        runs = {name: {"ms": ms, "ratio": ms / start["import numpy"]} for name, ms in start.items()}
        rows = {"median ms": "{ms:.0f}", "ratio": "{ratio:.2f}"}
        yield Table.of("Starting", runs, rows).transposed()
