"""Filters on metadata that is drawn at random, and so has nothing to do with any query."""

from collections.abc import Callable
from typing import Any

VALUES = 10_000

Where = dict[str, Any]


def metadata(number: int) -> Where:
    return {"n": number, "group": f"group-{number % 100}"}


def _tenth(number: int) -> Where:
    low = number - number % (VALUES // 10)
    return {"n": {"$gte": low, "$lt": low + VALUES // 10}}


BY_SHARE: dict[str, Callable[[int], Where]] = {
    "0.01%": lambda number: {"n": number},
    "1%": lambda number: {"group": metadata(number)["group"]},
    "10%": _tenth,
    "100%": lambda number: {"n": {"$gte": 0}},
}
"""For each share of the store, the filter of that width that a memory with `number` passes."""
