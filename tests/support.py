"""Stand-ins and a policy that make the engine fast and repeatable under test."""

import re
import zlib
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

import numpy as np
from numpy.typing import NDArray

import amvl

TINY = amvl.Policy(cell_size=4, fanout=4, chunk_size=4, hot_cap=8, pin_cap=4)
"""Caps so small that a few dozen memories split cells, seal chunks and overflow the hot tier."""


def neutral(text: str, speaker: str | None) -> float:
    """An evaluator under which every memory starts, and cools, alike."""
    return amvl.Policy().initial_value


class Clock:
    """Stands still until it is moved, either way."""

    def __init__(self) -> None:
        self._now = datetime(2025, 1, 1, tzinfo=UTC)

    def __call__(self) -> float:
        return self._now.timestamp()

    def now(self) -> datetime:
        return self._now

    def advance(self, days: float = 0, seconds: float = 0) -> None:
        self._now += timedelta(days=days, seconds=seconds)


class WordEmbedder:
    """A hashed bag of words: texts are near each other when they share words."""

    def __init__(self, name: str = "words", dim: int = 64) -> None:
        self.name = name
        self.dim = dim

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        vectors = np.zeros((len(texts), self.dim), np.float32)
        for vector, text in zip(vectors, texts, strict=True):
            for word in re.findall(r"\w+", text.lower()):
                code = zlib.crc32(word.encode())
                vector[code % self.dim] += 1 if code >> 31 else -1
            if not vector.any():
                vector[0] = 1
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
