"""One chat request as memory sees it: what to send upstream, and what to keep afterwards."""

from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json, to_json

from amvl import validation
from amvl.access import Caller
from amvl.engine.scope import Scope
from amvl.errors import InvalidInput
from amvl.records import Context
from amvl.server.chat import messages, remembering
from amvl.server.chat.messages import Turn
from amvl.server.settings import Settings
from amvl.text import tokens

_SHORT_QUERY_WORDS = 4
_PREAMBLE_TOKENS = tokens.estimate(f"\n\n{messages.PREAMBLE}\n")


@dataclass(frozen=True)
class Exchange:
    body: bytes
    block: Context
    scope: Scope | None
    """Where the turns go; None for a read-only key."""
    asked: remembering.Asked

    def remember(self, reply: Turn | None) -> None:
        if self.scope is not None:
            remembering.remember(self.scope, self.asked, reply)


def prepare(caller: Caller, raw: bytes, conversation: str | None, settings: Settings) -> Exchange:
    try:
        body = from_json(raw, allow_inf_nan=False)
    except ValueError as error:
        raise InvalidInput(f"the body is not JSON: {error}") from None
    given = messages.checked(body)
    named = validation.label("scope", body.pop("scope", None))
    scope = caller.scope(named or (_user(body) if caller.own_scope is None else None))
    earlier, new = messages.turns(given)
    asked = remembering.Asked(validation.label("the conversation", conversation), earlier, new)
    kept = messages.recent(given, settings.recent_turns)
    said = [*earlier, *new]
    shown = said[len(said) - sum(map(len, messages.turns(kept))) :]
    block = scope.context(
        _query(said),
        max_tokens=max(1, settings.chat_tokens - _PREAMBLE_TOKENS),
        where=remembering.unseen(scope, asked, shown),
        learn=bool(new) and not caller.read_only,  # Once, not at each step of a tool loop.
    )
    body["messages"] = messages.with_memories(kept, block.text)
    keeping = None if caller.read_only else scope
    return Exchange(to_json(body), block, keeping, asked)


def _user(body: dict[str, Any]) -> str | None:
    # OpenAI's newer name for the field. Ignoring it would put all such users in one scope.
    field = "safety_identifier" if body.get("user") is None else "user"
    return validation.label(field, body.get(field))


def _query(turns: list[Turn]) -> str:
    """The user's latest words. "And my sister?" needs those before it too."""
    said = [turn.text for turn in turns if turn.role == "user"]
    if said and len(said[-1].split(maxsplit=_SHORT_QUERY_WORDS)) < _SHORT_QUERY_WORDS:
        return "\n".join(said[-2:])
    return said[-1] if said else ""
