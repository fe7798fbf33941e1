"""Which conversation a request continues, and which of its turns are new.

Clients send the whole chat again each time. Only the user's latest turns and the reply are stored,
so a turn that was deleted does not come back with the next request.
"""

import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from itertools import accumulate, takewhile

from amvl import limits
from amvl.engine.options import Where
from amvl.engine.scope import Scope
from amvl.records import Memory
from amvl.server.chat.messages import Turn, digest

TURN, REQUEST = "chat_turn", "chat_request"
_COMPARED_TURNS = 6
_MATCHES = 256
_RETRY = timedelta(minutes=10)  # Later, the same opening words begin another conversation.
_EMBEDDED_CHARS = 4000  # A reply does not wait for the vectors of more.
_LOCKS = [threading.Lock() for _ in range(64)]


@dataclass(frozen=True)
class Asked:
    conversation: str | None
    """As the client named it."""
    earlier: list[Turn]
    new: list[Turn]

    @cached_property
    def marks(self) -> list[str]:
        """The last is this request's, and that of each step of its tool loop.

        The others are of requests that it extends, because they got no reply.
        """
        turns = [*self.earlier, *self.new]
        while turns and turns[-1].role != "user":
            turns.pop()
        marks = accumulate((turn.mark for turn in turns), digest, initial=self.conversation or "")
        return [*marks][-min(len(self.new) or 1, _COMPARED_TURNS) :]


def unseen(scope: Scope, asked: Asked, shown: Sequence[Turn]) -> Where | None:
    """A filter that leaves out what the prompt holds already, and replies that were rejected."""
    tried = _first_tries(scope, asked, asked.conversation, however_old=bool(asked.earlier))
    marks = [*(turn.mark for turn in shown), *(memory.metadata.get(TURN) for memory in tried)]
    return {TURN: {"$nin": marks[-limits.FILTER_VALUES :]}} if marks else None


def remember(scope: Scope, asked: Asked, reply: Turn | None) -> None:
    if added := [*asked.new, reply] if reply else [*asked.new]:
        # A retry may finish together with its first try, and has to see what that stored.
        with _LOCKS[hash((scope.name, asked.marks[0])) % len(_LOCKS)]:
            _store(scope, asked, added)


def _store(scope: Scope, asked: Asked, added: list[Turn]) -> None:
    continued = _continued(scope, asked)
    conversation = asked.conversation or continued
    for memory in _first_tries(scope, asked, conversation, however_old=continued is not None):
        conversation = memory.conversation
        if stored := [turn for turn in added if turn.mark == memory.metadata.get(TURN)]:
            added.remove(stored[0])
    conversation = conversation or f"chat-{os.urandom(8).hex()}"
    scope.add_many(
        (
            {
                "text": turn.text[: limits.TEXT_CHARS],
                "speaker": turn.role,
                "conversation": conversation,
                "metadata": {TURN: turn.mark, REQUEST: asked.marks[-1]},
            }
            for turn in added
        ),
        embed_later=sum(len(turn.text) for turn in added) > _EMBEDDED_CHARS,
    )


def _latest(scope: Scope, where: Where | None) -> list[Memory]:
    found = scope.page(where=where, newest_first=True, limit=_MATCHES).memories
    return [memory for memory in found if memory.kind == "original" and memory.conversation]


def _continued(scope: Scope, asked: Asked) -> str | None:
    """The conversation that holds most of the earlier turns; of equals, the latest."""
    if not (wanted := {turn.mark for turn in asked.earlier[-_COMPARED_TURNS:]}):
        return None
    held: dict[str | None, set[str]] = {}
    for memory in _latest(scope, {TURN: {"$in": [*wanted]}}):
        held.setdefault(memory.conversation, set()).add(memory.metadata[TURN])
    best = max(held, key=lambda conversation: len(held[conversation]), default=None)
    return best if held and 2 * len(held[best]) >= len(wanted) else None


def _first_tries(
    scope: Scope, asked: Asked, conversation: str | None, *, however_old: bool
) -> list[Memory]:
    """What this request stored before, newest first. Nothing if its conversation has gone on."""
    tried = [
        memory
        for memory in _latest(scope, {REQUEST: {"$in": asked.marks}})
        if conversation in (None, memory.conversation)
    ]
    if not tried or not (however_old or scope.now() - tried[0].at < _RETRY):
        return []
    own = [memory for memory in tried if memory.conversation == tried[0].conversation]
    recent = [m for m in _latest(scope, None) if m.conversation == tried[0].conversation]
    return list(takewhile(lambda m: m.metadata.get(REQUEST) in asked.marks, recent or own))
