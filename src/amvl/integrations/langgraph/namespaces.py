"""A namespace is a scope: `("users", "a/b")` is `langgraph/users/a%2Fb/`.

Each label ends with a slash, so the scopes under a namespace are those that begin with its name.
"""

import re
from collections.abc import Iterator
from itertools import groupby, islice, takewhile
from urllib.parse import quote, unquote

from langgraph.store.base import ListNamespacesOp, MatchCondition

import amvl

Namespace = tuple[str, ...]

_ROOT = "langgraph/"
_UNSAFE = re.compile("[%/\0\ud800-\udfff]")


def scope_name(namespace: Namespace) -> str:
    return _ROOT + "".join(f"{_UNSAFE.sub(_escape, label)}/" for label in namespace)


def _escape(match: re.Match[str]) -> str:
    return quote(match[0], safe="", errors="surrogatepass")


def under(store: amvl.Store, prefix: Namespace) -> dict[str, Namespace]:
    """The namespaces that begin with `prefix`, by scope. Some may hold nothing by now."""
    found = {}
    for name in store.scopes(prefix=scope_name(prefix)):
        try:
            namespace = tuple(unquote(p, errors="surrogatepass") for p in name.split("/")[1:-1])
        except UnicodeDecodeError:
            continue
        if scope_name(namespace) == name:  # Otherwise it only looks like one of ours.
            found[name] = namespace
    return found


def listed(store: amvl.Store, op: ListNamespacesOp) -> list[Namespace]:
    conditions = op.match_conditions or ()
    start = next((c.path for c in conditions if c.match_type == "prefix"), ())
    candidates = under(store, tuple(takewhile(lambda label: label != "*", start))).values()
    matching = sorted(each for each in candidates if all(_fits(each, c) for c in conditions))

    def in_use() -> Iterator[Namespace]:
        for head, group in groupby(matching, lambda namespace: namespace[: op.max_depth]):
            if any(store.scope(scope_name(each)).page(limit=1).memories for each in group):
                yield head

    return list(islice(in_use(), op.offset, op.offset + op.limit))


def _fits(namespace: Namespace, condition: MatchCondition) -> bool:
    kind, path = condition
    if kind not in ("prefix", "suffix"):
        raise amvl.InvalidInput(f"match_type must be prefix or suffix, not {kind!r}")
    if len(namespace) < len(path):
        return False
    part = namespace if kind == "prefix" else namespace[len(namespace) - len(path) :]
    return all(wanted in ("*", label) for wanted, label in zip(path, part, strict=False))
