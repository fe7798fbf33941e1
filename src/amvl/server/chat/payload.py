"""A chat's body, from JSON and back. Clients that cut text by length send half an emoji."""

import json
from typing import Any

from amvl.errors import InvalidInput

MOST_MESSAGES = 20_000


def parse(raw: bytes) -> dict[str, Any]:
    try:
        body: dict[str, Any] = json.loads(raw)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"the body is not JSON: {error}") from None
    messages = body.get("messages") if isinstance(body, dict) else None
    if not (isinstance(messages, list) and messages and all(type(m) is dict for m in messages)):
        raise InvalidInput("the body must be an object whose messages is a list of objects")
    if len(messages) > MOST_MESSAGES:
        raise InvalidInput(f"a chat may have at most {MOST_MESSAGES:,} messages")
    return body


def serialise(body: dict[str, Any]) -> bytes:
    """Half an emoji becomes U+FFFD, or the upstream would refuse the rest of the chat."""
    try:
        text = json.dumps(body, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"the body is not JSON: {error}") from None
    try:
        return text.encode()
    except UnicodeEncodeError:
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()
