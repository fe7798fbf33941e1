"""The text of the upstream's reply, read on its way past. Of several choices, the first."""

from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from amvl.server.chat.messages import Turn, spoken

# A reply of another shape still reaches the client; it is only not remembered.
_UNREADABLE = (ValueError, LookupError, TypeError, AttributeError)


def _turn(content: object) -> Turn | None:
    return Turn("assistant", text) if (text := spoken(content)) else None


def whole(body: bytes) -> Turn | None:
    with suppress(*_UNREADABLE):
        return _turn(from_json(body)["choices"][0]["message"]["content"])
    return None


class Streamed:
    """Takes server-sent events in pieces of any size."""

    def __init__(self) -> None:
        self.done = False
        self._finished = self._failed = False
        self._line = b""
        self._parts: list[str] = []

    def feed(self, chunk: bytes) -> None:
        *lines, self._line = (self._line + chunk).split(b"\n")
        for line in lines:
            field, _, data = line.partition(b":")
            if field != b"data":
                continue
            self.done |= data.strip() == b"[DONE]"
            with suppress(*_UNREADABLE):
                self._read(from_json(data))

    def _read(self, event: dict[str, Any]) -> None:
        self._failed |= bool(event.get("error"))
        for choice in event["choices"]:
            if not choice.get("index"):
                self._finished |= bool(choice.get("finish_reason"))
                if isinstance(text := choice["delta"].get("content"), str):
                    self._parts.append(text)

    def turn(self) -> Turn | None:
        """None for half a reply. Some upstreams mark the end in only one of the two ways."""
        complete = (self.done or self._finished) and not self._failed
        return _turn("".join(self._parts)) if complete else None
