"""An item is a keyed memory. Its text is what is searched, and its metadata holds the rest.

The value is kept as JSON text, since metadata cannot hold every JSON value (a NUL, for one).
"""

import json
import re
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from hashlib import sha256
from typing import Any, NamedTuple

from langgraph.store.base import PutOp, SearchItem, get_text_at_path

import amvl
from amvl.integrations.langgraph import filters
from amvl.integrations.langgraph.namespaces import Namespace

KEY = "key"
"""The memory's key again, so that a filter can find every version of many keys."""
UNRANKED = "unranked"
TTL = "ttl_minutes"
CREATED = "created_at"
_UPDATED = "updated_at"
_ITEM = "item"

_NO_TEXT = "-"  # A memory must have some.
_LONGEST_PLAIN_KEY = 256


class StoredItem(NamedTuple):
    memory: amvl.Memory
    item: SearchItem

    @property
    def name(self) -> tuple[Namespace, str]:
        return self.item.namespace, self.item.key


def memory_key(key: str) -> str:
    """The key itself if amvl can store it, and otherwise its digest."""
    if 0 < len(key) <= _LONGEST_PLAIN_KEY and key.isprintable() and key[0] != "#":
        return key
    return "#" + sha256(key.encode(errors="surrogatepass")).hexdigest()


def to_memory(op: PutOp, fields: Sequence[str], now: datetime) -> dict[str, Any]:
    """The arguments of `Scope.add`."""
    if not isinstance(op.value, Mapping):
        raise amvl.InvalidInput(f"a value must be a mapping, not {type(op.value).__name__}")
    try:
        item = _storable(json.dumps([op.key, dict(op.value)], ensure_ascii=False))
    except (TypeError, ValueError, RecursionError) as error:
        raise amvl.InvalidInput(f"the value of {op.key!r} is not JSON: {error}") from None
    _, value = json.loads(item)  # Index what a read will return: tuples have become lists.
    paths = fields if op.index is None else op.index or ()
    if not isinstance(paths, list | tuple):
        raise amvl.InvalidInput(f"index must be a list of fields, False or None, not {paths!r}")
    texts = [_unescaped(text) for path in paths for text in get_text_at_path(value, path)]
    text = _storable("\n".join(texts)).strip()
    key, stamp = memory_key(op.key), now.isoformat()
    metadata = {KEY: key, _ITEM: item, CREATED: stamp, _UPDATED: stamp, **filters.fields(value)}
    if not text:
        metadata[UNRANKED] = True
    if op.ttl is not None:
        metadata[TTL] = op.ttl
    expires_at = None if op.ttl is None else _expiry(now, op.ttl)
    return {"text": text or _NO_TEXT, "key": key, "metadata": metadata, "expires_at": expires_at}


def from_memory(
    memory: amvl.Memory, namespace: Namespace, score: float | None = None
) -> StoredItem | None:
    """None for a memory that something else added to the scope."""
    metadata = memory.metadata
    if _ITEM not in metadata or _UPDATED not in metadata:
        return None
    key, value = json.loads(metadata[_ITEM])
    item = SearchItem(namespace, key, value, metadata[CREATED], metadata[_UPDATED], score)
    return StoredItem(memory, item)


def _expiry(now: datetime, minutes: float) -> datetime:
    try:
        if minutes > 0:
            return now + timedelta(minutes=minutes)
    except (TypeError, OverflowError):
        pass
    raise amvl.InvalidInput(f"ttl must be a positive number of minutes, or None, not {minutes!r}")


def _unescaped(text: str) -> str:
    """LangGraph gives an object as JSON, where a line break's letter would join the next word."""
    if not text.startswith(("{", "[")):
        return text
    return re.sub(r"\\(.)", lambda escape: " " if escape[1] in "nrt" else escape[0], text)


def _storable(text: str) -> str:
    """Half a surrogate pair becomes the escape that JSON has for it."""
    return text.replace("\0", " ").encode(errors="backslashreplace").decode()
