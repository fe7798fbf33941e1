"""Comparing two large collections without holding either."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from amvl._util.arrays import Array

_MODULUS = 1 << 64


@dataclass(slots=True)
class Tally:
    """A count and a sum of hashes: equal for the same items in any order."""

    count: int = 0
    checksum: int = 0

    def add(self, items: Iterable[Hashable]) -> None:
        self.add_columns(np.fromiter(map(hash, items), np.int64))

    def add_columns(self, *columns: Array) -> None:
        """Add one item for each row of these columns of whole numbers."""
        mixed = np.zeros(len(columns[0]), np.uint64)
        for column in columns:
            mixed ^= column.astype(np.uint64)
            for odd in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):  # SplitMix64's constants.
                mixed *= np.uint64(odd)
                mixed ^= mixed >> np.uint64(31)
        self.count += len(mixed)
        self.checksum = (self.checksum + int(mixed.sum())) % _MODULUS


def compare(what: str, stored: Tally, expected: Tally) -> Iterator[str]:
    if stored.count != expected.count:
        yield f"{what}: {stored.count:,} stored, {expected.count:,} expected"
    elif stored != expected:
        yield f"{what}: the right number, with the wrong contents"
