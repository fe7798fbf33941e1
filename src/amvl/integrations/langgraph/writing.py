"""Puts and deletes. Each put is the next version of its key, so racing puts leave one value."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from langgraph.store.base import PutOp

import amvl
from amvl.integrations.langgraph import items, namespaces

_KEYS_AT_ONCE = 1000


def apply(store: amvl.Store, ops: Iterable[PutOp], fields: Sequence[str]) -> None:
    """Of several operations on one key, the last holds."""
    by_scope: dict[str, dict[str, PutOp]] = {}
    for op in ops:
        by_scope.setdefault(namespaces.scope_name(op.namespace), {})[items.memory_key(op.key)] = op
    plans = []
    for name, own in by_scope.items():  # First, so that a value that is not JSON changes nothing.
        now = (scope := store.scope(name)).now()
        puts = [items.to_memory(op, fields, now) for op in own.values() if op.value is not None]
        plans.append((scope, puts, [key for key, op in own.items() if op.value is None]))
    for scope, puts, deleted in plans:
        if puts:
            _put(scope, puts)
        for where in _filters_for(deleted):
            scope.delete_where(where)


def erase_expired(scope: amvl.Scope, memories: Iterable[amvl.Memory]) -> int:
    """Erase those that have expired, with their older versions, and return how many."""
    expired = {m.key: m.at for m in memories if m.state == "expired" and m.key is not None}
    for where in _filters_for(list(expired)):
        scope.delete_where(where, until=max(expired.values()))  # Spares a key put again since.
    return len(expired)


def _put(scope: amvl.Scope, puts: list[dict[str, Any]]) -> None:
    new = {put["key"]: put["metadata"] for put in puts}
    for where in _filters_for(list(new)):
        for memory in scope.list(where=where):
            if (metadata := new.pop(memory.key, None)) and items.CREATED in memory.metadata:
                metadata[items.CREATED] = memory.metadata[items.CREATED]
    for where in _filters_for(list(new)):  # A key that had expired begins again.
        erase_expired(scope, scope.list(where=where, state=None))
    scope.add_many(puts)


def _filters_for(keys: list[str]) -> Iterator[dict[str, Any]]:
    for start in range(0, len(keys), _KEYS_AT_ONCE):
        yield {items.KEY: {"$in": keys[start : start + _KEYS_AT_ONCE]}}
