"""Keyword search: the rarest terms' postings, until the budget is spent.

A list that must be cut short gives its most valuable entries: those that have earned value, then
the newest. One that is both counts twice.
Postings only choose candidates. Each candidate is then scored on all of its terms.
"""

from collections.abc import Callable, Sequence
from itertools import chain

import numpy as np

from amvl._util.arrays import NO_IDS, Ids, run_starts
from amvl.index.partitions import Partition
from amvl.index.postings import POSTING, read_newest, read_whole
from amvl.index.reader import Reader
from amvl.index.term_lists import TermList
from amvl.text.terms import LOW_BYTE

_CUT_SHARE = 1 / 16  # Of the budget, kept for the lists that do not fit.
# A term in this share of a scope says little, so it may not take a request past part of its budget.
_COMMON, _COMMON_SHARE = 1 / 32, 0.4
_MOST_LISTS = 200  # A database takes only so many in one query.
_SIZE = POSTING.itemsize
_WEIGHT_BITS, _PRECISION = 24, 4096


def _length(found: TermList) -> int:
    return found.head.total


def look_up(
    reader: Reader, terms: Sequence[int], partitions: Sequence[Partition]
) -> list[TermList]:
    """The terms' lists, rarest first."""
    lists = reader.term_lists([term | partition for partition in partitions for term in terms])
    return sorted(filter(_length, lists), key=_length)


def frequencies(lists: Sequence[TermList]) -> dict[int, int]:
    found: dict[int, int] = {}
    for each in lists:
        term = each.head.term & ~LOW_BYTE
        found[term] = found.get(term, 0) + each.head.total
    return found


def scan(
    reader: Reader, lists: list[TermList], promise: Callable[[int], float], chunk_size: int
) -> tuple[Ids, Ids]:
    """The entries that have any of the terms, and for each a number that is lower for more."""
    tx, scope, work = reader.tx, reader.scope.id, reader.work
    left = budget = work.budget.postings
    reserve, common = int(budget * _CUT_SHARE), reader.scope.entries * _COMMON
    whole, cut = [], []
    for each in lists[:_MOST_LISTS]:
        spared = reserve if each.head.total <= common else budget * (1 - _COMMON_SHARE)
        if each.head.total <= left - spared:
            left -= each.head.total
            whole.append(each)
        else:
            cut.append(each)
    if unread := [each for each in whole if len(each.newest) < each.head.total * _SIZE]:
        for each, body in zip(unread, read_whole(tx, scope, [e.head for e in unread]), strict=True):
            reader.keep_postings(each, body)
    bodies: dict[int, list[bytes]] = {}
    for each in whole:
        bodies.setdefault(each.head.term & ~LOW_BYTE, []).append(each.newest)
    if cut:
        work.exhaustive = False
        terms = [each.head.term for each in cut if each.head.term & LOW_BYTE == Partition.LIVE]
        counts: list[tuple[TermList, int]] = []
        for remaining in (look_up(reader, terms, [Partition.EARNED]), cut):
            for index, each in enumerate(remaining):
                count = min(each.head.total, min(left, reserve) // (len(remaining) - index))
                counts.append((each, count))
                left -= count
        short = [(each, count) for each, count in counts if len(each.newest) < count * _SIZE]
        read = read_newest(tx, scope, [(each.head, count) for each, count in short], chunk_size)
        for (each, _), body in zip(short, read, strict=True):
            reader.keep_postings(each, body)
        for each, count in counts:
            body = each.newest[max(0, len(each.newest) - count * _SIZE) :]
            bodies.setdefault(each.head.term & ~LOW_BYTE, []).append(body)
    work.postings += budget - left
    return _summed(bodies, promise) if bodies else (NO_IDS, NO_IDS)


def _summed(bodies: dict[int, list[bytes]], promise: Callable[[int], float]) -> tuple[Ids, Ids]:
    """Each id above its weight in one integer, since numpy sorts those fastest by far."""
    postings = np.frombuffer(b"".join(chain.from_iterable(bodies.values())), POSTING)
    factors = np.array([round(promise(term) * _PRECISION) for term in bodies], np.int64)
    packed = factors.repeat([sum(map(len, parts)) // _SIZE for parts in bodies.values()])
    packed *= postings["weight"]
    ids = postings["id"].astype(np.int64)
    ids <<= _WEIGHT_BITS
    packed |= ids
    packed.sort()
    np.right_shift(packed, _WEIGHT_BITS, out=ids)
    packed &= (1 << _WEIGHT_BITS) - 1
    starts = run_starts(ids)
    totals = np.zeros(len(packed) + 1, np.int64)
    packed.cumsum(out=totals[1:])
    distances = totals.take(starts)
    distances[:-1] -= distances[1:]
    distances[-1:] -= totals[-1]
    return ids.take(starts), distances
