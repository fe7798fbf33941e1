"""The fields of a flat record, by the names that files give them."""

import re
import unicodedata
from functools import lru_cache
from typing import Any

from amvl.importers.items import Hints, Json

_TEXT = ("text", "memory", "content", "message", "body", "note", "fact")
FIELDS = {
    "user": ("scope", "userid", "user"),
    "speaker": ("speaker", "role", "sender", "author"),
    "conversation": ("conversation", "conversationid", "sessionid", "threadid", "chatid"),
    "at": ("at", "timestamp", "createdat", "createtime", "created", "datetime", "date", "time"),
    "expires_at": ("expiresat", "expirationdate"),
    "key": ("key",),
    "importance": ("importance",),
    "volatility": ("volatility",),
    "pinned": ("pinned",),
}
"""The names that each goes by, best first."""

_ABSENT = ("", "null", "NULL", "None", "NaN", "N/A", "n/a", "#N/A", "\\N", "-")


@lru_cache(maxsize=1024)
def plain(name: str) -> str:
    """`User ID`, `user_id` and `userId` are one name."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def text_names(hints: Hints) -> tuple[str, ...]:
    return _TEXT if hints.text_field is None else (plain(hints.text_field),)


def take(record: Json, names: tuple[str, ...]) -> Any:
    """Remove and return the first of these fields that has a simple value."""
    spelled = {plain(name): name for name in reversed(record)}
    for name in names:
        if name in spelled and not isinstance(record[spelled[name]], dict | list):
            value = record.pop(spelled[name])
            if isinstance(value, str):
                value = value.strip()
            if value is not None and value not in _ABSENT:
                return value
    return None
