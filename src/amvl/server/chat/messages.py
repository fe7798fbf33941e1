"""The messages that go upstream: which are sent, and where the memories go."""

from typing import Any

from amvl.capture import PREAMBLE

Message = dict[str, Any]

_INSTRUCTING = ("system", "developer")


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
