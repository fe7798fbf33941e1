"""From a chat's messages to drafts. What is kept of each is for `amvl.capture` to say."""

import os
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from amvl import capture
from amvl._util import validation
from amvl.engine.write import batches, drafts
from amvl.engine.write.drafts import Draft
from amvl.errors import InvalidInput


def drafts_of(messages: object, conversation: object, at: object) -> list[Draft]:
    if isinstance(messages, str | bytes | Mapping) or not isinstance(messages, Iterable):
        raise validation.wrong_type("messages", "a list of mappings", messages)
    named = validation.label("conversation", conversation)
    shared = {"conversation": named or f"chat-{os.urandom(8).hex()}", "at": at}
    validation.moment("at", at)

    def draft_of(given: object) -> Draft | None:
        message = validation.message(given)
        if (turn := capture.turn(message)) is None:
            return None
        validation.metadata("metadata", metadata := message.get("metadata"))
        draft = drafts.draft(shared | _own_time(message) | turn.arguments(metadata))
        if (id := validation.label("id", message.get("id"))) is not None:
            draft.id = drafts.id_from(f"message\0{named or ''}\0{id}")
        return draft

    listed = list(messages)
    found = batches.checked(listed, draft_of, "message")
    return [] if capture.is_background(listed) else found


def _own_time(message: Mapping[str, Any]) -> dict[str, Any]:
    if isinstance(at := message.get("at"), str):
        try:
            at = datetime.fromisoformat(at)
        except ValueError:
            raise InvalidInput("at must be ISO 8601, such as 2025-07-25T02:00:00Z") from None
    return {} if at is None else {"at": at}
