"""A term's postings as they are cached: the head, and as much of the rest as has been read."""

from dataclasses import dataclass
from typing import TypeVar

from amvl._util.arrays import Ids
from amvl.index.postings import Head

T = TypeVar("T", int, Ids)

BUCKETS = 4096
"""The change log names terms only by one of this many buckets, so it keeps no trace of a word."""


@dataclass(slots=True)
class TermList:
    head: Head
    version: int
    """Of the scope, when this was read."""
    newest: bytes


def bucket_of(term: T) -> T:
    return (term >> 8) % BUCKETS
