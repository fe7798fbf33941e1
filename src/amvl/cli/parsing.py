"""From what was typed to what the library takes."""

import json
import sys
from contextlib import suppress
from datetime import UTC, date, datetime, time, tzinfo
from typing import Any, BinaryIO

import typer

import amvl
from amvl import limits
from amvl.cli import output
from amvl.errors import InvalidInput

_MOST_BYTES_PER_CHAR = 4


def moment(typed: str) -> datetime:
    """An ISO 8601 time. One with no zone is UTC."""
    try:
        parsed = datetime.fromisoformat(typed)
    except ValueError:
        raise typer.BadParameter(
            f"{typed!r} is not a time such as 2025-07-25 or 2025-07-25T14:30+02:00"
        ) from None
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)


def last_moment(typed: str) -> datetime:
    """As `moment`, but a date alone takes in the whole of that day."""
    with suppress(ValueError):
        return datetime.combine(date.fromisoformat(typed), time.max, UTC)
    return moment(typed)


def zone(typed: str) -> tzinfo | None:
    from amvl._util import validation  # It imports numpy, which `--help` should not wait for.

    return validation.zone("--timezone", typed)


def _json(typed: str, kind: type, example: str) -> Any:
    try:
        value = json.loads(typed)
    except (ValueError, RecursionError) as error:
        raise typer.BadParameter(f"expected JSON such as '{example}' ({error})") from None
    if not isinstance(value, kind):
        raise typer.BadParameter(f"expected JSON such as '{example}'")
    return value


def json_object(typed: str) -> Any:
    return _json(typed, dict, '{"topic": "food"}')


def json_array(typed: str) -> Any:
    return _json(typed, list, "[0.1, -0.2]")


def policy(typed: str, base: "amvl.Policy") -> "amvl.Policy":
    """A preset's name, or a JSON object of the fields in which to differ from `base`."""
    if not typed.lstrip().startswith("{"):
        return amvl.Policy.preset(typed)
    return base.changed(_json(typed, dict, '{"hot_cap": 2048}'))


def text(typed: str) -> str:
    """The text itself or, for `-`, stdin as UTF-8 without its closing newlines."""
    if typed != "-":
        return typed
    if sys.stdin is None:
        raise InvalidInput("stdin is closed")
    if output.is_terminal(sys.stdin):
        output.note("Reading the text until the end of input (Ctrl-D).")
    most = (limits.TEXT_CHARS + 2) * _MOST_BYTES_PER_CHAR
    if len(raw := sys.stdin.buffer.read(most + 1)) > most:
        raise InvalidInput(f"stdin has more than {limits.TEXT_CHARS:,} characters")
    try:
        return raw.decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError as error:
        raise InvalidInput(f"stdin is not UTF-8 text (see byte {error.start:,})") from None


def messages(file: BinaryIO) -> list[Any]:
    """A JSON array of messages, or a chat request that holds one."""
    if len(raw := file.read(limits.BODY_BYTES + 1)) > limits.BODY_BYTES:
        raise InvalidInput(
            f"the messages take more than {limits.BODY_BYTES // 2**20} MiB; use `amvl import`"
        )
    try:
        given = json.loads(raw)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"the messages are not JSON ({error})") from None
    found = given.get("messages") if isinstance(given, dict) else given
    if not (isinstance(found, list) and all(isinstance(each, dict) for each in found)):
        raise InvalidInput(
            'expected an array such as [{"role": "user", "content": "Hello"}], '
            'or an object with one under "messages"'
        )
    return found
