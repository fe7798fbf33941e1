"""A large reply counts against its owner's share until the client has taken it."""

import asyncio
from contextlib import suppress

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from amvl.server.shares import Owner, Shares

UNREAD_BYTES = 128 * 2**20
PIECE_BYTES = 2**17
_REPLY_SECONDS = 60


class Delivery(Response):
    """Sent in pieces, since the server would take a whole reply at once and keep it for good."""

    def __init__(self, reply: Response, unread: Shares, owner: Owner) -> None:
        super().__init__(reply.body, reply.status_code)
        self.raw_headers = reply.raw_headers
        self._unread, self._owner = unread, owner

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        size = len(self.body)
        self._unread.charge(self._owner, size)
        try:
            with suppress(TimeoutError):  # The server closes a connection whose reply is cut short.
                async with asyncio.timeout(_REPLY_SECONDS):
                    await self._send(send)
        finally:
            self._unread.give_back(self._owner, size)

    async def _send(self, send: Send) -> None:
        head = {"status": self.status_code, "headers": self.raw_headers}
        await send({"type": "http.response.start", **head})
        for start in range(0, len(self.body), PIECE_BYTES):
            end = start + PIECE_BYTES
            piece = {"body": self.body[start:end], "more_body": end < len(self.body)}
            await send({"type": "http.response.body", **piece})
