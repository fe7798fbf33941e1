"""LangGraph's filters: an exact test, and a `where` that lets amvl's index do most of the work.

LangGraph compares as Python does (`True == 1`, and `"10" > 9` by way of `float`), and amvl by type.
So each scalar of a value is indexed under its path as a stand-in that is the same whenever
LangGraph could find two scalars equal. The `where` may admit too many, and never too few.

A name with dots is a path to LangGraph's `SqliteStore`, and a plain name to its `InMemoryStore`.
Here it is the field of that name if the value has one, and otherwise the path.
"""

import json
import math
import operator
from collections.abc import Iterator, Mapping
from hashlib import blake2b
from itertools import islice
from typing import Any

import amvl

Path = tuple[str, ...]

_ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
_OPERATORS = ("$eq", "$ne", *_ORDERINGS)
_WIDE = "wide"
"""Marks a value with too many scalars to index. Every `where` admits it."""
_MOST_FIELDS = 256
_MOST_TESTS = 64
_LARGEST = 1e300  # amvl stores no infinity.


def fields(value: Mapping[str, Any]) -> dict[str, Any]:
    """The metadata that `where` tests."""
    found = dict(islice(_scalars(value, ()), _MOST_FIELDS + 1))
    return found if len(found) <= _MOST_FIELDS else {_WIDE: True}


def where(filter: Mapping[str, Any] | None) -> dict[str, Any] | None:
    if not filter:
        return None
    tests = [test for name, wanted in filter.items() for test in _either(name, wanted)]
    return {"$or": [{"$and": tests[:_MOST_TESTS]}, {_WIDE: True}]} if tests else None


def passes(value: Mapping[str, Any], filter: Mapping[str, Any] | None) -> bool:
    return not filter or all(_matches(_field(value, n), wanted) for n, wanted in filter.items())


def _dotted(name: str) -> Path:
    return tuple(str(name).split("."))


def _field(value: Mapping[str, Any], name: str) -> Any:
    if name in value:
        return value[name]
    inner: Any = value
    for step in _dotted(name):
        inner = inner.get(step) if isinstance(inner, Mapping) else None
    return inner


def _matches(value: Any, wanted: Any) -> bool:
    if _has_operators(wanted):
        return all(_compare(value, name, operand) for name, operand in wanted.items())
    if isinstance(wanted, dict):
        inner = wanted.items()
        return isinstance(value, dict) and all(_matches(value.get(n), each) for n, each in inner)
    if isinstance(wanted, list | tuple):
        alike = isinstance(value, list) and len(value) == len(wanted)
        return alike and all(map(_matches, value, wanted))
    return bool(value == wanted)


def _compare(value: Any, name: str, operand: Any) -> bool:
    if name in _ORDERINGS:
        return bool(_ORDERINGS[name](_number(value), _number(operand)))
    return bool(value == operand) == (name == "$eq")


def _has_operators(wanted: Any) -> bool:
    if not isinstance(wanted, dict) or not any(str(name).startswith("$") for name in wanted):
        return False
    for name, operand in wanted.items():
        if name not in _OPERATORS:
            raise amvl.InvalidInput(f"unknown operator {name!r}; use {', '.join(_OPERATORS)}")
        if name in _ORDERINGS and math.isnan(_number(operand)):
            raise amvl.InvalidInput(f"{name} takes a number, not {operand!r}")
    return True


def _number(value: Any) -> float:
    """NaN, which is in no order with anything, for what is not a number."""
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def _stand_in(value: Any) -> float | str | None:
    if not math.isnan(number := _number(value)):
        return max(-_LARGEST, min(number, _LARGEST))
    if isinstance(value, str):
        return blake2b(value.encode(errors="surrogatepass"), digest_size=8).hexdigest()
    return None


def _scalars(value: Any, path: Path) -> Iterator[tuple[str, float | str]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _scalars(inner, (*path, name))
    elif (stand_in := _stand_in(value)) is not None:
        yield json.dumps(path), stand_in


def _either(name: str, wanted: Any) -> Iterator[dict[str, Any]]:
    """The tests of one of a filter's names, each met by the field or by the path."""
    plain, nested = _tests(wanted, (name,)), _tests(wanted, _dotted(name))
    for one, other in zip(plain, nested, strict=True):
        yield one if one == other else {"$or": [one, other]}


def _tests(wanted: Any, path: Path) -> Iterator[dict[str, Any]]:
    if _has_operators(wanted):
        for name, operand in wanted.items():
            if name == "$eq":
                yield from ({field: stand_in} for field, stand_in in _scalars(operand, path))
            elif name in _ORDERINGS and abs(bound := _number(operand)) < _LARGEST:
                yield {json.dumps(path): {name: bound}}
    elif isinstance(wanted, dict):
        for name, inner in wanted.items():
            yield from _tests(inner, (*path, name))
    else:
        yield from _tests({"$eq": wanted}, path)
