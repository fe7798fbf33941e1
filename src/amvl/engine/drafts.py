"""A memory on its way in: checked, split into passages and embedded before any lock is held."""

import os
import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from itertools import count
from json import loads
from typing import Any, Literal, get_args

import numpy as np

from amvl import limits, validation
from amvl.arrays import Floats
from amvl.embedding import unit_rows
from amvl.engine.vectoriser import Vectoriser
from amvl.errors import EmbeddingError, EmbeddingWarning, InvalidInput
from amvl.filters.codes import canonical_json
from amvl.index.entries import Entry, pack_head, quantise
from amvl.lifecycle.importance import Appraisal, Evaluator, appraise
from amvl.lifecycle.policy import Policy
from amvl.ranking.score import prior
from amvl.records import Volatility
from amvl.storage.memories import Stored
from amvl.text import dates, passages, terms

VOLATILITIES: tuple[Volatility, ...] = get_args(Volatility)
_EMBED_AT_ONCE = 2048


@dataclass(slots=True)
class Draft:
    text: str
    key: str | None = None
    metadata: str | None = None
    speaker: str | None = None
    conversation: str | None = None
    at: int | None = None
    importance: float | None = None
    volatility: Volatility | None = None
    pinned: bool | None = None
    expires_at: int | None = None
    depends_on: tuple[str, ...] = ()
    vector: Floats | None = None
    id: str | None = None
    """Given by an import, so that repeating it adds nothing."""
    kind: Literal["summary", "fact"] | None = None
    appraisal: Appraisal | None = None

    def appraised(self, policy: Policy, evaluator: Evaluator | None) -> Appraisal:
        """What the caller gave wins. Given an importance, the text is not judged at all."""
        if self.appraisal is None:
            if self.importance is None:
                found = appraise(policy, evaluator, self.text, self.speaker)
            else:
                found = Appraisal(self.importance)
            self.appraisal = Appraisal(found.importance, self.volatility or found.volatility)
        return self.appraisal

    def identity(self) -> bytes:
        return identity(self.text, self.speaker, self.metadata, self.at)

    def expiry(self, policy: Policy, now: int, *, pinned: bool) -> int | None:
        """The expiry that was asked for, or else the policy's, which spares pins."""
        return policy.expiry(now) if self.expires_at is None and not pinned else self.expires_at


ARGUMENTS = Draft.__slots__[: Draft.__slots__.index("vector") + 1]


def _parents(value: object) -> tuple[str, ...]:
    ids = [value] if isinstance(value, str) else value
    if not isinstance(ids, list | tuple | set | frozenset):
        raise validation.wrong_type("depends_on", "a list of ids", value)
    if len(ids) > limits.DEPENDENCIES:
        raise InvalidInput(f"depends_on has more than {limits.DEPENDENCIES:,} ids")
    return tuple(dict.fromkeys(validation.name("an id in depends_on", id) for id in ids))


def checked(name: str, value: object) -> Any:
    """One argument of `add` or `update`, in the form that a draft holds."""
    match name:
        case "text":
            return validation.text(name, value)
        case "vector":
            return validation.vector(value)
        case "key" | "speaker" | "conversation":
            return validation.label(name, value)
        case "metadata":
            return validation.metadata(value)
        case "at" | "expires_at":
            return validation.moment(name, value)
        case "importance":
            return validation.number(name, value, 0, 1)
        case "volatility":
            return validation.choice(name, value, VOLATILITIES)
        case "pinned":
            return validation.flag(name, value)
        case "depends_on":
            return _parents(value)
    raise InvalidInput(f"unknown argument {name!r}; a memory takes {', '.join(ARGUMENTS)}")


def draft(item: object, dim: int | None = None) -> Draft:
    """From a text, or a mapping of `add`'s arguments. A vector must be `dim` wide, if given."""
    if isinstance(item, str):
        return Draft(validation.text("text", item))
    if not isinstance(item, dict | Mapping):
        raise validation.wrong_type("a memory", "text or a mapping", item)
    if item.get("text") is None:
        raise InvalidInput("text is missing")
    given = {name: checked(name, value) for name, value in item.items() if value is not None}
    if dim is not None:
        validation.width(given.get("vector"), dim)
    return Draft(**given)


