"""Of two statements that differ in a detail the query does not name, the newer goes first.

"I live in Oslo" overtakes last year's "I live in Lyon". The rule only reorders: it cannot tell a
change from an addition, so it never hides the older one.
"""

from collections.abc import Sequence
from typing import Protocol

from amvl.records import Hit
from amvl.text.terms import words

MOST_HITS = 32
_COSINE_GAP = 0.12
_SHARE_OF_SHORTER, _SHARE_OF_LONGER = 0.7, 0.5
_LEAD = 1e-4


class Ranked(Protocol):
    hit: Hit
    matched: bytes
    """Which of the query's terms it has."""
    order: tuple[int, int]
    """When it was said, then when it was stored."""


def _restates(newer: set[str], older: set[str]) -> bool:
    shorter, longer = sorted((len(newer), len(older)))
    return len(newer & older) >= max(_SHARE_OF_SHORTER * shorter, _SHARE_OF_LONGER * longer, 1)


def lift_newer(ranked: Sequence[Ranked]) -> None:
    """Raise each restatement's score just above that of the statement which it follows."""
    alike: dict[object, list[Ranked]] = {}
    for item in ranked[:MOST_HITS]:
        alike.setdefault((item.matched, item.hit.memory.speaker), []).append(item)
    for group in alike.values():
        group.sort(key=lambda item: item.order)
        bags: dict[int, set[str]] = {}
        for position, newer in enumerate(item.hit for item in group):
            for earlier in range(position):
                older = group[earlier].hit
                if older.score < newer.score or older.similarity - newer.similarity > _COSINE_GAP:
                    continue
                if (
                    group[earlier].order[0] == group[position].order[0]
                    and older.score > newer.score
                ):
                    continue  # Said at the same moment, so neither is news.
                for index in (earlier, position):
                    if index not in bags:
                        bags[index] = words(group[index].hit.passage)
                if _restates(bags[position], bags[earlier]):
                    newer.parts.recency += older.score + _LEAD - newer.score
                    newer.score = older.score + _LEAD
