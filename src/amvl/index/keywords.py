"""The keyword leg of a request: the rarest terms' postings, until the budget is spent.

A list that must be cut short gives its most valuable entries: those that have earned value, then
the newest. Postings only choose candidates. Each candidate is then scored on all of its terms.
"""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from operator import attrgetter

import numpy as np

from amvl.arrays import NO_FLOATS, NO_IDS, Floats, Ids
from amvl.index.postings import HEAD, POSTING, Head, read_heads, read_newest
from amvl.index.reader import Reader
from amvl.index.shelves import Shelf
from amvl.storage.database import Transaction
from amvl.text.terms import LOW_BYTE, WEIGHT_UNIT

_CUT_SHARE = 0.125  # Of the budget, kept for the lists that do not fit.
_READ_SEALED = f"""SELECT term, body FROM postings
    WHERE scope = ? AND term IN ? AND upto < {HEAD} ORDER BY term, upto"""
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
    tx, scope = reader.tx, reader.scope.id
    reserve = int(budget * _CUT_SHARE) if sum(map(_by_length, heads)) > budget else 0
    fitting = bisect_right(list(accumulate(map(_by_length, heads))), budget - reserve)
    whole, cut = heads[:fitting], heads[fitting:]
    lists: dict[int, list[bytes]] = {}
    for head, body in zip(whole, _read_whole(tx, scope, whole), strict=True):
        lists.setdefault(head.term & ~LOW_BYTE, []).append(body)
    left = budget - sum(map(_by_length, whole))
    if cut:
        reader.work.exhaustive = False
        terms = [head.term for head in cut if head.term & LOW_BYTE == Shelf.LIVE]
        for remaining in (look_up(reader, terms, [Shelf.EARNED]), cut):
            for index, head in enumerate(remaining):
                count = min(left, reserve) // (len(remaining) - index)
                body = read_newest(tx, scope, head, count, chunk_size)
                lists.setdefault(head.term & ~LOW_BYTE, []).append(body)
                left -= len(body) // POSTING.itemsize
    reader.work.postings += budget - left
    return _weigh(lists, worth)


def _read_whole(tx: Transaction, scope: int, heads: list[Head]) -> list[bytes]:
    sealed: dict[int, list[bytes]] = {head.term: [] for head in heads if head.sealed_upto}
    if sealed:
        for term, body in tx.rows(_READ_SEALED, (scope, tx.many(list(sealed)))):
            sealed[term].append(body)
    return [b"".join([*sealed.get(head.term, ()), head.body]) for head in heads]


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
