"""Requests' bodies: how many bytes are held, and how much is parsed at once.

Parsing holds the interpreter's lock, and what it makes can be a hundred times the size of its
input. So a large body is measured first, and then waits for room to be parsed in.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack, asynccontextmanager
from typing import TypeVar
from weakref import WeakValueDictionary

from starlette.requests import ClientDisconnect, Request

from amvl import limits
from amvl.server.admission.pools import BULK_WAIT_SECONDS, waited_too_long
from amvl.server.admission.shares import Owner, Shares
from amvl.server.http_errors import HttpError

T = TypeVar("T")

SMALL_BYTES = 65_536
"""A connection buffers this much anyway, and it parses in a moment, so it is not counted."""
_HELD_BYTES = 6 * limits.BODY_BYTES
_BODY_SECONDS = 60
_CHUNK_BYTES = 2**18
_FULL = 1000  # The weight of a body that reaches a limit.


class Bodies:
    def __init__(self) -> None:
        self._bytes = Shares(_HELD_BYTES, "room for large requests")
        self._weight = Shares(2 * _FULL, "room for parsing")
        self._parsing: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    @asynccontextmanager
    async def parsed(
        self,
        request: Request,
        owner: Owner,
        parse: Callable[[bytes], T],
        most_values: int = limits.BODY_VALUES,
    ) -> AsyncIterator[tuple[T, int]]:
        """What `parse` makes of the body, and the body's size. Both count until the block ends."""
        with ExitStack() as held:
            body = await self._received(request, owner, held)
            if len(body) <= SMALL_BYTES:
                yield parse(body), len(body)
                return
            amount = await self._throttled(owner, lambda: weight(body, most_values))
            try:
                async with asyncio.timeout(BULK_WAIT_SECONDS):
                    await self._weight.wait_for(owner, amount)
            except TimeoutError:
                raise waited_too_long() from None
            held.callback(self._weight.give_back, owner, amount)
            yield await self._throttled(owner, lambda: parse(body)), len(body)

    async def _received(self, request: Request, owner: Owner, held: ExitStack) -> bytes:
        chunks: list[bytes] = []
        size, counted = 0, SMALL_BYTES

        def make_room(needed: int) -> None:
            nonlocal counted
            if needed > limits.BODY_BYTES:
                raise HttpError(413, f"a body may have at most {limits.BODY_BYTES:,} bytes")
            if needed > counted:
                more = min(max(needed, 2 * counted), limits.BODY_BYTES) - counted
                held.enter_context(self._bytes.held(owner, more))
                counted += more

        make_room(int(request.headers.get("content-length", 0)))
        try:
            async with asyncio.timeout(_BODY_SECONDS):
                async for chunk in request.stream():
                    make_room(size := size + len(chunk))
                    chunks.append(chunk)
            return b"".join(chunks)
        except (TimeoutError, ClientDisconnect):
            raise HttpError(408, f"the body did not arrive in {_BODY_SECONDS} s") from None
        finally:
            chunks.clear()  # A traceback would keep them.

    async def _throttled(self, owner: Owner, work: Callable[[], T]) -> T:
        """One at a time for each key, then a pause as long, so that others get the interpreter."""
        turn, taken = self._parsing.setdefault(owner.key, asyncio.Lock()), 0.0

        def timed() -> T:
            nonlocal taken
            started = time.thread_time()
            try:
                return work()
            finally:
                taken = time.thread_time() - started

        await turn.acquire()
        try:
            return await asyncio.to_thread(timed)
        finally:
            asyncio.get_running_loop().call_later(taken, turn.release)


def weight(body: bytes, most_values: int) -> int:
    """How near JSON comes to its nearest limit, in thousandths. Refuses it past one."""
    commas = containers = 0
    strings: set[int] = set()
    for structure, quoted in _split_at_quotes(body):
        commas += structure.count(b",")
        containers += structure.count(b"[") + structure.count(b"{")
        strings.update(map(hash, quoted))
        counts = (
            (commas + 1, most_values, "values"),
            (len(strings), limits.BODY_STRINGS, "different strings and field names"),
            (containers, limits.BODY_CONTAINERS, "lists and objects"),
        )
        for count, limit, what in counts:
            if count > limit:
                strings.clear()  # A traceback would keep them.
                raise HttpError(413, f"a body may have at most {limit:,} {what}; send it in parts")
    parts = (commas / limits.BODY_VALUES, *(count / limit for count, limit, _ in counts[1:]))
    return max(1, int(_FULL * max(len(body) / limits.BODY_BYTES / 2, *parts)))


def _split_at_quotes(body: bytes) -> Iterator[tuple[bytes, list[bytes]]]:
    """A chunk at a time: what is not in a string, and the strings."""
    inside, escape = 0, b""
    for start in range(0, len(body), _CHUNK_BYTES):
        chunk = (escape + body[start : start + _CHUNK_BYTES]).replace(b"\\\\", b"")
        escape = b"\\" if chunk.endswith(b"\\") else b""
        parts = chunk.replace(b'\\"', b"").split(b'"')
        yield b"".join(parts[inside::2]), parts[1 - inside :: 2]
        inside = (inside + len(parts) - 1) % 2
