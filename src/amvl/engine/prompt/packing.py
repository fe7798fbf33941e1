"""The block of memories that goes into a prompt."""

import re
from collections.abc import Callable
from datetime import date

from amvl.capture import CLOSING, OPENING
from amvl.engine.search.request import Match
from amvl.records import Hit, Memory
from amvl.text import tokens
from amvl.text.printable import printable

_DELIMITER = re.compile(r"<(?=[\s/]*+memories)", re.IGNORECASE)


def line(hit: Hit, day: date) -> str:
    """One dated item. A memory cannot close the block or pose as another item."""
    memory, text = hit.memory, hit.passage.strip()
    if len(hit.passage) < len(memory.text):
        text = f"… {text} …"
    if memory.speaker and not text.startswith(f"{memory.speaker}:"):
        text = f"{memory.speaker}: {text}"
    text = _DELIMITER.sub("&lt;", printable(text)).replace("\n", "\n  ")
    return f"- [{day.isoformat()}] {text}\n"


def condensed(found: list[Match]) -> list[Match]:
    """Where a summary was found too, it stands in for all but the best of what it covers."""
    summaries = {item.row.id for item in found if item.row.kind == "summary"}
    if not summaries:
        return found
    best: dict[str | None, Match] = {}
    return [
        item
        for item in found
        if item.row.summary not in summaries
        or item.hit.memory.state != "summarised"
        or best.setdefault(item.row.summary, item) is item
    ]


def pack(
    hits: list[Hit], max_tokens: int, max_memories: int, day_of: Callable[[Memory], date]
) -> tuple[str, list[int]]:
    """The block, and the positions of the hits that fit in it, taken in order."""
    left = max_tokens - tokens.estimate(OPENING + CLOSING)
    lines = []
    kept: list[int] = []
    for position, hit in enumerate(hits):
        if len(kept) < max_memories and tokens.estimate(hit.passage) <= left:
            item = line(hit, day_of(hit.memory))
            if (cost := tokens.estimate(item)) <= left:
                left -= cost
                lines.append(item)
                kept.append(position)
    return "".join([OPENING, *lines, CLOSING]) if lines else "", kept
