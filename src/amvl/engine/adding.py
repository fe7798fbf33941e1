"""Adding memories: duplicates, keys, and batches."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from amvl import limits
from amvl.engine import drafts, endings
from amvl.engine.core import Engine, Setup
from amvl.engine.drafts import Draft
from amvl.engine.intake import Intake
from amvl.engine.jobs import planning
from amvl.engine.seating import seat_on_arrival
from amvl.engine.writer import Writer, writing
from amvl.errors import Error, InvalidInput, NotFound
from amvl.storage.memories import Stored

Vectors = list[bytes] | None

# A batch rewrites each cell and list that it touches once, so larger is cheaper. But it holds the
# write lock, and its vectors, until it commits.
_BATCH_MEMORIES = 20_000
_LARGEST_BATCH = 60_000  # In a large scope a batch touches most cells, so it grows with the load.
_BATCH_CHARS = 10_000_000


class Added(NamedTuple):
    rows: list[Stored]
    """The one that stands for each draft."""
    new: int


def add(engine: Engine, name: str, batch: Sequence[Draft], *, defer: bool = False) -> Added:
    """Store drafts in one transaction."""

    def attempt(setup: Setup) -> Added:
        texts, given = [draft.text for draft in batch], [draft.vector for draft in batch]
        if any(vector is not None and len(vector) != setup.saved.dim for vector in given):
            raise InvalidInput("the store's embedder has changed, and the vector no longer fits")
        for draft in batch:
            draft.importance, draft.volatility = draft.appraised(setup.policy, engine.evaluator)
        vectors = drafts.embed_or_defer(setup.vectoriser, texts, given, defer=defer)
        with writing(engine, setup, name) as writer:
            held, first = writer.scope.live + writer.scope.past, writer.scope.next_entry
            rows = Adder(writer).add(batch, vectors)
            if engine.llm is not None and setup.policy.extract_facts:
                # Not for an import: sending years of history away takes more than a setting.
                said = zip(batch, rows, strict=True)
                planning.queue_facts(writer, [r for d, r in said if r.seq >= first and not d.id])
            if held == 0:
                planning.queue_sweep(writer)
            if len(rows) == 1 and rows[0].seq in writer.changes.cooled:  # Hot had no room for it.
                rows = writer.memories.by_seq([rows[0].seq])
            return Added(rows, writer.scope.live + writer.scope.past - held)

    return engine.run(attempt)


def add_many(engine: Engine, name: str, items: Iterable[object], *, defer: bool) -> list[str]:
    """Check every item, then store them a batch at a time."""
    dim = engine.setup.saved.dim
    checked = []
    for index, item in enumerate(items):
        try:
            checked.append(drafts.draft(item, dim))
        except InvalidInput as error:
            raise InvalidInput(f"item {index}: {error}. Nothing was stored.") from None
    ids: list[str] = []
    for batch in batches(checked):
        try:
            ids += [row.id for row in add(engine, name, batch, defer=defer).rows]
        except Error as error:
            if ids:
                raise type(error)(f"{error}. The first {len(ids):,} items were stored.") from error
            raise
    return ids


def batches(checked: Iterable[Draft]) -> Iterator[list[Draft]]:
    batch: list[Draft] = []
    chars = 0
    for done, draft in enumerate(checked):
        batch.append(draft)
        chars += len(draft.text) + len(draft.metadata or "")
        if (
            len(batch) >= min(max(_BATCH_MEMORIES, done // 6), _LARGEST_BATCH)
            or chars >= _BATCH_CHARS
        ):
            yield batch
            batch, chars = [], 0
    if batch:
        yield batch


class Adder:
    """Decides what each draft is: a new memory, a repeat, or the next version of a key.

    A batch leaves the same memories as its drafts would, added one at a time.
    """

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._intake = Intake(writer)
        self._alike: dict[int | None, dict[int, Stored]] = {}
        """The rows that a draft could repeat, by digest and then by number."""

    def add(self, batch: Sequence[Draft], vectors: Sequence[Vectors]) -> list[Stored]:
        writer = self._writer
        digests = [
            drafts.digest(draft.identity()) if draft.key is draft.conversation is None else None
            for draft in batch
        ]
        for row in writer.memories.by_digest([d for d in digests if d is not None], writer.now):
            self._alike.setdefault(row.digest, {})[row.seq] = row
        ids = [draft.id for draft in batch if draft.id is not None]
        known = {row.id: row for row in writer.memories.by_id(ids)} if ids else {}
        rows = []
        for draft, digest, own in zip(batch, digests, vectors, strict=True):
            if draft.id is None:
                rows.append(self._add_one(draft, digest, own))
                continue
            if draft.id not in known:
                known[draft.id] = self._add_one(draft, digest, own)
            rows.append(known[draft.id])
        self._intake.flush()
        return rows

    def _add_one(self, draft: Draft, digest: int | None, vectors: Vectors) -> Stored:
        if draft.depends_on:
            self._check_parents(draft.depends_on)
        if draft.key is not None:
            return self._add_version(draft, draft.key, vectors)
        if digest in self._alike and (row := self._original(draft, digest)):
            row = self._repeat(row, draft)
        else:
            at = self._writer.now if draft.at is None else draft.at
            row = self._intake.queue(draft, vectors, at, pinned=bool(draft.pinned), digest=digest)
        if digest is not None and row.is_current(self._writer.now):
            self._alike.setdefault(digest, {})[row.seq] = row
        return row

    def _check_parents(self, ids: Sequence[str]) -> None:
        found = {row.id for row in self._writer.memories.by_id(ids)}
        for id in ids:
            if id not in found:
                raise NotFound(f"depends_on names {id!r}, which is not in this scope")

    def _original(self, draft: Draft, digest: int | None) -> Stored | None:
        identity = draft.identity()
        for _, row in sorted(self._alike[digest].items()):
            alike = row.kind is draft.kind is None and drafts.identity_of(row) == identity
            if alike and self._intake.is_current(row):
                return row
        return None

    def _repeat(self, row: Stored, draft: Draft) -> Stored:
        """A repeat adds nothing, but the memory must be kept as well as either add asked."""
        writer = self._writer
        pinned = bool(row.pinned or draft.pinned)
        asked = draft.expiry(writer.policy, writer.now, pinned=pinned)
        expires_at = None if asked is None or row.expires_at is None else max(asked, row.expires_at)
        parents = self._joint_parents(row, draft)
        if (pinned, expires_at, parents) == (row.pinned, row.expires_at, row.parents()):
            return row

        def keep(row: Stored) -> None:
            row.pinned, row.expires_at = int(pinned), expires_at
            row.depends_on = json.dumps(parents) if parents else None
            if pinned:
                seat_on_arrival(writer.policy, row)
            endings.settle(writer, row)

        row = self._intake.reread(row)
        writer.change([row], keep)
        endings.pass_on(writer, [row])
        return row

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
        """Among equal keys the latest `at` is current, whatever the order of arrival."""
        earlier, at, later = self._place(draft, key)
        if draft.kind and earlier and not earlier.kind:  # The user has taken this key over.
            return earlier
        if earlier is not None and self._restates(earlier, draft):
            return earlier
        pinned = bool(earlier and earlier.pinned) if draft.pinned is None else draft.pinned
        row = self._intake.queue(draft, vectors, at, pinned=pinned)
        if earlier is not None:
            self._intake.supersede(earlier, at)
        if later is not None:
            self._intake.supersede(row, later.at)
        return row

    def _place(self, draft: Draft, key: str) -> tuple[Stored | None, int, Stored | None]:
        """The draft's time, between the versions before and after it."""
        memories = self._writer.memories
        at = self._writer.now if draft.at is None else draft.at
        if (queued := self._intake.versions.get(key)) is not None:
            if queued.superseded_at is None and queued.at <= at:
                return queued, at, None
            self._intake.flush()
        later = memories.version_after(key, at)
        if later is not None and draft.at is None and not later.timed:
            # The clock has gone back. What is said now still replaces what was said before.
            at, later = memories.versions(key)[-1].at, None
        return memories.version_at(key, at), at, later

    def _restates(self, row: Stored, draft: Draft) -> bool:
        writer = self._writer
        return (
            row.text == draft.text
            and drafts.identity_of(row) == draft.identity()
            and draft.pinned in (None, bool(row.pinned))
            and row.expires_at == draft.expiry(writer.policy, writer.now, pinned=bool(row.pinned))
            and (row.conversation, row.parents()) == (draft.conversation, draft.depends_on)
            and (draft.at is not None or self._intake.is_current(row))
        )
