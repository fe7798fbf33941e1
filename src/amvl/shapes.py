"""The JSON form of each record, the same in every front end. Times are ISO 8601, in UTC.

It follows from the record's fields. `dataclasses.asdict` would take longer than a search.
"""

from collections.abc import Callable
from dataclasses import fields
from datetime import datetime
from functools import cache
from operator import attrgetter
from types import UnionType
from typing import Any, get_args, get_origin

from amvl._util.times import spelled as time

Json = dict[str, Any]
_Convert = Callable[[Any], Any]


def _converter(hint: Any) -> _Convert | None:
    """None if values of this type are JSON already."""
    if isinstance(hint, UnionType):
        return next(filter(None, map(_converter, get_args(hint))), None)
    if get_origin(hint) in (list, tuple):
        each = _converter(get_args(hint)[0])
        return list if each is None else lambda items: list(map(each, items))
    if hasattr(hint, "__dataclass_fields__"):
        return _shaper(hint)
    return time if hint is datetime else None


@cache
def _shaper(kind: Any) -> Callable[[Any], Json]:
    names = [field.name for field in fields(kind)]
    values = attrgetter(*names)
    converters = [(f.name, convert) for f in fields(kind) if (convert := _converter(f.type))]

    def shape(record: object) -> Json:
        found = dict(zip(names, values(record), strict=True))
        for name, convert in converters:
            if (value := found[name]) is not None:
                found[name] = convert(value)
        return found

    return shape


def of(record: object) -> Json:
    """Any record that amvl returns."""
    kind: Any = type(record)
    return _shaper(kind)(record)


memory = hit = work = recall = context = stats = page = key = of
