"""How a text becomes passages, vectors and index entries.

This is part of the format: a change here needs a `Migration` with `reindex=True`.
"""

import warnings
from collections.abc import Sequence
from itertools import islice

import numpy as np

from amvl._util.arrays import Floats
from amvl.embedding import unit_rows
from amvl.engine.vectoriser import Vectoriser
from amvl.errors import EmbeddingError, EmbeddingWarning
from amvl.index.entries import Entry, Passage, pack_head, quantise
from amvl.ranking.score import prior
from amvl.storage.memories import Content, MemoryRow
from amvl.text import dates, terms
from amvl.text.passages import spans

_EMBED_AT_ONCE = 2048


def split(memory: Content, vector: bytes | None = None) -> list[Passage]:
    """Its passages, each with `vector`."""
    return [Passage(start, end, vector) for start, end in spans(memory.text)]


def embed(vectoriser: Vectoriser, texts: Sequence[str]) -> list[bytes]:
    parts = (texts[at : at + _EMBED_AT_ONCE] for at in range(0, len(texts), _EMBED_AT_ONCE))
    return [vector for part in parts for vector in quantise(vectoriser.embed(part))]


def texts_of(memory: Content, passages: Sequence[Passage]) -> list[str]:
    return [memory.text[passage.start : passage.end] for passage in passages]


def filled(passages: Sequence[Passage], vectors: Sequence[bytes]) -> list[Passage]:
    return [Passage(p.start, p.end, vector) for p, vector in zip(passages, vectors, strict=True)]


def embedded(
    vectoriser: Vectoriser,
    memories: Sequence[Content],
    given: Sequence[Floats | None],
    *,
    later: bool = False,
) -> list[list[Passage]]:
    """Each memory's passages. A vector that the caller gave serves all of them.

    With `later`, or if the embedder fails, the others are left without vectors.
    """
    supplied = [vector for vector in given if vector is not None]
    theirs = iter(quantise(unit_rows(np.array(supplied))) if supplied else ())
    found = [
        split(memory, None if vector is None else next(theirs))
        for memory, vector in zip(memories, given, strict=True)
    ]
    wanted = [] if later else [at for at, vector in enumerate(given) if vector is None]
    try:
        made = iter(embed(vectoriser, [t for n in wanted for t in texts_of(memories[n], found[n])]))
    except EmbeddingError as error:
        warnings.warn(
            f"{error}. The text is stored all the same, and keywords find it. "
            "Its vectors follow once the embedder works.",
            EmbeddingWarning,
            stacklevel=2,
        )
        return found
    for at in wanted:
        found[at] = filled(found[at], list(islice(made, len(found[at]))))
    return found


def are_sound(passages: Sequence[Passage], text: str, dim: int) -> bool:
    """Whether they cover the text, and each has a vector of this width."""
    covered = 0
    for start, end, vector in passages:
        if not 0 <= start <= covered or end <= start or len(vector or b"") != 4 + dim:
            return False
        covered = max(covered, end)
    return covered == len(text)


def entry_inputs(row: MemoryRow) -> object:
    """All that can change in a row and that its entries depend on."""
    return row.text, row.speaker, row.at, row.volatility == "lasting"


def make_entries(row: MemoryRow, passages: Sequence[Passage]) -> list[Entry]:
    """The entries of a row that has its numbers."""
    speaker = terms.speaker_term(row.speaker)
    is_turn = row.conversation is not None
    month = dates.month_term(row.at) | terms.WEIGHT_UNIT
    made = []
    for entry, (start, end, vector) in zip(row.entry_ids(), passages, strict=True):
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
            prior(len(found), is_turn=is_turn, lasting=row.volatility == "lasting"),
            *("?" in text or "？" in text, mentions_time, is_turn, speaker, row.at),
        )
        made.append(Entry(entry, head, vector, weighted.tobytes()))
    return made
