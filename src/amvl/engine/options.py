"""The keyword arguments that `Store` and `Scope` share, and their checks."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, TypedDict

from numpy.typing import ArrayLike

from amvl import limits, validation
from amvl.engine.recalling import Question
from amvl.errors import InvalidInput
from amvl.filters import clauses
from amvl.records import Budget

Where = Mapping[str, Any]

DEFAULT_MAX_TOKENS = 1000


class SearchOptions(TypedDict, total=False):
    where: Where | None
    """A filter on metadata, such as `{"topic": "food", "n": {"$gte": 10}}`."""
    since: datetime | None
    until: datetime | None
    as_of: datetime | None
    """Search what was current then, superseded and expired memories included."""
    min_score: float | None
    budget: int | Budget | None
    """For this request only: vectors to scan, with the rest in proportion; or a whole `Budget`."""
    vector: ArrayLike | None
    """The query's embedding, if you have it already."""
    learn: bool
    """Reward relevant hits. True by default."""


def question(scopes: Sequence[str], query: object, options: SearchOptions) -> Question:
    for unknown in options.keys() - SearchOptions.__optional_keys__:
        known = ", ".join(SearchOptions.__annotations__)
        raise InvalidInput(f"unknown argument {unknown!r}; a search takes {known}")
    get = options.get
    min_score = get("min_score")
    return Question(
        scopes,
        validation.string("query", query),
        clauses.parse(get("where"), get("since"), get("until")),
        validation.moment("as_of", get("as_of")),
        None if min_score is None else validation.number("min_score", min_score),
        get("budget"),
        get("vector"),
        validation.flag("learn", get("learn", True)),
    )


def scope_names(scopes: object, most: int = limits.SCOPES_PER_REQUEST) -> list[str]:
    if not isinstance(scopes, list | tuple | set | frozenset):
        raise validation.wrong_type("scopes", "a list of names", scopes)
    if not 0 < len(scopes) <= most:
        raise InvalidInput(f"scopes must have from 1 to {most:,} names")
    return list(dict.fromkeys(validation.name("a scope's name", name) for name in scopes))
