"""Requests that a client makes for itself: titles, tags, follow-ups, search queries, summaries."""

from collections.abc import Mapping, Sequence
from typing import Any

from amvl.capture._patterns import Pattern
from amvl.capture._turns import text_of

_OPEN_WEBUI = Pattern(r"(?s)### Task:\s++(?!Respond to the user query).*\n<(?:chat_history|text)>")


def is_background(messages: Sequence[Mapping[str, Any]]) -> bool:
    """Whether a client, not a person, made the request that these messages end with."""
    asked = next((m for m in reversed(messages) if m.get("role") == "user"), {})
    return bool(_OPEN_WEBUI.re.match(text_of(asked.get("content")).strip()))
