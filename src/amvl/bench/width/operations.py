"""The operations on one memory or one page, and what each interface calls them."""

from collections.abc import Callable
from typing import Any, NamedTuple

from amvl.bench.width.subject import TRIAL, Length, Subject

Arguments = dict[str, Any]

NAMES = {
    # The library's method, then the command, the route and the MCP tool, where there is one.
    "add": ("add", "POST /v1/memories", "remember"),
    "get": ("get", "GET /v1/memories/{id}", "get_memory"),
    "current": ("current", "GET /v1/current", None),
    "update": ("update", "PATCH /v1/memories/{id}", None),
    "feedback": ("feedback", "POST /v1/feedback", None),
    "history": ("history", "GET /v1/memories/{id}/history", None),
    "delete": ("delete", "DELETE /v1/memories/{id}", "forget"),
    "delete_where": ("delete", "POST /v1/delete_where", None),
    "page": ("list --limit 100", "GET /v1/memories", "list_memories"),
    "recall": ("recall", "POST /v1/recall", "recall"),
    "context": ("context", "POST /v1/context", None),
    "pins": ("pins", "GET /v1/pins", None),
    "stats": ("stats", "GET /v1/stats", None),
    "open": (None, None, None),
}


class Operation(NamedTuple):
    label: str
    prepare: Callable[[Subject, Length], Arguments] = lambda subject, length: {}
    """Makes the arguments of one call, and whatever they refer to. It is not timed."""
    method: str = ""
    """By default the label."""
    not_in: str = ""
    """An interface that has the method but not these arguments."""

    @property
    def lengths(self) -> tuple[Length, ...]:
        takes_no_text = (self.method or self.label) in ("page", "pins", "stats", "open")
        return ("short",) if takes_no_text else ("short", "long")

    def name(self, interface: str) -> str | None:
        method = self.method or self.label
        names = dict(zip(("library", "cli", "http", "mcp"), (method, *NAMES[method]), strict=True))
        return None if interface == self.not_in else names[interface]


def _late_page(subject: Subject, _: Length) -> Arguments:
    """Newest first, since MCP pages no other way."""
    return {"cursor": subject.scope.page(limit=120).cursor, "newest_first": True}


OPERATIONS = (
    Operation("add", lambda s, n: {"text": s.text(n), "metadata": TRIAL}),
    Operation(
        "keyed add", lambda s, n: {"text": s.text(n), "metadata": TRIAL, "key": s.key(n)}, "add"
    ),
    Operation("get", lambda s, n: {"id": s.held(n)}),
    Operation("current", lambda s, n: {"key": s.key(n)}),
    Operation("update", lambda s, n: {"id": s.held(n), "text": s.text(n)}),
    Operation("feedback", lambda s, n: {"id": s.held(n), "useful": True}),
    Operation("history", lambda s, n: {"id": s.held(n)}),
    Operation("delete", lambda s, n: {"id": s.fresh(n)}),
    Operation("delete_where", lambda s, n: {"where": s.matched(n)}),
    Operation("first page", method="page"),
    Operation("late page", _late_page, "page", not_in="cli"),
    Operation("filtered page", lambda s, _: {"where": {"topic": 3}}, "page"),
    Operation("page of hot", lambda s, _: {"tier": "hot"}, "page", not_in="mcp"),
    Operation("page of cold", lambda s, _: {"tier": "cold"}, "page", not_in="mcp"),
    Operation("recall", lambda s, n: {"query": s.text(n)}),
    Operation("context", lambda s, n: {"query": s.text(n)}),
    Operation("pins"),
    Operation("stats"),
    Operation("open"),
)
