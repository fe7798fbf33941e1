"""Flat records that are messages of a chat, and what a field named `user` means in them."""

from amvl.importers.fields import FIELDS, plain, take
from amvl.importers.items import Json, Unreadable, UserIs
from amvl.importers.readers import chats

_TEXTS = ("text", "content", "message", "body")
_ROOMS = ("channel", "channelid", "channelname", "room", "roomid", "thread")
_SIGNS = {
    *(*_ROOMS, *FIELDS["conversation"]),
    *("message", "role", "sender", "speaker", "time", "timestamp", "ts"),
}
_ASSISTANTS = ("assistant", "ai", "bot", "model")
_UNSAID = {
    *("reasoning", "reasoningcontent", "reasoningdetails", "thinking", "thinkingblocks"),
    *("toolcalls", "functioncall"),
}
"""Fields beside a message's text that nobody said, and that would be kept as metadata."""
_ROOMS_WATCHED = 250_000


def is_message(record: Json, text_field: str) -> bool:
    """Someone's words, with a sign of a chat. A fact or a note is stored as it was written."""
    names = set(map(plain, record))
    has_person = not names.isdisjoint((*FIELDS["speaker"], *FIELDS["user"]))
    return plain(text_field) in _TEXTS and has_person and not names.isdisjoint(_SIGNS)


def captured(arguments: Json, role: str) -> Json | None:
    """A message's arguments as the capture path leaves them, or None if nothing is left."""
    speaker = arguments["speaker"]
    metadata = {n: v for n, v in arguments["metadata"].items() if plain(n) not in _UNSAID}
    if role not in chats.SPOKEN_ROLES:  # The file does not say, so no role is stored.
        taken_for = "assistant" if plain(str(speaker)) in _ASSISTANTS else "user"
        said = chats.captured(taken_for, arguments["text"])
        return said and arguments | {"text": said["text"], "metadata": metadata}
    name = take(dict(metadata), ("name",)) if speaker == role else speaker
    said = chats.captured(role, arguments["text"], None if name is None else str(name), metadata)
    return said and arguments | said


class Users:
    """In a chat with no other speaker, `user` may own the message, or only have said it."""

    def __init__(self, told: UserIs | None) -> None:
        self._told = told
        self._first: dict[str, str] = {}

    def is_speaker(self, record: Json, text_field: str, arguments: Json) -> bool:
        """Unless told, the user is an owner until two of them share a conversation."""
        if self._told is not None or arguments["speaker"] is not None:
            return self._told == "speaker"
        user = take(dict(record), ("user",))
        is_owned = take(dict(record), ("scope", "userid")) is not None
        if user is None or is_owned or not is_message(record, text_field):
            return False
        room = str([arguments["conversation"], take(dict(record), _ROOMS)])
        if (first := self._first.get(room, str(user))) != str(user):
            raise Unreadable(
                f"the users {first[:60]!r} and {str(user)[:60]!r} may be speakers in one chat, or "
                "each the owner of a scope; say which with --user-is speaker or --user-is owner"
            )
        if len(self._first) < _ROOMS_WATCHED:
            self._first[room] = first
        return False
