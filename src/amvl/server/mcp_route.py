"""MCP at `/mcp`. It keeps no sessions, so any gateway can take any request."""

from collections.abc import Callable
from typing import Any, TypeVar

from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Message

from amvl import limits
from amvl.access import Caller
from amvl.mcp import service
from amvl.server.gateway import Gateway, check_query

T = TypeVar("T")


class McpRoute:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self.sessions = StreamableHTTPSessionManager(
            service.build(self._run, gateway.metrics.search),
            json_response=True,
            stateless=True,
            max_request_body_size=limits.BODY_BYTES,
        )

    async def _run(self, request: Any, work: Callable[[Caller], T], writes: bool) -> T:
        lane = self._gateway.writes if writes else self._gateway.reads
        return await lane.run(lambda: work(request.scope["amvl.caller"]))

    async def handle(self, request: Request) -> Response:
        gateway = self._gateway
        async with gateway.body(request, gateway.reads) as body:
            caller = await gateway.reads.run(lambda: gateway.caller(request))
            caller.scope()  # Refuses a scope that is not the key's.
            check_query(request)
            unread: list[Message] = [{"type": "http.request", "body": body}]
            sent: list[Message] = []

            async def receive() -> Message:
                return unread.pop() if unread else await request.receive()

            async def send(message: Message) -> None:
                sent.append(message)

            await self.sessions.handle_request(
                {**request.scope, "amvl.caller": caller}, receive, send
            )
        start, *parts = sent
        headers = {name.decode(): value.decode("latin-1") for name, value in start["headers"]}
        return Response(b"".join(part.get("body", b"") for part in parts), start["status"], headers)
