"""What the benchmark asks of a system."""

import os
from typing import Protocol

from amvl._util.arrays import Floats
from amvl.bench.datasets import Item

K = 10
TAG = {"user": "ada"}

Hits = list[tuple[str, str]]
"""Ids and texts, best first."""


SERVER_VARIABLE = "AMVL_BENCH_POSTGRES"


def postgres_server() -> str:
    return os.environ[SERVER_VARIABLE]


class System(Protocol):
    def load(self, items: list[Item], vectors: Floats) -> list[str]:
        """Store everything, finish every index, and return the ids in order."""

    def search(self, text: str, vector: Floats) -> Hits: ...

    def add(self, text: str, vector: Floats) -> None: ...

    def close(self) -> None: ...


class Filterable(System, Protocol):
    def start_filtering(self, items: list[Item], vectors: Floats) -> None:
        """Give every row `TAG`, and filter every later search on it."""
