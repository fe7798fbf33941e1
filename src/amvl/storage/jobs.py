"""The durable queue of background jobs. A job holds the numbers of memories, and no text."""

import json
from typing import Literal, NamedTuple

from amvl.storage.database import Transaction

JobKind = Literal["sweep", "extractive", "abstractive", "facts"]


class Job(NamedTuple):
    scope: int
    kind: JobKind
    number: int
    """Its first memory. A scope has one sweep, numbered zero."""
    seqs: list[int]
    attempts: int
    due_at: int


_SELECT = "SELECT scope, kind, number, seqs, attempts, due_at FROM jobs"
_ONE = "WHERE scope = ? AND kind = ? AND number = ?"
_UNSWEPT = """FROM scopes WHERE NOT EXISTS
    (SELECT 1 FROM jobs WHERE jobs.scope = scopes.scope AND kind = 'sweep')"""
_INSERT = """INSERT INTO jobs (scope, kind, number, seqs, attempts, due_at)
    VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (scope, kind, number)"""


def _select(tx: Transaction, clause: str, *parameters: object) -> list[Job]:
    found = tx.rows(f"{_SELECT} {clause}", parameters)
    return [Job._make((*row[:3], json.loads(row[3]), *row[4:])) for row in found]


def add(tx: Transaction, job: Job) -> None:
    tx.rows(f"{_INSERT} DO NOTHING", (*job[:3], json.dumps(job.seqs), *job[4:]))


def save(tx: Transaction, job: Job) -> None:
    changes = (json.dumps(job.seqs), job.attempts, job.due_at)
    tx.rows(f"UPDATE jobs SET seqs = ?, attempts = ?, due_at = ? {_ONE}", (*changes, *job[:3]))


def reread(tx: Transaction, job: Job) -> Job | None:
    return next(iter(_select(tx, _ONE, *job[:3])), None)


def remove(tx: Transaction, job: Job) -> None:
    tx.rows(f"DELETE FROM jobs {_ONE}", job[:3])


def due(tx: Transaction, kind: JobKind, now: int, limit: int) -> list[Job]:
    clause = """INDEXED BY jobs_by_due WHERE kind = ? AND due_at <= ?
        ORDER BY due_at, scope, number LIMIT ?"""
    return _select(tx, clause, kind, now, limit)


def lacks_sweeps(tx: Transaction) -> bool:
    return bool(tx.rows(f"SELECT 1 {_UNSWEPT} LIMIT 1"))


def add_sweeps(tx: Transaction) -> None:
    """For each scope that has none: a sweep from its first memory, untried and due at once."""
    tx.rows(
        f"""INSERT INTO jobs (scope, kind, number, seqs, attempts, due_at)
        SELECT scope, 'sweep', 0, '[0]', 0, 0 {_UNSWEPT}"""
    )


def hasten_sweeps(tx: Transaction, now: int) -> None:
    tx.rows("UPDATE jobs SET due_at = ? WHERE kind = 'sweep' AND due_at > ?", (now, now))


def waiting(tx: Transaction) -> int:
    return int(tx.rows("SELECT COUNT(*) FROM jobs WHERE kind <> 'sweep'")[0][0])
