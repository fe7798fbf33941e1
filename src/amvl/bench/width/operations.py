"""The operations on one memory or one page, and what each interface calls them."""

from collections.abc import Callable
from typing import Any, NamedTuple

from amvl.bench.width.subject import TRIAL, Length, Subject

Arguments = dict[str, Any]
Prepare = Callable[[Subject, Length], Arguments]


class Names(NamedTuple):
    """None where an interface lacks the operation."""

    library: str
    cli: str | None = None
    http: str | None = None
    mcp: str | None = None


class Operation(NamedTuple):
    label: str
    names: Names
    prepare: Prepare = lambda subject, length: {}
    """Makes the arguments of one call, and whatever they refer to. It is not timed."""
    lengths: tuple[Length, ...] = ("short",)


_BOTH: tuple[Length, ...] = ("short", "long")
_ADD = Names("add", "add", "POST /v1/memories", "remember")
_PAGE = Names("page", "list --limit 100", "GET /v1/memories", "list_memories")
_TIER = _PAGE._replace(mcp=None)

OPERATIONS = (
    Operation("add", _ADD, lambda s, n: {"text": s.text(n), "metadata": TRIAL}, _BOTH),
    Operation(
        "keyed add",
        _ADD,
        lambda s, n: {"text": s.text(n), "metadata": TRIAL, "key": s.key(n)},
        _BOTH,
    ),
    Operation(
        "get",
        Names("get", "get", "GET /v1/memories/{id}", "get_memory"),
        lambda s, n: {"id": s.held(n)},
        _BOTH,
    ),
    Operation(
        "current",
        Names("current", "current", "GET /v1/current"),
        lambda s, n: {"key": s.key(n)},
        _BOTH,
    ),
    Operation(
        "update",
        Names("update", "update", "PATCH /v1/memories/{id}"),
        lambda s, n: {"id": s.held(n), "text": s.text(n)},
        _BOTH,
    ),
    Operation(
        "feedback",
        Names("feedback", "feedback", "POST /v1/feedback"),
        lambda s, n: {"id": s.held(n), "useful": True},
        _BOTH,
    ),
    Operation(
        "history",
        Names("history", "history", "GET /v1/memories/{id}/history"),
        lambda s, n: {"id": s.held(n)},
        _BOTH,
    ),
    Operation(
        "delete",
        Names("delete", "delete", "DELETE /v1/memories/{id}", "forget"),
        lambda s, n: {"id": s.fresh(n)},
        _BOTH,
    ),
    Operation(
        "delete_where",
        Names("delete_where", "delete", "POST /v1/delete_where"),
        lambda s, n: {"where": s.matched(n)},
        _BOTH,
    ),
    Operation("first page", _PAGE),
    Operation(
        "late page",  # Newest first, since MCP pages no other way.
        _PAGE._replace(cli=None),
        lambda s, _: {"cursor": s.scope.page(limit=120).cursor, "newest_first": True},
    ),
    Operation("filtered page", _PAGE, lambda s, _: {"where": {"topic": 3}}),
    Operation("page of hot", _TIER, lambda s, _: {"tier": "hot"}),
    Operation("page of cold", _TIER, lambda s, _: {"tier": "cold"}),
    Operation(
        "recall",
        Names("recall", "recall", "POST /v1/recall", "recall"),
        lambda s, n: {"query": s.text(n)},
        _BOTH,
    ),
    Operation(
        "context",
        Names("context", "context", "POST /v1/context"),
        lambda s, n: {"query": s.text(n)},
        _BOTH,
    ),
    Operation("pins", Names("pins", "pins", "GET /v1/pins")),
    Operation("stats", Names("stats", "stats", "GET /v1/stats")),
    Operation("open", Names("open")),
)
