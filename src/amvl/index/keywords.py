"""The keyword leg of a request: the rarest terms' postings, until the budget is spent.

A list that must be cut short gives its most valuable entries: those that have earned value, then
the newest. Postings only choose candidates. Each candidate is then scored on all of its terms.
"""

from collections.abc import Sequence
from operator import attrgetter

import numpy as np

from amvl.arrays import NO_FLOATS, NO_IDS, Floats, Ids
from amvl.index.postings import POSTING, Head, read_heads, read_newest
from amvl.index.reader import Reader
from amvl.index.shelves import Shelf
from amvl.text.terms import LOW_BYTE, WEIGHT_UNIT

_EARNED_SHARE = 0.25
_by_length = attrgetter("total")


def look_up(reader: Reader, terms: Sequence[int], shelves: Sequence[Shelf]) -> list[Head]:
    """The heads of the terms' lists, rarest first."""
    keys = [term | shelf for shelf in shelves for term in terms]
    return sorted(read_heads(reader.tx, reader.scope.id, keys), key=_by_length) if keys else []


def frequencies(heads: Sequence[Head]) -> dict[int, int]:
    found: dict[int, int] = {}
    for head in heads:
        term = head.term & ~LOW_BYTE
        found[term] = found.get(term, 0) + head.total
    return found


def scan(
    reader: Reader, heads: list[Head], worth: dict[int, float], budget: int, chunk_size: int
) -> tuple[Ids, Floats]:
    """Ids, with a repeat for each further term they have, and the weight of each posting."""
    lists: dict[int, list[bytes]] = {}
    left = budget

    def take(head: Head, count: int) -> None:
        nonlocal left
        body = read_newest(reader.tx, reader.scope.id, head, count, chunk_size)
        lists.setdefault(head.term & ~LOW_BYTE, []).append(body)
        left -= len(body) // POSTING.itemsize

    cut = []
    reserve = int(budget * _EARNED_SHARE) if sum(map(_by_length, heads)) > budget else 0
    for head in heads:
        if head.total <= left - reserve:
            take(head, head.total)
        else:
            cut.append(head)
    if cut:
        reader.work.exhaustive = False
        terms = [head.term for head in cut if head.term & LOW_BYTE == Shelf.LIVE]
        for remaining in (look_up(reader, terms, [Shelf.EARNED]), cut):
            for index, head in enumerate(remaining):
                take(head, min(left, reserve) // (len(remaining) - index))
    reader.work.postings += budget - left
    return _weigh(lists, worth)


def _weigh(lists: dict[int, list[bytes]], worth: dict[int, float]) -> tuple[Ids, Floats]:
    if not lists:
        return NO_IDS, NO_FLOATS
    bodies = [parts[0] if len(parts) == 1 else _merge(parts) for parts in lists.values()]
    postings = np.frombuffer(b"".join(bodies), POSTING)
    factors = np.array([worth[term] / WEIGHT_UNIT for term in lists], np.float32)
    weights = factors.repeat([len(body) // POSTING.itemsize for body in bodies])
    weights *= postings["weight"]
    return postings["id"].astype(np.int64), weights


def _merge(parts: list[bytes]) -> bytes:
    """One term's postings from several shelves, with no entry twice."""
    postings = np.frombuffer(b"".join(parts), POSTING)
    return postings[np.unique(postings["id"], return_index=True)[1]].tobytes()
