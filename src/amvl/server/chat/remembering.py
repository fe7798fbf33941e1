"""Which conversation a request continues, and which of its turns are new.

Clients send the whole chat again each time. Only the user's latest turns and the reply are stored,
so a turn that was deleted does not come back with the next request.
"""

import os
import threading
from collections.abc import Sequence
from datetime import timedelta

from amvl import limits
from amvl.engine.options import Where
from amvl.engine.scope import Scope
from amvl.records import Memory
from amvl.server.chat.messages import Turn

FIELD = "chat_turn"
_COMPARED_TURNS = 6
_MATCHES = 256
_RETRY = timedelta(minutes=10)  # Later, the same opening words begin another conversation.
_EMBEDDED_CHARS = 4000  # A reply does not wait for the vectors of more.
_LOCKS = [threading.Lock() for _ in range(64)]


def not_among(turns: Sequence[Turn]) -> Where | None:
    """A filter that leaves out what the prompt holds already."""
    marks = [turn.mark for turn in turns[-limits.FILTER_VALUES :]]
    return {FIELD: {"$nin": marks}} if marks else None


def remember(
    scope: Scope, named: str | None, earlier: list[Turn], new: list[Turn], reply: Turn | None
) -> None:
    if added := [*new, reply] if reply else new:
        # A retry may finish together with its first try, and has to see what that stored.
        with _LOCKS[hash((scope.name, added[0])) % len(_LOCKS)]:
            _store(scope, named, earlier, new, added)


def _store(
    scope: Scope, named: str | None, earlier: list[Turn], new: list[Turn], added: list[Turn]
) -> None:
    earlier = earlier[-_COMPARED_TURNS:]
    marks = [turn.mark for turn in (*earlier, *added[-_COMPARED_TURNS:])]
    matches = scope.page(where={FIELD: {"$in": marks}}, newest_first=True, limit=_MATCHES).memories
    matches = [memory for memory in matches if memory.kind == "original"]
    conversation = named or _continued(matches, earlier) or _retried(scope, matches, earlier, new)
    stored = [m.metadata[FIELD] for m in matches if conversation and m.conversation == conversation]
    added = added[_already_stored(stored, earlier, added) :]
    conversation = conversation or f"chat-{os.urandom(8).hex()}"
    scope.add_many(
        (
            {
                "text": turn.text[: limits.TEXT_CHARS],
                "speaker": turn.role,
                "conversation": conversation,
                "metadata": {FIELD: turn.mark},
            }
            for turn in added
        ),
        embed_later=sum(len(turn.text) for turn in added) > _EMBEDDED_CHARS,
    )


def _continued(matches: list[Memory], earlier: list[Turn]) -> str | None:
    """The conversation that holds most of the earlier turns; of equals, the latest."""
    wanted = {turn.mark for turn in earlier}
    held: dict[str | None, set[str]] = {}
    for memory in matches:
        if memory.metadata[FIELD] in wanted:
            held.setdefault(memory.conversation, set()).add(memory.metadata[FIELD])
    best = max(held, key=lambda conversation: len(held[conversation]), default=None)
    return best if held and 2 * len(held[best]) >= len(wanted) else None


def _retried(
    scope: Scope, matches: list[Memory], earlier: list[Turn], new: list[Turn]
) -> str | None:
    if earlier or not new:
        return None
    for memory in matches:
        if memory.metadata[FIELD] == new[0].mark:
            return memory.conversation if scope.now() - memory.at < _RETRY else None
    return None


def _already_stored(stored: list[str], earlier: list[Turn], added: list[Turn]) -> int:
    """How many of `added` a first try of this request stored. `stored` is newest first."""
    if earlier and stored[:1] == [earlier[-1].mark]:
        return 0
    marks = [turn.mark for turn in added]
    return next((n for n in range(len(marks), 0, -1) if stored[:n] == marks[:n][::-1]), 0)
