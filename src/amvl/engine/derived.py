"""Summaries and facts hold their sources' words, so they go when a source is deleted or changed."""

from collections.abc import Sequence

from amvl.engine import endings
from amvl.engine.writer import Writer
from amvl.storage import lineage
from amvl.storage.memories import Stored


def made_from(writer: Writer, sources: Sequence[Stored]) -> list[Stored]:
    seqs = lineage.dependants(writer.tx, writer.scope.id, [row.id for row in sources])
    return [row for row in writer.memories.by_seq(seqs) if row.kind] if seqs else []


def sources_of_facts(writer: Writer, row: Stored) -> set[str]:
    """The ids of every turn behind the facts that were made from this one."""
    return {id for made in made_from(writer, [row]) if made.kind == "fact" for id in made.parents()}


def tidy_after(writer: Writer, gone: Sequence[Stored]) -> None:
    """Unmark what deleted summaries covered, and bring back what deleted facts replaced."""
    endings.uncover(writer, gone)
    for key in {row.key for row in gone if row.kind and row.key is not None}:
        endings.reinstate_latest(writer, key)
