"""A flat record as a memory: a CSV row, a JSON object, a mem0 memory or a message."""

import json
import re
import unicodedata
from collections import OrderedDict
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
_UNSPOKEN_ROLES = ("system", "tool", "function")
_MEM0_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_COUNTED_TURNS = 250_000  # Equal turns of one time that are further apart count as one.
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
        self._openings: dict[str, str] = {}
        self._repeats: OrderedDict[str, int] = OrderedDict()

    def text_field(self, record: Json) -> str | None:
        spelled = {plain(name): name for name in reversed(record)}
        return next((spelled[name] for name in self._texts if name in spelled), None)

    def read(self, place: str, record: Json, shared: Json | None = None, chat: str = "") -> Found:
        """`shared` has what the enclosing object gives its records, and `chat` is its place."""
        role = next(
            (plain(str(value)) for name, value in record.items() if plain(name) == "role"), ""
        )
        if (
            role in _UNSPOKEN_ROLES
            or (role == "developer" and "content" in map(plain, record))  # Else it is a job.
            or (record.get("tool_calls") and not record.get("content"))
        ):
            return chats.NOT_SPOKEN
        if (name := self.text_field(record)) is None:
            return Unknown(place, f"it has no text field, only: {', '.join(record)[:200]}")
        rest = dict(record)
        body = rest.pop(name)
        if not (text := str(body) if type(body) in (int, float) else chats.spoken(body)):
            if role and isinstance(body, list):
                return chats.NO_TEXT
            kind = Unknown if isinstance(body, dict | bool) else Skip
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
        if name == "memory" and not arguments["key"] and _MEM0_ID.fullmatch(str(rest.get("id"))):
            arguments["key"] = f"mem0 {rest['id']}"  # mem0 changes a memory's text in place.
        said = [user, *(arguments[name] for name in ("text", "speaker", "at", "key"))]
        if role in _SPOKEN_ROLES and arguments["conversation"] is None:
            opening = self._opening(chat, said)
            arguments["conversation"] = f"{self._file[-400:]} {opening[:8]}"
            # With no name to go by, a turn is known by all that came before it.
            return Entry(place, arguments, self._step(opening, said), user)
        return Entry(place, arguments, self._origin(arguments, said, rest.get("id")), user)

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

    def _origin(self, arguments: Json, said: list[Any], id: object) -> str | None:
        """With the text, since ids such as 1, 2, 3 recur from file to file."""
        thread = [said[0], arguments["conversation"], arguments["key"]]
        if id is not None:
            return _digest("id", id, thread, said)
        if thread[1:] == [None, None]:
            # The engine notices a repeat of any other, but only while that is current.
            return arguments["expires_at"] and _digest(said, arguments["metadata"])
        if arguments["at"] is None:
            return _digest(self._step(_digest(thread), None), said)
        # Not by its place, which differs in a later export of the last month, say.
        turn = _digest(thread, said)
        count = self._repeats[turn] = self._repeats.pop(turn, 0) + 1
        if len(self._repeats) > _COUNTED_TURNS:
            self._repeats.popitem(last=False)
        return _digest(turn, count)

    def _opening(self, chat: str, said: list[Any]) -> str:
        """Names a conversation by its first turn, and by how many began so before it."""
        if (name := _digest(said[0], chat)) not in self._openings:
            self._openings[name] = self._step(_digest(said), None)
        return self._openings[name]

    def _step(self, trail: str, content: object) -> str:
        self._trails[trail] = _digest(self._trails.get(trail, trail), content)
        return self._trails[trail]


def _digest(*values: object) -> str:
    spelled = json.dumps(values, default=str, sort_keys=True)
    return blake2b(spelled.encode(), digest_size=12).hexdigest()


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
