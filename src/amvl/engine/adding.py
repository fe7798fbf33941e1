"""Adding memories in one transaction: new ones, repeats, and versions of keys."""

import json
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from amvl import limits, validation
from amvl.engine import drafts, endings
from amvl.engine.core import Engine, Setup
from amvl.engine.drafts import Draft
from amvl.engine.intake import Intake
from amvl.engine.jobs import planning
from amvl.engine.seating import seat_on_arrival
from amvl.engine.writer import Lifetime, Writer, writing
from amvl.errors import NotFound
from amvl.lifecycle import value
from amvl.lifecycle.value import Seat
from amvl.storage import tombstones
from amvl.storage.memories import Memories, Stored

Vectors = list[bytes] | None


class Added(NamedTuple):
    rows: list[Stored]
    """The one that stands for each draft, but for those that were deleted and stay so."""
    new: int


class Options(NamedTuple):
    embed_later: bool = False
    lifetime: Lifetime | None = None
    """Store nothing once this is over."""
    imported: bool = False
    restore_deleted: bool = False


def add(engine: Engine, name: str, batch: Sequence[Draft], options: Options) -> Added:
    """Store drafts in one transaction."""

    def attempt(setup: Setup) -> Added:
        texts, given = [draft.text for draft in batch], [draft.vector for draft in batch]
        for draft in batch:
            validation.width(draft.vector, setup.saved.dim)
            draft.appraised(setup.policy, engine.evaluator)
        vectors = drafts.embed_or_defer(setup.vectoriser, texts, given, defer=options.embed_later)
        with writing(engine, setup, name, options.lifetime) as writer:
            held, first = writer.scope.live + writer.scope.past, writer.scope.next_entry
            rows = Adder(writer).add(batch, vectors, restore_deleted=options.restore_deleted)
            # Not for an import: sending years of history away takes more than a setting.
            if engine.llm is not None and setup.policy.extract_facts and not options.imported:
                planning.queue_facts(writer, [row for row in rows if row.seq >= first])
            if held == 0:
                planning.queue_sweep(writer)
            if len(rows) == 1 and rows[0].seq in writer.changes.cooled:  # Hot had no room for it.
                rows = writer.memories.by_seq([rows[0].seq])
            return Added(rows, writer.scope.live + writer.scope.past - held)

    return engine.run(attempt)


def check_parents(memories: Memories, ids: Sequence[str]) -> None:
    found = {row.id for row in memories.by_id(ids)}
    for id in ids:
        if id not in found:
            raise NotFound(f"depends_on names {id!r}, which is not in this scope")


