"""A store to measure, and the texts and memories that operations on it are given."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle
from typing import Any, Literal

import amvl
from amvl.bench import scratch
from amvl.records import DEFAULT_SCOPE

EMBEDDER = "fast"
TRIAL = {"trial": True}
"""Marks what an operation stored, so that the next one finds the store at its stated size."""

Length = Literal["short", "long"]

_LONG_CHARS = 100_000
_PINS = 10
_HOT = 120  # More than a page, so that a page of them is full at every size.
_KEYED_EVERY = 50


def _item(number: int, text: str) -> dict[str, Any]:
    """A third are warm and the rest are cold, evenly spread."""
    return {
        "text": text,
        "importance": 0.35 if number % 3 == 0 else 0.05,
        "metadata": {"topic": number % 7, "number": number},
        "key": None if number % _KEYED_EVERY else f"key {number}",
        "pinned": number < _PINS,
    }


class Subject:
    def __init__(self, store: amvl.Store, size: int, spare: list[str]) -> None:
        self.store, self.size = store, size
        self.scope = store.scope(DEFAULT_SCOPE)
        self._spare = cycle(spare)
        self._serial = 0
        self._held: dict[Length, str] = {}

    def text(self, length: Length) -> str:
        """Never the same twice, or an add would only find its twin."""
        self._serial += 1
        text = f"{self._serial} {next(self._spare)}"
        while length == "long" and len(text) < _LONG_CHARS:
            text += f"\n{next(self._spare)}"
        return text[:_LONG_CHARS]

    def fresh(self, length: Length) -> str:
        """The id of a new memory."""
        return self.scope.add(self.text(length), metadata=TRIAL).id

    def matched(self, length: Length) -> dict[str, int]:
        """A filter that only one new memory passes."""
        where = {"serial": self._serial}
        self.scope.add(self.text(length), metadata={**TRIAL, **where})
        return where

    def held(self, length: Length) -> str:
        """The id of a memory with the key `length` and one earlier version."""
        if length not in self._held:
            for _ in range(2):
                memory = self.scope.add(self.text(length), key=length, metadata=TRIAL)
            self._held[length] = memory.id
        return self._held[length]

    def key(self, length: Length) -> str:
        self.held(length)
        return length

    def tidy(self) -> None:
        self.scope.delete_where(TRIAL)
        self._held.clear()
        self.store.maintain()


@contextmanager
def built(texts: list[str], spare: list[str]) -> Iterator[Subject]:
    with scratch.opened(embedder=EMBEDDER) as store:
        subject = Subject(store, len(texts), spare)
        ids = subject.scope.add_many(_item(number, text) for number, text in enumerate(texts))
        for id in ids[:: len(ids) // _HOT]:  # A bulk load makes only its last items hot.
            subject.scope.update(id, importance=0.9)
        store.maintain()
        yield subject
