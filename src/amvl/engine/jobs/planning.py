"""Which memories get a job: new turns for facts, and cooled groups for summaries."""

from collections.abc import Iterator, Sequence

import numpy as np

from amvl.engine.writer import Writer
from amvl.lifecycle import value
from amvl.lifecycle.value import Seat
from amvl.storage import jobs
from amvl.storage.jobs import Job
from amvl.storage.memories import Stored
from amvl.text import statements, tokens
from amvl.times import DAY

PASSED_OVER = ""
"""A memory's `summary` once it has been considered, and got none."""

_TURNS_PER_JOB = 8
_SWEEP_ROWS = 256
_SWEEP_REST = 7 * DAY
_GROUP_TOKENS = 600
_LONGEST_TOKENS = 8000
_RELATED = 0.6  # The cosine at which two memories outside a conversation are on one subject.


def _conversations(rows: Sequence[Stored]) -> list[list[Stored]]:
    turns: dict[str, list[Stored]] = {}
    for row in rows:
        if row.conversation is not None:
            turns.setdefault(row.conversation, []).append(row)
    return list(turns.values())


def queue_facts(writer: Writer, rows: Sequence[Stored]) -> None:
    for turns in _conversations(rows):
        for start in range(0, len(turns), _TURNS_PER_JOB):
            some = turns[start : start + _TURNS_PER_JOB]
            if any(statements.may_state_a_fact(row.text, row.speaker) for row in some):
                seqs = [row.seq for row in some]
                jobs.add(writer.tx, Job(writer.scope.id, "facts", seqs[0], seqs, 0, writer.now))


def queue_sweep(writer: Writer) -> None:
    if writer.policy.summaries != "off":
        jobs.add(writer.tx, Job(writer.scope.id, "sweep", 0, [0], 0, writer.now))


def may_summarise(writer: Writer, row: Stored) -> bool:
    """Pins and instructions are never paraphrased. A keyed memory is soon out of date."""
    policy, worth = writer.policy, row.worth
    return (
        row.kind is row.key is None
        and row.summary is None
        and row.is_current(writer.now)
        and value.seat_for(policy, worth.seat, value.value_at(policy, worth, writer.now))
        == Seat.COLD
        and tokens.estimate(row.text) <= _LONGEST_TOKENS
        and not statements.holds_a_rule(row.text, row.speaker)
    )


def sweep(writer: Writer, job: Job) -> None:
    """Look at the next page of a scope. After the last, rest, then begin again."""
    kind, [after] = writer.policy.summaries, job.seqs
    if kind == "off":
        jobs.remove(writer.tx, job)
        return
    rows = writer.memories.between(after, writer.scope.next_entry, _SWEEP_ROWS, backward=False)
    cooled = [row for row in rows if may_summarise(writer, row)]
    alone = [row for row in cooled if row.conversation is None]
    for related in (*_conversations(cooled), *_subjects(writer, alone)):
        for group in _sized(related):
            if sum(tokens.estimate(row.text) for row in group) >= writer.policy.summary_min_tokens:
                seqs = [row.seq for row in group]
                jobs.add(writer.tx, Job(writer.scope.id, kind, seqs[0], seqs, 0, writer.now))
    more = len(rows) == _SWEEP_ROWS
    due_at = writer.now if more else writer.now + _SWEEP_REST
    jobs.save(writer.tx, job._replace(seqs=[rows[-1].seq if more else 0], due_at=due_at))


def _subjects(writer: Writer, rows: Sequence[Stored]) -> Iterator[list[Stored]]:
    if not rows:
        return
    batch = writer.batch(writer.load(rows))
    vectors = batch.vectors()[batch.ids == batch.records["owner"]]
    free = np.ones(len(rows), np.bool_)
    for first in range(len(rows)):
        if free[first]:
            near = free & (vectors.dot(vectors[first]) >= _RELATED)
            near[first] = True
            free &= ~near
            yield [rows[at] for at in near.nonzero()[0]]


def _sized(rows: Sequence[Stored]) -> Iterator[list[Stored]]:
    group: list[Stored] = []
    size = 0
    for row in rows:
        if (size := size + tokens.estimate(row.text)) > _GROUP_TOKENS and group:
            yield group
            group, size = [], tokens.estimate(row.text)
        group.append(row)
    yield group
