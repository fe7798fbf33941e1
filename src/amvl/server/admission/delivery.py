"""Sends a reply, and holds the shares that it counts against until the client has taken it."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AsyncExitStack, contextmanager

import anyio
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

UNREAD_BYTES = 128 * 2**20
PIECE_BYTES = 2**17
_REPLY_SECONDS = 60


class Delivery(StreamingResponse):
    """`held` is released when the client has had the last byte, has left, or is out of time."""

    def __init__(
        self,
        pieces: AsyncIterator[bytes],
        status: int,
        headers: Mapping[str, str],
        held: AsyncExitStack,
    ) -> None:
        super().__init__(pieces, status, headers)
        self._held = held

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # A stream has no length, and lasts as long as its source. The server closes a connection
        # whose reply is cut short.
        seconds = _REPLY_SECONDS if "content-length" in self.headers else None
        async with self._held:
            with until_client_leaves(receive), anyio.move_on_after(seconds):
                await self.stream_response(send)


async def in_pieces(body: bytes | bytearray | memoryview) -> AsyncIterator[bytes]:
    """Sent whole, a body that its client does not read would sit uncounted in a socket's buffer."""
    for start in range(0, len(body), PIECE_BYTES):
        yield bytes(body[start : start + PIECE_BYTES])


@contextmanager
def until_client_leaves(receive: Receive) -> Iterator[None]:
    """Ends the block quietly if it does. Any unread part of the request's body is thrown away."""

    async def watch() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        block.cancel()

    with anyio.CancelScope() as block:
        watcher = asyncio.create_task(watch())
        try:
            yield
        finally:
            watcher.cancel()
