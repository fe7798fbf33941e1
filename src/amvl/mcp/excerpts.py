"""Memories as a model sees them: few fields, and never more than a budget of tokens."""

import json
from bisect import bisect_right
from collections.abc import Iterable
from datetime import tzinfo

from amvl.api.days import day_of
from amvl.records import Memory
from amvl.shapes import Json
from amvl.text import tokens

_FRAME_TOKENS = 150  # For what surrounds the memories, the note on going on included.
_EXCERPT_TOKENS = 250
_METADATA_TOKENS = 100


def text_of(result: object) -> str:
    return json.dumps(result, ensure_ascii=False, separators=(",", ":"))


def _cost(value: object) -> int:
    return tokens.estimate(text_of(value))


def _prefix(text: str, budget: int) -> str:
    sizes = range(min(len(text), 4 * budget) + 1)
    return text[: max(1, bisect_right(sizes, budget, key=lambda size: _cost(text[:size])) - 1)]


def _facts(memory: Memory, timezone: tzinfo | None) -> Json:
    small = _cost(memory.metadata) <= _METADATA_TOKENS
    optional = {
        "key": memory.key and _prefix(memory.key, 30),
        "speaker": memory.speaker and _prefix(memory.speaker, 30),
        "pinned": memory.pinned,
        "state": memory.state != "active" and memory.state,
        "kind": memory.kind != "original" and memory.kind,
        "summary": memory.summary,
        "metadata": memory.metadata if small else "too large to show",
    }
    known = {name: value for name, value in optional.items() if value}
    return {"id": memory.id, "date": day_of(memory, timezone), **known}


def excerpt(memory: Memory, timezone: tzinfo | None, passage: str | None = None) -> Json:
    text = _prefix(passage or memory.text, _EXCERPT_TOKENS)
    if len(text) == len(memory.text):
        return _facts(memory, timezone) | {"text": text}
    cut = f"part of {len(memory.text):,} characters; get_memory reads all of it"
    return _facts(memory, timezone) | {"text": text, "cut": cut}


def text_from(memory: Memory, timezone: tzinfo | None, offset: int, budget: int) -> Json:
    """As much of one memory's text as fits, from `offset` on."""
    facts = _facts(memory, timezone)
    text = _prefix(memory.text[offset:], budget - _FRAME_TOKENS - _cost(facts))
    if (end := offset + len(text)) >= len(memory.text):
        return facts | {"text": text}
    cut = f"stopped at character {end} of {len(memory.text)}; call again with offset={end}"
    return facts | {"text": text, "cut": cut, "next_offset": end}


def fit(excerpts: Iterable[Json], budget: int) -> list[Json]:
    """The first of these that fit. Even the smallest budget has room for one."""
    kept, left = [], budget - _FRAME_TOKENS
    for each in excerpts:
        if (left := left - _cost(each) - 1) < 0:
            break
        kept.append(each)
    return kept
