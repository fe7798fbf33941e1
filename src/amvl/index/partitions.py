"""A scope has three partitions, each with its own tree of vector cells and its own postings."""

from enum import IntEnum


class Partition(IntEnum):
    LIVE = 0
    """Every current memory."""
    PAST = 1
    """Superseded and expired memories. Only `as_of` spends budget here."""
    EARNED = 2
    """A second copy of the valued memories, and of the hot and warm ones whose value rose."""
