"""From a chat request, what to send upstream and what to store afterwards."""

from dataclasses import dataclass, replace
from datetime import tzinfo
from typing import Any

from starlette.requests import Request

from amvl import capture, limits
from amvl._util import validation
from amvl.api.access import Caller
from amvl.ranking.focus import essence
from amvl.server.chat import messages, payload, recording, scoping, transcript
from amvl.server.chat.attempts import Attempts
from amvl.server.chat.marks import TURN
from amvl.server.chat.recording import Plan
from amvl.server.gateway import Gateway
from amvl.server.headers import check_query, header_text, named_timezone
from amvl.store import Store, until_erased
from amvl.text import tokens

_CONVERSATION_HEADER = "x-amvl-conversation"
_REMEMBER_HEADER = "x-amvl-remember"
_OPEN_WEBUI_CHAT_HEADER = "x-openwebui-chat-id"
_OPEN_WEBUI_TEMPORARY = ("temporary:", "local")
_OPEN_WEBUI_CHANNEL = "channel:"  # One id for all its threads.
_PREAMBLE_TOKENS = tokens.estimate(f"\n\n{capture.PREAMBLE}\n")


@dataclass(frozen=True)
class ChatRequest:
    """A request that has been checked. Nothing has been searched yet."""

    store: Store
    scopes: list[str]
    body: dict[str, Any]
    conversation: str | None
    complete: bool
    """As in `Transcript`."""
    remember: bool
    timezone: tzinfo | None


@dataclass(frozen=True)
class Exchange:
    body: bytes
    memories: int = 0
    omitted_pins: int = 0
    plan: Plan | None = None
    """None if nothing is to be stored."""


def read(caller: Caller, request: Request, body: dict[str, Any]) -> ChatRequest:
    check_query(request)
    store, scopes = scoping.scopes(caller, request.headers, body)
    for field in scoping.FIELDS:
        body.pop(field, None)
    remember = _may_remember(request, body.pop("remember", None)) and not caller.read_only
    named = header_text(request, _CONVERSATION_HEADER)
    theirs = header_text(request, _OPEN_WEBUI_CHAT_HEADER) or ""
    if theirs.startswith(_OPEN_WEBUI_TEMPORARY):
        remember = False
    complete = named is None and bool(theirs) and not theirs.startswith(_OPEN_WEBUI_CHANNEL)
    conversation = validation.label("the conversation", theirs if complete else named)
    return ChatRequest(
        store, scopes, body, conversation, complete, remember, named_timezone(request)
    )


def _may_remember(request: Request, field: object) -> bool:
    """Not OpenAI's `store`, which is about its own logs: many agents always send it as false."""
    given = [
        validation.choice(_REMEMBER_HEADER, value.lower(), ("true", "false")) == "true"
        for value in request.headers.getlist(_REMEMBER_HEADER)
    ]
    return all([*given, field is None or validation.flag("remember", field)])


def prepare(asked: ChatRequest, gateway: Gateway, attempts: Attempts) -> Exchange:
    settings, given = gateway.settings, asked.body["messages"]
    if capture.is_background(given):
        return Exchange(payload.serialise(asked.body))
    scope = until_erased(asked.store.scope(asked.scopes[0]))
    chat = transcript.read(given, asked.conversation, complete=asked.complete)
    plan = recording.plan(scope, chat, attempts if asked.remember else Attempts())
    plan = replace(plan, zone=asked.timezone)
    kept = messages.recent(given, settings.recent_turns)
    shown = chat if kept is given else transcript.read(kept, None, complete=False)
    seen = [*(said.mark for said in shown.said), *plan.outdated][-limits.FILTER_VALUES :]
    query, history = _latest(chat)
    block = asked.store.context(
        query,
        history=history,
        timezone=asked.timezone,
        scopes=asked.scopes,
        max_tokens=max(1, settings.chat_tokens - _PREAMBLE_TOKENS),
        where={TURN: {"$nin": seen}} if seen else None,
        learn=asked.remember and plan.first_try,
    )
    gateway.metrics.search(block.hits, block.work)
    body = payload.serialise(asked.body | {"messages": messages.with_memories(kept, block.text)})
    return Exchange(body, len(block.hits), block.omitted_pins, plan if asked.remember else None)


def _latest(chat: transcript.Transcript) -> tuple[str, list[messages.Message]]:
    """The user's latest words, and the turns before them."""
    turns = [each.turn for each in chat.said]
    while turns and turns[-1].role != "user":
        turns.pop()
    query = turns.pop().text if turns else ""
    return query, [{"role": t.role, "content": essence(t.text)} for t in turns]
