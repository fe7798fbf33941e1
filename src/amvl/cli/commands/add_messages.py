"""`amvl add-messages`."""

import json
from datetime import datetime
from typing import Annotated, Any

from typer import Argument, FileBinaryRead, Option

from amvl import limits
from amvl.cli import options, output, stores
from amvl.errors import InvalidInput
from amvl.records import DEFAULT_SCOPE


def add_messages(
    file: Annotated[
        FileBinaryRead,
        Argument(metavar="FILE", help="A JSON array of OpenAI-style messages, or - to read stdin."),
    ],
    conversation: Annotated[
        str | None, Option(metavar="NAME", help="The conversation that these are turns of.")
    ] = None,
    at: Annotated[
        datetime | None, options.time_option("When they were said; by default now.")
    ] = None,
    embedder: options.Embedder = None,
    policy: options.Policy = None,
    target: options.Store = None,
    scope: options.Scope = DEFAULT_SCOPE,
    as_json: options.Json = False,
) -> None:
    """Store a chat's turns without their secrets, reasoning and wrappers, and print their ids."""
    messages = _messages(file.read(limits.BODY_BYTES + 1))
    if stores.is_missing(target):  # Refused input should not leave a new store behind.
        from amvl._util import validation
        from amvl.engine.write.messages import drafts_of

        validation.name("the scope's name", scope)
        drafts_of(messages, conversation, at)
    with stores.open_or_create(target, embedder=embedder, policy=policy) as store:
        ids = store.scope(scope).add_messages(messages, conversation=conversation, at=at)
    if ids or as_json:
        output.report({"ids": ids}, "\n".join(ids), as_json=as_json)
    else:
        output.note("These messages hold nothing to store.")


def _messages(raw: bytes) -> list[Any]:
    if len(raw) > limits.BODY_BYTES:
        raise InvalidInput(
            f"the messages take more than {limits.BODY_BYTES // 2**20} MiB; use `amvl import`"
        )
    try:
        given = json.loads(raw)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"the messages are not JSON ({error})") from None
    messages = given.get("messages") if isinstance(given, dict) else given
    if not (isinstance(messages, list) and all(isinstance(each, dict) for each in messages)):
        raise InvalidInput(
            'expected an array such as [{"role": "user", "content": "Hello"}], '
            'or an object with one under "messages"'
        )
    return messages
