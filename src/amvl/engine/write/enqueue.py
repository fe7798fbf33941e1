"""The background jobs that a write calls for. `engine.jobs` runs them."""

from collections.abc import Sequence

from amvl.engine.write.transaction import Writer
from amvl.storage import jobs
from amvl.storage.jobs import Job, JobKind
from amvl.storage.memories import MemoryRow
from amvl.text import statements

_TURNS_PER_JOB = 8


def by_conversation(rows: Sequence[MemoryRow]) -> list[list[MemoryRow]]:
    turns: dict[str, list[MemoryRow]] = {}
    for row in rows:
        if row.conversation is not None:
            turns.setdefault(row.conversation, []).append(row)
    return list(turns.values())


def job(writer: Writer, kind: JobKind, seqs: list[int]) -> None:
    jobs.add(writer.tx, Job(writer.scope.id, kind, seqs[0], seqs, 0, writer.now))


def facts(writer: Writer, rows: Sequence[MemoryRow]) -> None:
    for turns in by_conversation(rows):
        for start in range(0, len(turns), _TURNS_PER_JOB):
            some = turns[start : start + _TURNS_PER_JOB]
            if any(statements.may_state_a_fact(row.text, row.speaker) for row in some):
                job(writer, "facts", [row.seq for row in some])


def sweep(writer: Writer) -> None:
    if writer.policy.summaries != "off":
        job(writer, "sweep", [0])
