"""A memory as one JSON object with nothing left out, and back. `docs/export.md` has the format."""

import base64
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, get_args

import numpy as np

from amvl import times, validation
from amvl.engine import drafts
from amvl.errors import InvalidInput
from amvl.lifecycle.value import Seat, Worth
from amvl.records import Kind
from amvl.storage.lineage import Revision
from amvl.storage.memories import Stored
from amvl.text import passages

FORMAT = 2
Json = dict[str, Any]

_SEATS = {seat.name.lower(): seat for seat in Seat}
_NAMES = ("key", "speaker", "conversation")
_TIMES = ("at", "created_at", "seated_at")
_ENDS = ("expires_at", "superseded_at", "ends_at")
_FLAGS = ("pinned", "timed", "earned")


@dataclass(slots=True)
class Archived:
    row: Stored
    history: list[Revision]
    vectors: list[bytes] | None


def spelled(micros: int | None) -> str | None:
    return None if micros is None else times.spelled(times.to_datetime(micros))


def record(scope: str, memory: Archived) -> Json:
    row, worth = memory.row, memory.row.worth
    return {
        "scope": scope,
        "id": row.id,
        "text": row.text,
        "metadata": row.fields(),
        **{name: getattr(row, name) for name in _NAMES},
        **{name: spelled(getattr(row, name)) for name in (*_TIMES, *_ENDS)},
        **{name: bool(getattr(row, name)) for name in _FLAGS},
        "depends_on": list(row.parents()),
        "kind": row.kind or "original",
        "summary": row.summary,
        "revision": row.revision,
        "default_expiry": bool(row.default_expiry),
        "value": worth.value,
        "valued_at": spelled(worth.valued_at),
        "seat": Seat(worth.seat).name.lower(),
        "volatility": worth.volatility,
        "uses": worth.uses,
        "last_used_at": spelled(worth.last_used_at),
        "history": [
            {"text": text, "metadata": json.loads(fields or "{}"), "replaced_at": spelled(at)}
            for at, fields, text in memory.history
        ],
        "vectors": memory.vectors and [base64.b64encode(own).decode() for own in memory.vectors],
    }


def _time(source: Mapping[str, Any], name: str) -> int | None:
    if source.get(name) is None:
        return None
    try:
        return validation.moment(name, datetime.fromisoformat(source[name]))
    except (TypeError, ValueError):
        raise InvalidInput(f"{name} is not an ISO 8601 time with a zone") from None


def _required_time(source: Mapping[str, Any], name: str) -> int:
    if (micros := _time(source, name)) is None:
        raise InvalidInput(f"{name} is missing")
    return micros


def _history(forms: object) -> list[Revision]:
    if not isinstance(forms, list) or not all(isinstance(form, dict) for form in forms):
        raise validation.wrong_type("history", "a list of objects", forms)
    return [
        Revision(
            _required_time(form, "replaced_at"),
            validation.metadata(form.get("metadata")),
            validation.text("text in history", form.get("text")),
        )
        for form in forms
    ]


def _vectors(encoded: Sequence[str], text: str, dim: int) -> list[bytes] | None:
    """Vectors that no longer fit the text, as after an edit of the file, are made again."""
    try:
        vectors = [base64.b64decode(each, validate=True) for each in encoded]
    except (TypeError, ValueError):
        raise InvalidInput("vectors is not a list of base64 texts") from None
    if [len(vector) for vector in vectors] != [4 + dim] * len(passages.spans(text)):
        return None
    if not all(0 <= np.frombuffer(vector, "<f4", 1)[0] <= 1 for vector in vectors):
        raise InvalidInput("a vector's scale is not between 0 and 1")
    return vectors


def parse(source: Mapping[str, Any], dim: int | None) -> Archived:
    """`dim` is None if another embedder made the vectors. The row gets its numbers later."""
    get = source.get
    worth = Worth(
        validation.number("value", get("value"), 0, 1),
        _required_time(source, "valued_at"),
        _SEATS[validation.choice("seat", get("seat"), _SEATS)].value,
        validation.whole("uses", get("uses"), 0, 2**62),
        _time(source, "last_used_at"),
        validation.choice("volatility", get("volatility"), drafts.VOLATILITIES),
    )
    parents = drafts.checked("depends_on", get("depends_on") or [])
    fields: Json = {
        **{name: validation.label(name, get(name)) for name in _NAMES},
        **{name: _required_time(source, name) for name in _TIMES},
        **{name: _time(source, name) for name in _ENDS},
        **{name: int(validation.flag(name, get(name))) for name in _FLAGS},
        **dict.fromkeys(("seq", "standing", "pending", "extra_first", "extra_count"), 0),
    }
    kind = validation.choice("kind", get("kind", "original"), get_args(Kind))
    if kind != "original" and not parents:
        raise InvalidInput(f"a {kind} needs its sources in depends_on")
    summary, history = get("summary"), _history(get("history", []))
    fields["edited_at"] = history[-1].replaced_at if history else None
    row = Stored(
        worth,
        id=validation.name("id", get("id")),
        digest=None,
        revision=validation.whole("revision", get("revision", len(history)), 0, 2**62),
        default_expiry=int(validation.flag("default_expiry", get("default_expiry", False))),
        kind=None if kind == "original" else kind,
        summary=summary if summary in (None, "") else validation.name("summary", summary),
        depends_on=json.dumps(parents) if parents else None,
        metadata=validation.metadata(get("metadata")),
        text=validation.text("text", get("text")),
        **fields,
    )
    vectors = None if dim is None else _vectors(get("vectors") or (), row.text, dim)
    return Archived(row, history, vectors)
