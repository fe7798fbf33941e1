"""The `where` language, parsed into a tree that can say exactly whether a memory matches."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from amvl import limits
from amvl._util import validation
from amvl.errors import InvalidInput
from amvl.filters.codes import encode

# The engine's own fields. No metadata can have a NUL in a name.
AT = "\0at"
FIRST_SAID = "\0first"
ENDS_AT = "\0ends"

_ORDERINGS: dict[str, Callable[[Any, Any], bool]] = {
    "$gt": operator.gt,
    "$gte": operator.ge,
    "$lt": operator.lt,
    "$lte": operator.le,
}
_OPERATORS = "$eq, $ne, $gt, $gte, $lt, $lte, $in, $nin"


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


@dataclass(frozen=True, slots=True)
class OneOf:
    """`$eq` and `$in`; negated, `$ne` and `$nin`, which an absent field satisfies."""

    field: str
    codes: frozenset[bytes]
    negated: bool = False

    def matches(self, fields: Mapping[str, Any]) -> bool:
        found = self.field in fields and encode(fields[self.field]) in self.codes
        return found != self.negated


@dataclass(frozen=True, slots=True)
class Beyond:
    """An ordering. Numbers compare with numbers and text with text; nothing else matches."""

    field: str
    operator: str
    bound: str | float

    def matches(self, fields: Mapping[str, Any]) -> bool:
        value = fields.get(self.field)
        alike = isinstance(value, str) if isinstance(self.bound, str) else _is_number(value)
        return alike and _ORDERINGS[self.operator](value, self.bound)


@dataclass(frozen=True, slots=True)
class Absent:
    field: str

    def matches(self, fields: Mapping[str, Any]) -> bool:
        return fields.get(self.field) is None


@dataclass(frozen=True, slots=True)
class AllOf:
    parts: tuple["Clause", ...]

    def matches(self, fields: Mapping[str, Any]) -> bool:
        return all(part.matches(fields) for part in self.parts)


@dataclass(frozen=True, slots=True)
class AnyOf:
    parts: tuple["Clause", ...]

    def matches(self, fields: Mapping[str, Any]) -> bool:
        return any(part.matches(fields) for part in self.parts)


Clause = OneOf | Beyond | Absent | AllOf | AnyOf


def all_of(*clauses: Clause | None) -> Clause | None:
    """The clauses as one flat conjunction, or None if there are none."""
    parts: list[Clause] = []
    for clause in clauses:
        if clause is not None:
            parts.extend(clause.parts if isinstance(clause, AllOf) else [clause])
    return AllOf(tuple(parts)) if len(parts) > 1 else next(iter(parts), None)


def negates(clause: Clause) -> bool:
    """Whether it can be passed by lacking a field."""
    if isinstance(clause, AllOf | AnyOf):
        return any(map(negates, clause.parts))
    return isinstance(clause, OneOf) and clause.negated


def said_by(moment: int) -> Clause:
    return AnyOf((Beyond(AT, "$lte", moment), Beyond(FIRST_SAID, "$lte", moment)))


def not_ended(moment: int) -> Clause:
    return AnyOf((Absent(ENDS_AT), Beyond(ENDS_AT, "$gt", moment)))


def parse(where: object, since: object = None, until: object = None) -> Clause | None:
    """A caller's filter. The time range includes both ends."""
    if where is None and since is None and until is None:
        return None
    first, last = validation.moment("since", since), validation.moment("until", until)
    return all_of(
        None if where is None else _Parser().filter(where, 1),
        None if first is None else Beyond(AT, "$gte", first),
        None if last is None else Beyond(AT, "$lte", last),
    )


class _Parser:
    def __init__(self) -> None:
        self._clauses = 0
        self._values = 0

    def filter(self, where: object, depth: int) -> Clause | None:
        if not isinstance(where, Mapping):
            raise validation.wrong_type("a filter", 'a mapping such as {"topic": "food"}', where)
        if depth > limits.NESTING:
            raise InvalidInput(f"the filter is nested more than {limits.NESTING} levels deep")
        return all_of(*[self._item(name, test, depth) for name, test in where.items()])

    def _item(self, name: object, test: object, depth: int) -> Clause | None:
        field = validation.string("a field name in the filter", name)
        if field in ("$and", "$or"):
            if not isinstance(test, list | tuple) or not test:
                raise InvalidInput(f"{field} takes a list of one or more filters")
            parts = []
            for part in test:
                if (clause := self.filter(part, depth + 1)) is None:
                    raise InvalidInput(f"{field} holds an empty filter")
                parts.append(clause)
            return all_of(*parts) if field == "$and" else AnyOf(tuple(parts))
        if field.startswith("$"):
            raise InvalidInput(f"unknown operator {field!r}; filters are joined by $and and $or")
        if isinstance(test, Mapping) and any(str(key).startswith("$") for key in test):
            return all_of(*[self._compare(field, key, value) for key, value in test.items()])
        return self._compare(field, "$eq", test)

    def _compare(self, field: str, name: object, operand: object) -> Clause:
        self._clauses += 1
        if self._clauses > limits.FILTER_CLAUSES:
            raise InvalidInput(f"the filter has more than {limits.FILTER_CLAUSES} comparisons")
        what = f"the filter on {field!r}"
        if name in ("$eq", "$ne"):
            code = encode(validation.json_value(what, operand))
            return OneOf(field, frozenset([code]), name == "$ne")
        if name in ("$in", "$nin"):
            if not isinstance(operand, list | tuple | set | frozenset):
                raise validation.wrong_type(f"{name} in {what}", "a list", operand)
            self._values += len(operand)
            if self._values > limits.FILTER_VALUES:
                raise InvalidInput(f"the filter lists more than {limits.FILTER_VALUES:,} values")
            codes = frozenset(encode(validation.json_value(what, value)) for value in operand)
            return OneOf(field, codes, name == "$nin")
        if name not in _ORDERINGS:
            raise InvalidInput(f"unknown operator {name!r} in {what}; use {_OPERATORS}")
        bound = validation.json_value(what, operand)
        if not (isinstance(bound, str) or _is_number(bound)):
            raise validation.wrong_type(f"{name} in {what}", "a number or text", operand)
        return Beyond(field, str(name), bound)
