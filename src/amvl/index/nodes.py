"""How the tree of vector cells is stored.

A cell is a leaf: entry ids and their sketches. A branch holds its children's ids and centroids.
Each shelf has its own tree, whose root keeps its number as the tree grows.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from amvl.arrays import Array, Floats, Ids
from amvl.index.entries import quantise
from amvl.index.shelves import Shelf
from amvl.index.sketches import BITS, WORDS
from amvl.storage.database import Transaction
from amvl.storage.schema import SLOT_MASK, first_slot

VECTOR_SUM = 0
"""Holds the count and sum of the live vectors, in whole numbers so that a delete undoes an add."""
_SUM_UNIT = 1 << 15

_BRANCH = np.dtype([("scale", "<f4"), ("vector", "i1", (BITS,))])


def root_of(shelf: Shelf) -> int:
    return 1 + shelf


def centre_of(shelf: Shelf) -> int:
    """Holds what is taken from each rotated vector before it is sketched."""
    return 8 + shelf


@dataclass(slots=True)
class Node:
    level: int
    """Zero for a cell."""
    members: Ids
    rows: Array
    """A sketch or a centroid for each member."""

    @property
    def nbytes(self) -> int:
        return self.members.nbytes * 3 // 2 + self.rows.nbytes

    @classmethod
    def empty(cls) -> "Node":
        return cls(0, np.empty(0, np.int64), np.empty((0, WORDS), "<u8"))

    @classmethod
    def decode(cls, body: bytes) -> "Node":
        level, count = np.frombuffer(body, "<u4", 2).tolist()
        members = np.frombuffer(body, "<u4", count, 8).astype(np.int64)
        start = len(body) - count * (_BRANCH.itemsize if level else 8 * WORDS)
        if level == 0:
            return cls(0, members, np.frombuffer(body, "<u8", -1, start).reshape(WORDS, count).T)
        records = np.frombuffer(body, _BRANCH, -1, start)
        return cls(level, members, records["vector"] * records["scale"][:, None])

    def encode(self) -> bytes:
        count = len(self.members)
        numbers = np.zeros(2 + count + count % 2, "<u4")  # Padded, to align what follows.
        numbers[:2] = self.level, count
        numbers[2 : 2 + count] = self.members
        # Sketches go word by word, so that numpy compares long runs.
        rows = b"".join(quantise(self.rows)) if self.level else self.rows.T.tobytes()
        return numbers.tobytes() + rows


def vector_sum(vectors: Floats) -> Ids:
    sums = (vectors * np.float32(_SUM_UNIT)).astype(np.int32).sum(axis=0, dtype=np.int64)
    return np.concatenate([[len(vectors)], sums])


def mean_vector(body: bytes) -> Floats:
    """The mean of the live vectors, shrunk so that a handful do not count as the background."""
    numbers = np.frombuffer(body, "<i8")
    return np.asarray(numbers[1:] / (_SUM_UNIT * (int(numbers[0]) + 10)), np.float32)


def read(tx: Transaction, scope: int, ids: Iterable[int]) -> dict[int, bytes]:
    base = first_slot(scope)
    return dict(
        tx.rows(
            f"SELECT slot & {SLOT_MASK}, body FROM nodes WHERE scope = ? AND slot IN ?",
            (scope, tx.many([base + node for node in ids])),
        )
    )


def write(tx: Transaction, scope: int, bodies: Iterable[tuple[int, bytes]]) -> None:
    base = first_slot(scope)
    tx.run_many(
        """INSERT INTO nodes (scope, slot, body) VALUES (?, ?, ?)
        ON CONFLICT (scope, slot) DO UPDATE SET body = excluded.body""",
        ((scope, base + node, body) for node, body in bodies),
    )


def delete(tx: Transaction, scope: int, ids: Iterable[int]) -> None:
    if slots := [first_slot(scope) + node for node in ids]:
        tx.rows("DELETE FROM nodes WHERE scope = ? AND slot IN ?", (scope, tx.many(slots)))
