"""A sweep walks through a scope, and queues a summary for each group of cold memories."""

from collections.abc import Iterator, Sequence

import numpy as np

from amvl._util.times import DAY
from amvl.engine.write import enqueue
from amvl.engine.write.transaction import Writer
from amvl.lifecycle import value
from amvl.lifecycle.value import TierState
from amvl.storage import jobs
from amvl.storage.jobs import Job
from amvl.storage.memories import MemoryRow
from amvl.text import statements, tokens

PASSED_OVER = ""
"""A memory's `summary` once it has been considered, and got none."""

_SWEEP_ROWS = 256
_SWEEP_REST = 7 * DAY
_GROUP_TOKENS = 600
_LONGEST_TOKENS = 8000
_RELATED = 0.6  # The cosine at which two memories outside a conversation are on one subject.


def may_summarise(writer: Writer, row: MemoryRow) -> bool:
    """Pins and instructions are never paraphrased. A keyed memory is soon out of date."""
    return (
        row.kind is row.key is None
        and row.summary is None
        and row.is_current(writer.now)
        and value.state_at(writer.policy, row, writer.now) == TierState.COLD
        and tokens.estimate(row.text) <= _LONGEST_TOKENS
        and not statements.holds_a_rule(row.text, row.speaker)
    )


def sweep(writer: Writer, job: Job) -> None:
    """Look at the next page of a scope. After the last, rest, then begin again."""
    kind, [after] = writer.policy.summaries, job.seqs
    if kind == "off":
        jobs.remove(writer.tx, job)
        return
    rows = writer.memories.after(after, _SWEEP_ROWS)
    cooled = [row for row in rows if may_summarise(writer, row)]
    alone = [row for row in cooled if row.conversation is None]
    for related in (*enqueue.by_conversation(cooled), *_subjects(writer, alone)):
        for group in _sized(related):
            if sum(tokens.estimate(row.text) for row in group) >= writer.policy.summary_min_tokens:
                enqueue.job(writer, kind, [row.seq for row in group])
    more = len(rows) == _SWEEP_ROWS
    due_at = writer.now if more else writer.now + _SWEEP_REST
    jobs.save(writer.tx, job._replace(seqs=[rows[-1].seq if more else 0], due_at=due_at))


def _subjects(writer: Writer, rows: Sequence[MemoryRow]) -> Iterator[list[MemoryRow]]:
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


def _sized(rows: Sequence[MemoryRow]) -> Iterator[list[MemoryRow]]:
    group: list[MemoryRow] = []
    size = 0
    for row in rows:
        if (size := size + tokens.estimate(row.text)) > _GROUP_TOKENS and group:
            yield group
            group, size = [], tokens.estimate(row.text)
        group.append(row)
    yield group
