"""The text of the upstream's reply, read on its way past. Of several choices, the first."""

import json
from contextlib import suppress
from typing import Any

from amvl.capture import text_of

# A reply of another shape still reaches the client; it is only not remembered.
_UNREADABLE = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


def _parsed(data: bytes | bytearray) -> Any:
    return json.loads(data.decode(errors="replace"))


def whole(body: bytes | bytearray) -> str:
    with suppress(*_UNREADABLE):
        return text_of(_parsed(body)["choices"][0]["message"]["content"])
    return ""


class Streamed:
    """Takes server-sent events in pieces of any size."""

    def __init__(self) -> None:
        self.done = False
        self._finished = self._failed = False
        self._line = bytearray()
        self._text = bytearray()

    @property
    def size(self) -> int:
        """The bytes that are held."""
        return len(self._line) + len(self._text)

    def feed(self, chunk: bytes) -> None:
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            field, _, data = (self._line + end).partition(b":")
            self._line.clear()
            if field == b"data":
                self.done |= data.strip() == b"[DONE]"
                with suppress(*_UNREADABLE):
                    self._read(_parsed(data))
        self._line += rest

    def _read(self, event: dict[str, Any]) -> None:
        self._failed |= bool(event.get("error"))
        for choice in event["choices"]:
            if not choice.get("index"):
                self._finished |= bool(choice.get("finish_reason"))
                content = choice["delta"].get("content")
                for part in content if isinstance(content, list) else [content]:
                    # The other half of an emoji may be in the next event.
                    self._text += text_of([part]).encode(errors="surrogatepass")

    def text(self) -> str:
        """Empty for half a reply. Some upstreams mark the end in only one of the two ways."""
        complete = (self.done or self._finished) and not self._failed
        return self._text.decode(errors="surrogatepass") if complete else ""
