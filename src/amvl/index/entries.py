"""An entry is one passage of a memory, with all that scoring needs, so no text is read to rank."""

import struct
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from amvl._util.arrays import Array, Floats, Ids
from amvl.storage import scopes
from amvl.storage.database import Row, Transaction
from amvl.storage.schema import SLOT_MASK, first_slot, slot_range

REACH = 2
"""Turns linked on each side. `links` holds those before, nearest first, then those after."""

_HEAD = [
    ("links", "<u4", 2 * REACH),
    ("owner", "<u4"),
    ("extra_first", "<u4"),
    ("extra_count", "<u4"),
    ("start", "<u4"),
    ("end", "<u4"),
    ("prior", "<f4"),
    ("asks", "u1"),
    ("mentions_time", "u1"),
    ("is_turn", "u1"),
    ("unused", "u1", 5),
    ("speaker", "<i8"),
    ("at", "<i8"),
]
pack_head = struct.Struct(f"<{8 * REACH}x5If3B5xqq").pack
"""Takes the fields from `owner` on, leaving the links empty."""
_span = struct.Struct(f"<{8 * REACH + 12}x2I")
_links = struct.Struct(f"<{2 * REACH}I")
_READ = f"SELECT slot & {SLOT_MASK}, head, vector, terms FROM entries WHERE scope = ? AND slot IN ?"

Packed = tuple[bytes, bytes]
"""An entry as it is cached: head and vector, then terms."""


class Passage(NamedTuple):
    """A stretch of a memory's text, and its quantised vector if it has one yet."""

    start: int
    end: int
    vector: bytes | None


@dataclass(slots=True)
class Entry:
    id: int
    head: bytes
    vector: bytes | None
    terms: bytes

    def packed(self, dim: int) -> Packed:
        return self.head + (self.vector or bytes(4 + dim)), self.terms

    def passage(self) -> Passage:
        start, end = _span.unpack_from(self.head)
        return Passage(start, end, self.vector)

    def unlinked(self) -> "Entry":
        """As it was made, before it was given its neighbours."""
        return replace(self, head=bytes(_links.size) + self.head[_links.size :])

    def relink(self, links: Sequence[int]) -> bool:
        """Set the links, and say whether that changed them."""
        before, self.head = self.head, _links.pack(*links) + self.head[_links.size :]
        return self.head != before


@lru_cache(maxsize=16)
def _record_type(dim: int) -> np.dtype[np.void]:
    return np.dtype([*_HEAD, ("scale", "<f4"), ("vector", "i1", (dim,))])


def quantise(vectors: Floats) -> list[bytes]:
    """Each row as a float scale and int8 numbers."""
    scales = np.abs(vectors).max(axis=1, keepdims=True) / np.float32(127)
    numbers = np.rint(vectors / np.maximum(scales, np.float32(1e-30))).astype(np.int8)
    return [row.tobytes() for row in np.hstack([scales.astype("<f4").view(np.int8), numbers])]


def cosine(one: bytes, other: bytes) -> float:
    """Of two quantised unit vectors."""
    scales = [float(np.frombuffer(each, "<f4", 1)[0]) for each in (one, other)]
    numbers = [np.frombuffer(each, np.int8, offset=4).astype(np.float32) for each in (one, other)]
    return float(numbers[0].dot(numbers[1])) * scales[0] * scales[1]


class Batch:
    """Entries side by side, as arrays. One with no vector yet has a scale of zero."""

    __slots__ = ("_terms", "ids", "records")

    def __init__(self, ids: Ids, packed: Sequence[Packed], dim: int) -> None:
        self.ids = ids
        self._terms: Sequence[bytes]
        records, self._terms = zip(*packed, strict=True) if packed else ((), ())
        self.records: Array = np.frombuffer(b"".join(records), _record_type(dim))

    @classmethod
    def of(cls, entries: Sequence[Entry], dim: int) -> "Batch":
        ids = np.array([entry.id for entry in entries], np.int64)
        return cls(ids, [entry.packed(dim) for entry in entries], dim)

    def numbers(self) -> Floats:
        """The vectors, before each is multiplied by its scale."""
        numbers: Floats = self.records["vector"].astype(np.float32)
        return numbers

    def vectors(self) -> Floats:
        vectors = self.numbers()
        vectors *= self.records["scale"][:, None]
        return vectors

    def terms_and_ends(self) -> tuple[Ids, Ids]:
        """Every entry's weighted terms end to end, and where each entry's stop."""
        ends = np.fromiter(accumulate(map(len, self._terms)), np.int64, len(self._terms)) >> 3
        return np.frombuffer(b"".join(self._terms), "<i8"), ends

    def terms(self) -> tuple[Ids, Ids]:
        """Every entry's weighted terms end to end, and the row that each belongs to."""
        terms, ends = self.terms_and_ends()
        return terms, ends.searchsorted(np.arange(len(terms)), "right")


def links_of(packed: Packed) -> tuple[int, ...]:
    return _links.unpack_from(packed[0])


def read_packed(tx: Transaction, scope: int, ids: Iterable[int], dim: int) -> dict[int, Packed]:
    """`read`, without an object for each entry: a request may read a hundred."""
    blank = bytes(4 + dim)
    return {
        id: (head + (vector or blank), terms) for id, head, vector, terms in _rows(tx, scope, ids)
    }


def read(tx: Transaction, scope: int, ids: Iterable[int]) -> list[Entry]:
    return [Entry(*row) for row in _rows(tx, scope, ids)]


def by_id(tx: Transaction, scope: int, ids: Iterable[int]) -> dict[int, Entry]:
    return {entry.id: entry for entry in read(tx, scope, ids)}


def _rows(tx: Transaction, scope: int, ids: Iterable[int]) -> list[Row]:
    base = first_slot(scope)
    return tx.rows(_READ, (scope, tx.many([base + entry for entry in ids])))


def write(tx: Transaction, scope: int, entries: Iterable[Entry]) -> None:
    base = first_slot(scope)
    tx.run_many(
        """INSERT INTO entries (scope, slot, head, vector, terms) VALUES (?, ?, ?, ?, ?)
        ON CONFLICT (scope, slot) DO UPDATE SET head = excluded.head, vector = excluded.vector""",
        ((scope, base + entry.id, entry.head, entry.vector, entry.terms) for entry in entries),
    )


def drop_vectors(tx: Transaction, scope: int) -> None:
    tx.rows(
        "UPDATE entries NOT INDEXED SET vector = NULL WHERE scope = ? AND slot BETWEEN ? AND ?",
        (scope, *slot_range(scope)),
    )
    for table in ("nodes", "placements"):
        scopes.clear_table(tx, table, scope)


def delete_all_but(tx: Transaction, scope: int, kept: set[int]) -> None:
    for rows in scopes.pages(tx, scope, "entries", "slot"):
        delete(tx, scope, {slot & SLOT_MASK for (slot,) in rows} - kept)


def delete(tx: Transaction, scope: int, ids: Iterable[int]) -> None:
    slots = tx.many([first_slot(scope) + entry for entry in ids])
    tx.rows("DELETE FROM entries WHERE scope = ? AND slot IN ?", (scope, slots))
