"""A flat record as a memory: a CSV row, a JSON object, a mem0 memory or a message."""

import json
import re
import unicodedata
from contextlib import suppress
from functools import lru_cache
from hashlib import blake2b
from typing import Any

from amvl.errors import InvalidInput
from amvl.importers import chats, moments
from amvl.importers.found import Entry, Found, Hints, Json, Skip, Unknown, Unreadable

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

_SPOKEN_ROLES = ("user", "assistant")
_UNSPOKEN_ROLES = ("system", "developer", "tool", "function")
_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_ABSENT = ("", "null", "NULL", "None", "NaN", "N/A", "n/a", "#N/A", "\\N", "-")
_CLOCK = re.compile(r"\d\d?:\d\d")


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


class Rows:
    """Reads one file's records, and keeps its place in each conversation and key."""

    def __init__(self, hints: Hints, file: str) -> None:
        self._hints, self._file = hints, file
        self._texts = text_names(hints)
        self._trails: dict[str, str] = {}

    def text_field(self, record: Json) -> str | None:
        spelled = {plain(name): name for name in reversed(record)}
        return next((spelled[name] for name in self._texts if name in spelled), None)

    def read(self, place: str, record: Json, shared: Json | None = None, chat: str = "") -> Found:
        """`shared` has what the enclosing object gives its records, and `chat` is its place."""
        role = next(
            (plain(str(value)) for name, value in record.items() if plain(name) == "role"), ""
        )
        if role in _UNSPOKEN_ROLES or (record.get("tool_calls") and not record.get("content")):
            return chats.NOT_SPOKEN
        if (name := self.text_field(record)) is None:
            return Unknown(place, f"it has no text field, only: {', '.join(record)[:200]}")
        rest = dict(record)
        said = rest.pop(name)
        if not (text := str(said) if type(said) in (int, float) else chats.spoken(said)):
            if role and isinstance(said, list):
                return chats.NO_TEXT
            kind = Unknown if isinstance(said, dict | bool) else Skip
            return kind(place, f"{name} holds no text")
        try:
            arguments = self._arguments(rest, shared or {}) | {"text": text}
        except InvalidInput as error:
            return Skip(place, str(error))
        except Unreadable as error:
            raise Unreadable(f"{place}: {error}") from None
        user = arguments.pop("user")
        if role in _SPOKEN_ROLES and plain(str(arguments["speaker"])) == role:
            arguments["speaker"] = role
        if is_unnamed := role in _SPOKEN_ROLES and arguments["conversation"] is None:
            arguments["conversation"] = f"{self._file[-400:]} {chat}".strip()
        origin = self._origin(arguments, user, rest.get("id"), chat if is_unnamed else None)
        return Entry(place, arguments, origin, user)

    def _arguments(self, rest: Json, shared: Json) -> Json:
        found = {field: take(rest, names) for field, names in FIELDS.items()}
        found |= {field: value for field, value in shared.items() if found[field] is None}
        if isinstance(found["at"], str) and ":" not in found["at"]:
            clocks = [n for n in rest if plain(n) == "time" and _CLOCK.match(str(rest[n]).strip())]
            if clocks:
                found["at"] += f" {rest.pop(clocks[0])}"
        for field in ("at", "expires_at"):
            found[field] = moments.parse(found[field], self._hints.date_order)
        found["pinned"] = _FLAGS.get(str(found["pinned"]).lower(), found["pinned"])
        if isinstance(number := found["importance"], str):
            with suppress(ValueError):  # The engine says what is wrong with it.
                found["importance"] = float(number.replace(",", "."))
        return found | {"metadata": _metadata(rest)}

    def _origin(self, arguments: Json, user: object, id: object, chat: str | None) -> str | None:
        """With the text, since ids such as 1, 2, 3 recur from file to file."""
        said = [user, *(arguments[name] for name in ("text", "speaker", "at", "key"))]
        if chat is not None:
            # With no name to go by, a turn is known by all that came before it.
            return self._step(["chat", user, chat], said)
        thread = [user, arguments["conversation"], arguments["key"]]
        if id is not None:
            return _spelled(["id", id, thread, said])
        if thread[1:] != [None, None]:
            return _spelled([self._step(thread, None), said])
        # The engine notices a repeat of any other, but only while that is current.
        return arguments["expires_at"] and _spelled([said, arguments["metadata"]])

    def _step(self, thread: list[Any], content: object) -> str:
        name = _spelled(thread)
        trail = _spelled([self._trails.get(name, name), content])
        self._trails[name] = blake2b(trail.encode(), digest_size=12).hexdigest()
        return self._trails[name]


def _spelled(value: object) -> str:
    return json.dumps(value, default=str, sort_keys=True)


def _metadata(rest: Json) -> Json:
    """The other fields, joined by those of a `metadata` field, which a CSV holds as JSON."""
    fields = {name: value for name, value in rest.items() if value not in (None, "")}
    own = fields.get("metadata")
    if isinstance(own, str):
        with suppress(ValueError, RecursionError):
            own = json.loads(own)
    others = {name: value for name, value in fields.items() if name != "metadata"}
    if not isinstance(own, dict):
        return fields
    return others | own if others.keys().isdisjoint(own) else others | {"metadata": own}
