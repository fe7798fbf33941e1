"""The chat routes: admit a chat, add its memories, relay it, and store its turns."""

import logging
from collections.abc import Callable
from contextlib import AsyncExitStack
from functools import partial
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any

import httpx2
from fastapi import FastAPI
from pydantic import BaseModel, ConfigDict
from starlette.requests import Request
from starlette.responses import Response

from amvl.errors import Erased, Error
from amvl.server import routing
from amvl.server.admission.shares import Owner, Shares
from amvl.server.chat import exchange, payload
from amvl.server.chat.attempts import Attempts
from amvl.server.chat.exchange import Exchange
from amvl.server.chat.recording import Plan
from amvl.server.chat.relay import Relay
from amvl.server.gateway import Gateway
from amvl.server.http_errors import HttpError
from amvl.server.routing import CallerDep

MOST_CHATS = 512
HELD_BYTES = 192 * 2**20
"""Of the requests and replies of chats under way."""

_JSON = {"Content-Type": "application/json"}
_log = logging.getLogger("amvl")


class Chat(BaseModel):
    """OpenAI's request. Fields that are not listed here go upstream as they came."""

    model_config = ConfigDict(extra="allow")
    messages: list[dict[str, Any]]
    scope: str | None = None
    scopes: list[str] | None = None
    user: str | None = None
    safety_identifier: str | None = None
    remember: bool | None = None


# These two only describe the routes, for OpenAPI.
def chat(caller: CallerDep, body: Chat) -> None:
    """OpenAI's chat protocol, with memory. The reply is the upstream's."""


def models(caller: CallerDep) -> None:
    """The upstream's models."""


class Proxy:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._attempts = Attempts()
        self._chats = Shares(MOST_CHATS, "chats under way")
        self._memory = Shares(HELD_BYTES, "memory for chats")
        key = gateway.settings.upstream_key
        # None of the caller's headers is passed on, so neither is a key of ours.
        self.client = httpx2.AsyncClient(
            base_url=gateway.settings.upstream or "",
            headers={"Authorization": f"Bearer {key}"} if key else None,
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),  # Callers share it.
            timeout=httpx2.Timeout(600, connect=10),
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=32),
        )

    def mount(self, app: FastAPI) -> None:
        for method, path, endpoint, handler in (
            ("POST", "/v1/chat/completions", chat, self._chat),
            ("GET", "/v1/models", models, self._models),
        ):
            routing.mount(app, self._gateway, method, path, endpoint, handler, tags=["Chat"])

    def _require_upstream(self) -> None:
        if self._gateway.settings.upstream is None:
            raise HttpError(404, "chat is off: start the server with --upstream URL")

    async def _models(self, request: Request) -> Response:
        caller = await self._gateway.checked(request)
        self._require_upstream()
        owner = self._gateway.owner(request, caller)
        async with AsyncExitStack() as held:
            held.enter_context(self._chats.held(owner))
            outgoing = self.client.build_request("GET", "models")
            relay = Relay(held, self._memory, owner, None)
            return await relay.call(self.client, outgoing, request.receive)

    async def _chat(self, request: Request) -> Response:
        async with AsyncExitStack() as held:
            owner, prepared = await self._prepare(request, held)
            outgoing = self.client.build_request(
                "POST", "chat/completions", content=prepared.body, headers=_JSON
            )
            keep = None if prepared.plan is None else partial(self._keep, prepared.plan, owner)
            relay = Relay(held, self._memory, owner, keep)
            response = await relay.call(self.client, outgoing, request.receive)
        response.headers["x-amvl-memories"] = str(prepared.memories)
        response.headers["x-amvl-omitted-pins"] = str(prepared.omitted_pins)
        return response

    async def _prepare(self, request: Request, held: AsyncExitStack) -> tuple[Owner, Exchange]:
        """The chat takes its shares before the search, so one that is refused rewards nothing."""
        gateway = self._gateway
        sender = gateway.owner(request, await gateway.admit(request))
        self._require_upstream()
        async with gateway.bodies.parsed(request, sender, payload.parse) as (body, size):
            try:
                caller = await gateway.checked(request)
                asked = exchange.read(caller, request, body)
                owner = gateway.owner(request, caller, asked.scopes[0])
                held.enter_context(self._chats.held(owner))
                # Once for the body that goes upstream, and once for the turns to be stored.
                held.enter_context(self._memory.held(owner, 2 * size))
                prepare = partial(exchange.prepare, asked, gateway, self._attempts)
                return owner, await gateway.reads.run(prepare, owner)
            finally:
                body.clear()  # An error's traceback would keep it past its share.

    async def _keep(self, plan: Plan, owner: Owner, reply: Callable[[], str], size: int) -> bool:
        """The reply has been paid for, so it goes to the caller even if it cannot be stored."""
        size += sum(len(said.turn.text) for said in plan.turns)
        pool = self._gateway.pool(writes=True, size=size)
        try:
            await pool.run_admitted(lambda: plan.store(reply()), owner)
        except Erased:
            return False
        except Error as error:
            self._gateway.metrics.unstored_chats.inc()
            _log.warning("A chat's turns were not stored: %s", error)
            return False
        return True
