"""Slack's export: a folder for each channel, with a file of messages for each day."""

import html
import json
import re
from collections.abc import Sequence

from amvl.engine.write.drafts import Draft
from amvl.errors import InvalidInput
from amvl.importers import dates, lookup
from amvl.importers.items import Entry, Item, Json, LeftOut, Skip
from amvl.importers.readers import chats
from amvl.scope import Scope

DAY_FILE = re.compile(r"\d{4}-\d\d-\d\d\.json")
SIGN = re.compile(rb'"ts"\s*:\s*"\d{10}\.\d{6}"')
"""Tells a day file from what other products name by the day."""
PRIVATE_LISTS = ("dms.json", "groups.json", "mpims.json")

_CONVERSATION = "slack "
_NOTICES = LeftOut("Slack's notices, such as joins")
_SAID = (None, "", "bot_message", "file_share", "me_message", "thread_broadcast")
_TS = re.compile(r"\d{10}\.\d{6}")
_MEMBER = re.compile(r"[UW][A-Z0-9]{2,}")
_MARKUP = re.compile(r"<([@#!]|(?=\w+:))([^<>|\s]+)(?:\|([^<>]*))?>")
_ESCAPE = re.compile("&(?:amp|lt|gt);")


def is_message(record: Json) -> bool:
    """Strictly, since another product's `user` may be an owner, whose words must stay apart."""
    ts, user = record.get("ts"), record.get("user")
    is_slacks = _MEMBER.fullmatch(str(user)) if user else record.get("type") == "message"
    return bool(is_slacks and isinstance(ts, str) and _TS.fullmatch(ts))


class Reader:
    """Keeps members' names from file to file, since not every message carries its author's."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}

    def read(self, place: str, record: Json, channel: str) -> Item:
        if record.get("subtype") not in _SAID:
            return _NOTICES
        try:
            at = dates.parse(ts := str(record["ts"]))
        except InvalidInput as error:
            return Skip(place, str(error))
        member = str(record.get("user") or record.get("bot_id") or "")
        if name := _name(record):
            self._names[member] = name
        marked = _MARKUP.sub(self._plain, chats.spoken(record.get("text")))
        said = chats.captured(
            "assistant" if record.get("bot_id") else "user",
            _ESCAPE.sub(lambda escape: html.unescape(escape[0]), marked),
            self._names.get(member, member),
            {"ts": ts, "member": member},
        )
        if said is None:
            return chats.NO_TEXT
        channel, thread = record.get("channel") or channel, record.get("thread_ts")
        conversation = f"{_CONVERSATION}{channel} {thread or ''}".strip()
        arguments = said | {"at": at, "conversation": conversation}
        # Not by its channel, whose name is lost when a file is moved.
        return Entry(place, arguments, json.dumps(["slack", ts, member]))

    def _plain(self, markup: re.Match[str]) -> str:
        """A mention, a channel or a link, as a reader sees it."""
        sign, target, label = markup.groups()
        if sign:
            shown = label or self._names.get(target, target)
            return f"{'#' if sign == '#' else '@'}{shown.lstrip('@')}"
        if label and label != target.partition(":")[2].lstrip("/") and label != target:
            return f"{label} ({target})"
        return label or target


def _name(record: Json) -> str | None:
    member, bot = (chats.object_of(record.get(part)) for part in ("user_profile", "bot_profile"))
    names = (member.get("real_name"), member.get("display_name"), record.get("username"))
    given = (name for name in (*names, bot.get("name")) if isinstance(name, str))
    return next(filter(None, map(str.strip, given)), None)


def not_yet_stored(scope: Scope, batch: Sequence[Draft]) -> list[Draft]:
    """Without the messages that the scope holds as plain records, which have other ids."""
    stamps = [_stamp(draft) for draft in batch]
    found = lookup.by_metadata(scope, "ts", filter(None, stamps))
    taken = {memory.metadata["ts"] for memory in found if "member" not in memory.metadata}
    return [draft for draft, stamp in zip(batch, stamps, strict=True) if stamp not in taken]


def _stamp(draft: Draft) -> str | None:
    is_slacks = (draft.conversation or "").startswith(_CONVERSATION)
    return str(json.loads(draft.metadata or "{}").get("ts", "")) if is_slacks else None