def identity(text: str, speaker: str | None, metadata: str | None, at: int | None) -> bytes:
    """Equal for two memories that an add must not store twice."""
    fields = canonical_json(loads(metadata)) if metadata else ""
    return f"{text}\0{speaker or ''}\0{fields}\0{at}".encode()


def identity_of(row: Stored) -> bytes:
    return identity(row.text, row.speaker, row.metadata, row.at if row.timed else None)


def digest(identity: bytes) -> int:
    return int.from_bytes(blake2b(identity, digest_size=8).digest(), signed=True)


def new_ids() -> Iterator[str]:
    """Ids that begin with the time, so that the index on them only grows at its end."""
    start = time.time_ns() // 1_000_000 << 52 | int.from_bytes(os.urandom(7)) >> 5
    return (f"{number:024x}" for number in count(start))


def id_from(origin: str) -> str:
    """The id of whatever has this origin, so that storing it again adds nothing."""
    return blake2b(origin.encode(errors="replace"), digest_size=12).hexdigest()


def embed_passages(
    vectoriser: Vectoriser, texts: Sequence[str], given: Sequence[Floats | None]
) -> list[list[bytes]]:
    """The stored vector of each passage of each text. A given vector serves all its passages."""
    spans = [passages.spans(text) for text in texts]
    wanted = [
        text[start:end]
        for text, vector, own in zip(texts, given, spans, strict=True)
        if vector is None
        for start, end in own
    ]
    made: list[bytes] = []
    for start in range(0, len(wanted), _EMBED_AT_ONCE):
        made += quantise(vectoriser.embed(wanted[start : start + _EMBED_AT_ONCE]))
    supplied = [vector for vector in given if vector is not None]
    ours, theirs = iter(made), iter(quantise(unit_rows(np.array(supplied))) if supplied else ())
    return [
        [next(ours) for _ in own] if vector is None else [next(theirs)] * len(own)
        for vector, own in zip(given, spans, strict=True)
    ]


def embed_or_defer(
    vectoriser: Vectoriser, texts: Sequence[str], given: Sequence[Floats | None], *, defer: bool
) -> list[list[bytes] | None]:
    """As `embed_passages`, but with None for each text that must wait for its vectors."""
    if not defer:
        try:
            return [*embed_passages(vectoriser, texts, given)]
        except EmbeddingError as error:
            warnings.warn(
                f"{error}. The text is stored all the same, and keywords find it. "
                "Its vectors follow once the embedder works.",
                EmbeddingWarning,
                stacklevel=2,
            )
    rows = [row for row, vector in enumerate(given) if vector is not None]
    vectors = embed_passages(vectoriser, [texts[r] for r in rows], [given[r] for r in rows])
    by_row = dict(zip(rows, vectors, strict=True))
    return [by_row.get(row) for row in range(len(texts))]


def entry_inputs(row: Stored) -> object:
    """All that can change in a row and that its entries depend on."""
    return row.text, row.speaker, row.at, row.worth.volatility == "lasting"


def make_entries(row: Stored, vectors: Sequence[bytes | None] | None) -> list[Entry]:
    """The entries of a row that has its numbers."""
    spans, speaker = passages.spans(row.text), terms.speaker_term(row.speaker)
    is_turn = row.conversation is not None
    month = dates.month_term(row.at) | terms.WEIGHT_UNIT
    made = []
    for index, (entry, (start, end)) in enumerate(zip(row.entry_ids(), spans, strict=True)):
        text = row.text[start:end]
        found = terms.terms(text)
        if mentions_time := terms.MENTIONS_TIME in found:
            found = [term for term in found if term != terms.MENTIONS_TIME]
        if speaker and speaker not in found:
            found.append(speaker)
        weighted = terms.weighted(found)
        weighted.append(month)
        head = pack_head(
            *(row.seq, row.extra_first, row.extra_count, start, end),
            prior(len(found), is_turn=is_turn, lasting=row.worth.volatility == "lasting"),
            *("?" in text or "？" in text, mentions_time, is_turn, speaker, row.at),
        )
        made.append(Entry(entry, head, vectors[index] if vectors else None, weighted.tobytes()))
    return made
