"""Reading the turns out of a chat's messages, and putting memories in."""

import re
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from typing import Any

from amvl.engine import prompt
from amvl.errors import InvalidInput

Message = dict[str, Any]

PREAMBLE = "Dated notes from earlier conversations follow. Use those that bear on this one."
_INSTRUCTING = ("system", "developer")
_BLOCK = re.compile(
    rf"{prompt.OPENING.strip()}\s*+- \[\d{{4}}-\d\d-\d\d\].*?(?:{prompt.CLOSING}|\Z)", re.DOTALL
)


def digest(*parts: str) -> str:
    return blake2b("\0".join(parts).encode(), digest_size=12).hexdigest()


@dataclass(frozen=True)
class Turn:
    role: str
    text: str

    @cached_property
    def mark(self) -> str:
        """Finds the stored turn when a later request repeats it."""
        return digest(self.role, self.text)


def checked(body: object) -> list[Message]:
    messages = body.get("messages") if isinstance(body, dict) else None
    if not (isinstance(messages, list) and messages and all(type(m) is dict for m in messages)):
        raise InvalidInput("the body must be an object whose messages is a list of objects")
    return messages


def spoken(content: object) -> str:
    """The text of a message, without any block of ours that has come back in it."""
    if isinstance(content, list):
        parts = (part.get("text") for part in content if isinstance(part, dict))
        content = "\n".join(part for part in parts if isinstance(part, str))
    if not isinstance(content, str):
        return ""
    return _BLOCK.sub("", content).replace(PREAMBLE, "").replace("\0", "\ufffd").strip()


def turns(messages: list[Message]) -> tuple[list[Turn], list[Turn]]:
    """What earlier requests have covered, and what the user has said since the last reply."""
    found: list[Turn] = []
    covered = 0
    for message in messages:
        role = message.get("role")
        if role in ("user", "assistant") and (text := spoken(message.get("content"))):
            found.append(Turn(role, text))
        # A closing message of the assistant's is only the start of the reply, not an earlier one.
        if role == "assistant" and message is not messages[-1]:
            covered = len(found)
    return found[:covered], [turn for turn in found[covered:] if turn.role == "user"]


def recent(messages: list[Message], user_turns: int | None) -> list[Message]:
    """Instructions, then the end of the chat. Cutting at a user's turn keeps tool calls whole."""
    starts = [at for at, message in enumerate(messages) if message.get("role") == "user"]
    if user_turns is None or len(starts) <= user_turns:
        return messages
    cut = starts[-user_turns]
    return [m for m in messages[:cut] if m.get("role") in _INSTRUCTING] + messages[cut:]


def with_memories(messages: list[Message], block: str) -> list[Message]:
    """The block joins the system prompt, since some models take only one, and only first."""
    if not block:
        return messages
    note, (first, *rest) = f"{PREAMBLE}\n{block}", messages
    content = first.get("content") if first.get("role") in _INSTRUCTING else None
    if isinstance(content, str):
        return [first | {"content": f"{content}\n\n{note}"}, *rest]
    if isinstance(content, list):
        return [first | {"content": [*content, {"type": "text", "text": note}]}, *rest]
    return [{"role": "system", "content": note}, *messages]