class Adder:
    """Decides what each draft is: a new memory, a repeat, or the next version of a key.

    A batch leaves the same memories as its drafts would, added one at a time.
    """

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._intake = Intake(writer)
        self._alike: dict[int | None, dict[int, Stored]] = {}
        """The rows that a draft could repeat, by digest and then by number."""

    def add(
        self, batch: Sequence[Draft], vectors: Sequence[Vectors], *, restore_deleted: bool = False
    ) -> list[Stored]:
        writer = self._writer
        digests = [
            drafts.digest(draft.identity()) if draft.key is draft.conversation is None else None
            for draft in batch
        ]
        for row in writer.memories.by_digest([d for d in digests if d is not None], writer.now):
            self._alike.setdefault(row.digest, {})[row.seq] = row
        known: dict[str, Stored] = {}
        deleted: set[str] = set()
        if ids := [draft.id for draft in batch if draft.id is not None]:
            known = {row.id: row for row in writer.memories.by_id(ids)}
            if not restore_deleted:
                deleted = tombstones.among(writer.tx, writer.scope.id, ids) - known.keys()
        # Records that repeat each other were one memory, and were deleted as one.
        gone = {each for draft, each in zip(batch, digests, strict=True) if draft.id in deleted}
        rows = []
        for draft, digest, own in zip(batch, digests, vectors, strict=True):
            if draft.id is None:
                rows.append(self._add_one(draft, digest, own))
            elif draft.id in known:
                rows.append(known[draft.id])
            elif draft.id not in deleted and (digest is None or digest not in gone):
                rows.append(known.setdefault(draft.id, self._add_one(draft, digest, own)))
        self._intake.flush()
        return rows

    def _add_one(self, draft: Draft, digest: int | None, vectors: Vectors) -> Stored:
        if draft.depends_on:
            check_parents(self._writer.memories, draft.depends_on)
        if draft.key is not None:
            return self._add_version(draft, draft.key, vectors)
        if digest in self._alike and (row := self._original(draft, digest)):
            if self._changes(row, draft):
                self._intake.edit(row, partial(self._repeat, draft))
            return row
        at = self._writer.now if draft.at is None else draft.at
        row = self._intake.queue(draft, vectors, at, pinned=bool(draft.pinned), digest=digest)
        if digest is not None and row.is_current(self._writer.now):
            self._alike.setdefault(digest, {})[row.seq] = row
        return row

    def _original(self, draft: Draft, digest: int | None) -> Stored | None:
        identity = draft.identity()
        for _, row in sorted(self._alike[digest].items()):
            alike = row.kind is draft.kind is None and drafts.identity_of(row) == identity
            if alike and self._intake.is_current(row):
                return row
        return None

    def _changes(self, row: Stored, draft: Draft) -> bool:
        self._repeat(draft, trial := row.copy())
        return trial != row

    def _repeat(self, draft: Draft, row: Stored) -> None:
        """A repeat adds no memory. The one that it repeats is said again, on the new terms."""
        writer, before = self._writer, row.copy()
        policy, now, worth = writer.policy, writer.now, row.worth
        row.pinned = row.pinned if draft.pinned is None else int(draft.pinned)
        asked = draft.expiry(policy, now, pinned=bool(row.pinned))
        if draft.expires_at is not None or asked is None:
            row.expires_at, row.default_expiry = asked, 0
        elif row.expires_at is not None and row.expires_at < asked:
            row.expires_at, row.default_expiry = asked, 1
        parents = self._joint_parents(row, draft)
        row.depends_on = json.dumps(parents) if parents else None
        # A record that has its own time or id is only being read again.
        is_said_again = draft.at is None and draft.id is None
        if is_said_again or draft.volatility not in (None, worth.volatility):
            worth.value = value.value_at(policy, worth, now)
            worth.valued_at = max(now, worth.valued_at)
            worth.volatility = draft.volatility or worth.volatility
        if is_said_again:
            row.at = max(row.at, now)
            worth.value = max(worth.value, draft.appraised(policy, None).importance)
        if is_said_again or row != before:
            row.revision += 1
            if row.pinned != before.pinned or worth.seat < Seat.NEW:
                seat_on_arrival(policy, row)
            endings.settle(writer, row)

    def _joint_parents(self, row: Stored, draft: Draft) -> tuple[str, ...]:
        """A memory lasts while any parent does, and with none it lasts for ever."""
        if not (row.depends_on and draft.depends_on):
            return ()
        # Only older memories, so that dependencies can never form a ring.
        if any(parent.seq >= row.seq for parent in self._writer.memories.by_id(draft.depends_on)):
            return ()
        joint = tuple(dict.fromkeys((*row.parents(), *draft.depends_on)))
        return joint if len(joint) <= limits.DEPENDENCIES else ()

    def _add_version(self, draft: Draft, key: str, vectors: Vectors) -> Stored:
        """A version holds its key from its `at` to the next one's, whatever their order here."""
        writer, intake = self._writer, self._intake
        at = writer.now if draft.at is None else draft.at
        earlier, later = intake.around(key, at)
        while later is not None and draft.at is None and not later.timed:
            # The clock has gone back. What is said now still replaces what was said before.
            earlier, later = intake.around(key, at := later.at)
        if draft.kind and earlier and not earlier.kind:  # The user has taken this key over.
            return earlier
        if earlier is not None and self._restates(earlier, draft):
            return earlier
        pinned = bool(earlier and earlier.pinned) if draft.pinned is None else draft.pinned
        row = intake.queue(draft, vectors, at, pinned=pinned)
        for old, new in ((earlier, row), (row, later)):
            if old is not None and new is not None:
                intake.edit(old, partial(endings.supersede, writer, successor=new))
        return row

    def _restates(self, row: Stored, draft: Draft) -> bool:
        writer = self._writer
        return (
            row.text == draft.text
            and drafts.identity_of(row) == draft.identity()
            and draft.pinned in (None, bool(row.pinned))
            and draft.volatility in (None, row.worth.volatility)
            and row.expires_at == draft.expiry(writer.policy, writer.now, pinned=bool(row.pinned))
            and (row.conversation, row.parents()) == (draft.conversation, draft.depends_on)
            and (draft.at is not None or self._intake.is_current(row))
        )
