"""Clocks, percentiles and the machine, the same for every benchmark."""

import gc
import os
import platform
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from multiprocessing import get_context
from typing import ParamSpec, TypeVar

import numpy as np

from amvl.errors import MissingExtra

try:
    import psutil
except ImportError as error:
    raise MissingExtra.of("This benchmark", "bench") from error

P = ParamSpec("P")
T = TypeVar("T")
Call = Callable[[], object]

_BLOCKS = 20
_POINTS = {"p50": 50, "p95": 95, "p99": 99, "p99.9": 99.9, "max": 100}


def percentiles(values: Sequence[float]) -> dict[str, float]:
    return dict(zip(_POINTS, np.percentile(values, list(_POINTS.values())).tolist(), strict=True))


def pair(latency: dict[str, float]) -> str:
    return f"{latency['p50']:.2f} / {latency['p99']:.2f}"


def private_mb(pid: int | None = None) -> float:
    return psutil.Process(pid).memory_full_info().uss / 1e6


def closed_loop(calls: Iterable[Call]) -> list[float]:
    """Milliseconds for each call, made back to back."""
    taken = []
    for call in calls:
        started = time.perf_counter()
        call()
        taken.append((time.perf_counter() - started) * 1000)
    return taken


def in_turns(calls: dict[str, list[Call]]) -> dict[str, list[float]]:
    """Once to warm up, then in alternating blocks, so that noise falls on all alike."""
    taken: dict[str, list[float]] = {name: [] for name in calls}
    for own in calls.values():
        closed_loop(own)
    for block in range(_BLOCKS):
        for name, own in calls.items():
            taken[name] += closed_loop(own[block::_BLOCKS])
    return taken


def freeze_heap() -> None:
    """Or the collector's walks over a benchmark's data would count as the engine's latency."""
    gc.collect()
    gc.freeze()


def open_loop(calls: Iterable[Call], per_second: float) -> list[float]:
    """Milliseconds from when each call was due, so that a stall counts for all that it delays."""
    taken, started = [], time.perf_counter()
    for index, call in enumerate(calls):
        due = started + index / per_second
        time.sleep(max(0.0, due - time.perf_counter()))
        call()
        taken.append((time.perf_counter() - due) * 1000)
    return taken


def in_fresh_process(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Run `function` with nothing cached, and none of the benchmark's data in its heap."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *args, **kwargs).result()


def machine() -> dict[str, str]:
    return {
        "system": f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores",
        "python": platform.python_version(),
        **{package: version(package) for package in ("amvl", "numpy", "apsw")},
    }
