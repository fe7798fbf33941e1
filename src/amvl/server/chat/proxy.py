"""Carries a chat upstream and its reply back, unchanged but for the memories in the prompt."""

import logging
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any

import anyio
import httpx2
from fastapi import FastAPI
from pydantic import BaseModel, ConfigDict
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from amvl.access import Caller
from amvl.errors import Error
from amvl.server import refusals, routing
from amvl.server.chat import completions, exchange
from amvl.server.chat.exchange import Exchange
from amvl.server.chat.messages import Turn
from amvl.server.gateway import Gateway, check_query, header_text
from amvl.server.refusals import Refusal
from amvl.server.routing import Who

CONVERSATION_HEADER = "x-amvl-conversation"
MOST_CHATS = 512
_JSON = "application/json"
_RETURNED_HEADERS = (
    "content-type",
    "retry-after",
    "x-ratelimit-",
    "x-request-id",
    "x-should-retry",
)

_log = logging.getLogger("amvl")


class Chat(BaseModel):
    """OpenAI's request. Every field but `messages` and `scope` goes upstream as it came."""

    model_config = ConfigDict(extra="allow")
    messages: list[dict[str, Any]]
    scope: str | None = None
    user: str | None = None


def chat(caller: Who, body: Chat) -> None:
    """OpenAI's chat protocol, with memory. The reply is the upstream's."""


def models(caller: Who) -> None:
    """The upstream's models."""


class Proxy:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        key = gateway.settings.upstream_key
        # None of the caller's headers is passed on, so neither is a key of ours.
        self.client = httpx2.AsyncClient(
            base_url=gateway.settings.upstream or "",
            headers={"Authorization": f"Bearer {key}"} if key else None,
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),  # Callers share it.
            timeout=httpx2.Timeout(600, connect=10, pool=0.1),
            limits=httpx2.Limits(max_connections=MOST_CHATS, max_keepalive_connections=32),
        )

    def mount(self, app: FastAPI) -> None:
        for method, path, endpoint, handler in (
            ("POST", "/v1/chat/completions", chat, self._chat),
            ("GET", "/v1/models", models, self._models),
        ):
            measured = routing.measured(self._gateway, endpoint.__name__, handler)
            routing.mount(app, path, endpoint, measured, methods=[method], tags=["Chat"])

    def _require_upstream(self) -> None:
        if self._gateway.settings.upstream is None:
            raise Refusal(404, "chat is off: start the server with --upstream URL")

    async def _models(self, request: Request) -> Response:
        await self._gateway.run(request, self._gateway.reads, lambda *_: self._require_upstream())
        with _reaching_upstream():
            reply = await self.client.get("models")
        return Response(reply.content, reply.status_code, _headers(reply))

    async def _chat(self, request: Request) -> Response:
        gateway = self._gateway

        def prepare(caller: Caller, body: bytes) -> Exchange:
            self._require_upstream()
            check_query(request)
            conversation = header_text(request, CONVERSATION_HEADER)
            return exchange.prepare(caller, body, conversation, gateway.settings)

        asked = await gateway.run(request, gateway.reads, prepare)
        gateway.metrics.search(asked.block.hits, asked.block.work)
        outgoing = self.client.build_request(
            "POST", "chat/completions", content=asked.body, headers={"Content-Type": _JSON}
        )
        with _reaching_upstream():
            reply = await self.client.send(outgoing, stream=True)
            headers = _headers(reply) | {
                "x-amvl-memories": str(len(asked.block.hits)),
                "x-amvl-omitted-pins": str(asked.block.omitted_pins),
            }
            if reply.is_success and "text/event-stream" in headers.get("content-type", ""):
                return _Relay(self, asked, reply, headers)
            body = await reply.aread()
        if reply.is_success and not await self.keep(asked, completions.whole(body)):
            headers["x-amvl-stored"] = "false"
        return Response(body, reply.status_code, headers)

    async def keep(self, asked: Exchange, reply: Turn | None) -> bool:
        """The reply has been paid for, so it goes to the caller even if it cannot be stored."""
        try:
            with anyio.CancelScope(shield=True):
                await self._gateway.writes.insist(lambda: asked.remember(reply))
        except Error as error:
            self._gateway.metrics.unstored_chats.inc()
            _log.warning("A chat's turns were not stored: %s", error)
            return False
        return True


class _Relay(StreamingResponse):
    """Passes events on as they come. The turns are stored before the client sees the last."""

    def __init__(
        self, proxy: Proxy, asked: Exchange, reply: httpx2.Response, headers: dict[str, str]
    ) -> None:
        self._proxy, self._asked, self._reply = proxy, asked, reply
        self._kept = False
        super().__init__(self._events(), reply.status_code, headers | {"x-accel-buffering": "no"})

    async def _keep(self, reply: Turn | None) -> None:
        if not self._kept:
            self._kept = True
            await self._proxy.keep(self._asked, reply)

    async def _events(self) -> AsyncIterator[bytes]:
        streamed = completions.Streamed()
        try:
            with _reaching_upstream():
                async for chunk in self._reply.aiter_bytes():
                    streamed.feed(chunk)
                    if streamed.done:
                        await self._keep(streamed.turn())
                    yield chunk
        except Refusal as error:
            await self._keep(streamed.turn())  # Before the client can retry.
            yield b"\n\ndata: " + refusals.response(error).body + b"\n\n"
        else:
            await self._keep(streamed.turn())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            with anyio.CancelScope(shield=True):
                await self._reply.aclose()
            await self._keep(None)  # Half a reply is not kept, but what the user said is.


def _headers(reply: httpx2.Response) -> dict[str, str]:
    # Starlette writes headers as Latin-1, so read as that, any bytes pass through.
    pairs = ((name.decode().lower(), value.decode("latin-1")) for name, value in reply.headers.raw)
    return {name: value for name, value in pairs if name.startswith(_RETURNED_HEADERS)}


@contextmanager
def _reaching_upstream() -> Iterator[None]:
    try:
        yield
    except httpx2.PoolTimeout:
        raise Refusal(429, f"{MOST_CHATS} chats are under way; try again shortly") from None
    except httpx2.TimeoutException:
        raise Refusal(504, "the upstream did not answer in time") from None
    except httpx2.HTTPError as error:  # Its message may hold the upstream's address.
        raise Refusal(502, f"the upstream failed ({type(error).__name__})") from None
