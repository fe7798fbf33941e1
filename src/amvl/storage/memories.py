"""The rows of memories: the truth from which every index is derived."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from operator import attrgetter
from typing import Any, Literal

from amvl.lifecycle.value import Seat, Worth
from amvl.storage.database import Row, Transaction
from amvl.storage.schema import SLOT_MASK, first_slot


def earliest(one: int | None, other: int | None) -> int | None:
    """The earlier of two times, where None is never."""
    return other if one is None or (other is not None and other < one) else one


@dataclass(slots=True)
class Stored:
    """One row. Times are microseconds, and flags are 0 or 1."""

    worth: Worth
    seq: int
    """Its number in the scope, and that of its first passage."""
    id: str
    standing: float
    seated_at: int
    """When it came to its tier."""
    earned: int
    pinned: int
    at: int
    timed: int
    """The caller gave `at`."""
    created_at: int
    expires_at: int | None
    superseded_at: int | None
    ends_at: int | None
    """When it stops being current, for whatever reason."""
    digest: int | None
    pending: int
    extra_first: int
    extra_count: int
    key: str | None
    speaker: str | None
    conversation: str | None
    depends_on: str | None
    kind: Literal["summary", "fact"] | None
    summary: str | None
    """The id of its summary. Empty if it was considered for one, and has none."""
    metadata: str | None
    text: str
    revision: int = 0
    edited_at: int | None = None
    default_expiry: int = 0
    """The policy set `expires_at`, and not the caller."""

    def copy(self) -> "Stored":
        return replace(self, worth=self.worth.copy())

    def fields(self) -> dict[str, Any]:
        return json.loads(self.metadata) if self.metadata else {}

    def parents(self) -> tuple[str, ...]:
        return tuple(json.loads(self.depends_on)) if self.depends_on else ()

    def entry_ids(self) -> list[int]:
        return [self.seq, *range(self.extra_first, self.extra_first + self.extra_count)]

    def own_end(self) -> int | None:
        """When it ends, leaving aside what it depends on."""
        return earliest(self.expires_at, self.superseded_at)

    def has_ended(self, now: int) -> bool:
        return self.worth.seat == Seat.PAST or (self.ends_at is not None and self.ends_at <= now)

    def is_scheduled(self, now: int) -> bool:
        """A version of a key that was given a time which has yet to come."""
        return self.key is not None and self.timed == 1 and self.at > max(now, self.created_at)

    def is_superseded(self, now: int) -> bool:
        end = self.superseded_at
        return end is not None and (end <= now or (self.has_ended(now) and self.ends_at == end))

    def is_current(self, now: int) -> bool:
        return not (self.has_ended(now) or self.is_scheduled(now))

    def first_said(self) -> int:
        """A repeat moves `at` on."""
        return min(self.at, self.created_at) if self.key is None and not self.timed else self.at

    def was_current(self, then: int) -> bool:
        return self.first_said() <= then and (self.ends_at is None or self.ends_at > then)


_WORTH = [field.name for field in fields(Worth)]
_REST = [field.name for field in fields(Stored)][2:]
_worth_values = attrgetter(*_WORTH)
_rest_values = attrgetter(*_REST)
_place = attrgetter("standing", "seated_at", "earned")
_SPLIT = len(_WORTH)
_SEQ = f"slot & {SLOT_MASK}"
_SELECT = f"SELECT {', '.join([*_WORTH, _SEQ, *_REST])} FROM memories"
_COLUMNS = ["scope", "slot", *_WORTH, *_REST]
_INSERT = f"INSERT INTO memories ({', '.join(_COLUMNS)}) VALUES ({', '.join('?' * len(_COLUMNS))})"
_SAVE_WORTH = f"""UPDATE memories NOT INDEXED SET {" = ?, ".join(_WORTH)} = ?, standing = ?,
    seated_at = ?, earned = ? WHERE scope = ? AND slot = ?"""
_AMENDED = [name for name in _REST if name != "text"]
_amended_values = attrgetter(*_AMENDED)
_AMEND = f"""UPDATE memories NOT INDEXED SET {" = ?, ".join([*_WORTH, *_AMENDED])} = ?
    WHERE scope = ? AND slot = ?"""
_KEYED = "INDEXED BY memories_by_key WHERE scope = ? AND key = ?"

SEATED = "INDEXED BY memories_by_seat WHERE scope = ? AND seat"
ENDED = "INDEXED BY memories_by_end WHERE scope = ? AND seat > 0 AND ends_at"
EARNED = "INDEXED BY memories_earned WHERE scope = ? AND earned = 1"


class Memories:
    """The queries on one scope's rows. Each clause starts by naming the scope."""

    __slots__ = ("_base", "_scope", "_tx")

    def __init__(self, tx: Transaction, scope: int) -> None:
        self._tx = tx
        self._scope = scope
        self._base = first_slot(scope)

    def select(self, clause: str, *parameters: object) -> list[Stored]:
        found = self._tx.rows(f"{_SELECT} {clause}", (self._scope, *parameters))
        return [Stored(Worth(*row[:_SPLIT]), *row[_SPLIT:]) for row in found]

    def seqs(self, clause: str, *parameters: object) -> list[int]:
        found = self._tx.rows(f"SELECT {_SEQ} FROM memories {clause}", (self._scope, *parameters))
        return [seq for (seq,) in found]

    def scalar(self, expression: str, clause: str, *parameters: object) -> Any:
        sql = f"SELECT {expression} FROM memories {clause}"
        return self._tx.rows(sql, (self._scope, *parameters))[0][0]

    def by_seat(self, clause: str, *parameters: object) -> list[Row]:
        """Each seat with its number of rows."""
        sql = f"SELECT seat, COUNT(*) FROM memories {clause} GROUP BY seat"
        return self._tx.rows(sql, (self._scope, *parameters))

    def by_seq(self, seqs: Iterable[int]) -> list[Stored]:
        slots = self._tx.many([self._base + seq for seq in seqs])
        return self.select("NOT INDEXED WHERE scope = ? AND slot IN ?", slots)

    def by_id(self, ids: Sequence[str]) -> list[Stored]:
        clause = "INDEXED BY memories_by_id WHERE scope = ? AND id IN ?"
        return self.select(clause, self._tx.many(ids))

    def by_digest(self, digests: Sequence[int], now: int) -> list[Stored]:
        """Only current ones: a recurring status may have expired thousands of times."""
        clause = """INDEXED BY memories_by_digest WHERE scope = ? AND digest IS NOT NULL
            AND digest IN ? AND seat > 0 AND (ends_at IS NULL OR ends_at > ?)"""
        return self.select(clause, self._tx.many(digests), now)

    def pinned(self) -> list[Stored]:
        return self.select(f"{SEATED} = {Seat.PINNED:d} ORDER BY slot")

    def scheduled(self, now: int) -> list[Stored]:
        clause = """INDEXED BY memories_scheduled WHERE scope = ? AND key IS NOT NULL
            AND timed = 1 AND at > created_at AND seat > 0 AND at > ?"""
        return self.select(clause, now)

    def versions(self, key: str) -> list[Stored]:
        """Every memory with this key, oldest first."""
        return self.select(f"{_KEYED} ORDER BY at, slot", key)

    def keys_from(self, prefix: str, limit: int) -> list[str]:
        found = self._tx.rows(
            """SELECT DISTINCT key FROM memories INDEXED BY memories_by_key
            WHERE scope = ? AND key >= ? AND key < ? ORDER BY key LIMIT ?""",
            (self._scope, prefix, f"{prefix}\U0010ffff", limit),
        )
        return [key for (key,) in found]

    def version_at(self, key: str, at: int) -> Stored | None:
        """The last version of `key` that was said at or before `at`."""
        found = self.select(f"{_KEYED} AND at <= ? ORDER BY at DESC, slot DESC LIMIT 1", key, at)
        return found[0] if found else None

    def version_after(self, key: str, at: int) -> Stored | None:
        found = self.select(f"{_KEYED} AND at > ? ORDER BY at, slot LIMIT 1", key, at)
        return found[0] if found else None

    def turns(self, conversation: str, first: int, last: int, margin: int) -> list[list[int]]:
        """Live turns, in order: `margin` before `first`, those up to `last`, `margin` after."""
        clause = """INDEXED BY memories_by_conversation
            WHERE scope = ? AND conversation = ? AND seat > 0 AND slot"""
        low, high = self._base + first, self._base + last
        before = self.seqs(f"{clause} < ? ORDER BY slot DESC LIMIT ?", conversation, low, margin)
        within = self.seqs(f"{clause} BETWEEN ? AND ? ORDER BY slot", conversation, low, high)
        after = self.seqs(f"{clause} > ? ORDER BY slot LIMIT ?", conversation, high, margin)
        return [before[::-1], within, after]

    def between(self, after: int, before: int, limit: int, *, backward: bool) -> list[Stored]:
        return self.select(
            f"""NOT INDEXED WHERE scope = ? AND slot > ? AND slot < ?
            ORDER BY slot {"DESC" if backward else "ASC"} LIMIT ?""",
            self._base + after,
            self._base + before,
            limit,
        )

    def pages(self, size: int) -> Iterator[list[Stored]]:
        """Every row, in the order stored."""
        after = 0
        while rows := self.between(after, SLOT_MASK, size, backward=False):
            yield rows
            after = rows[-1].seq

    def pending(self, after: int, limit: int) -> list[Stored]:
        clause = """INDEXED BY memories_pending WHERE scope = ? AND pending = 1 AND slot > ?
            ORDER BY slot LIMIT ?"""
        return self.select(clause, self._base + after, limit)

    def insert(self, rows: Iterable[Stored]) -> None:
        self._tx.run_many(
            _INSERT,
            (
                (self._scope, self._base + row.seq, *_worth_values(row.worth), *_rest_values(row))
                for row in rows
            ),
        )

    def amend(self, rows: Iterable[Stored]) -> None:
        """Save everything but the text."""
        self._tx.run_many(
            _AMEND,
            (
                (*_worth_values(r.worth), *_amended_values(r), self._scope, self._base + r.seq)
                for r in rows
            ),
        )

    def save_worth(self, rows: Iterable[Stored]) -> None:
        self._tx.run_many(
            _SAVE_WORTH,
            ((*_worth_values(r.worth), *_place(r), self._scope, self._base + r.seq) for r in rows),
        )

    def set_summary(self, rows: Iterable[Stored], summary: str) -> None:
        self._tx.run_many(
            "UPDATE memories NOT INDEXED SET summary = ? WHERE scope = ? AND slot = ?",
            ((summary, self._scope, self._base + row.seq) for row in rows),
        )

    def mark_embedded(self, rows: Iterable[Stored]) -> None:
        self._tx.run_many(
            "UPDATE memories NOT INDEXED SET pending = 0 WHERE scope = ? AND slot = ?",
            ((self._scope, self._base + row.seq) for row in rows),
        )

    def delete(self, rows: Sequence[Stored]) -> None:
        slots = self._tx.many([self._base + row.seq for row in rows])
        self._tx.rows(
            "DELETE FROM memories NOT INDEXED WHERE scope = ? AND slot IN ?", (self._scope, slots)
        )
