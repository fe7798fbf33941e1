"""Adding memories: duplicates, keys, and batches."""

import json
from collections.abc import Iterable, Iterator, Sequence

from amvl.engine import drafts, endings
from amvl.engine.core import Engine, Setup
from amvl.engine.drafts import Draft
from amvl.engine.seating import enforce_caps, seat_on_arrival
from amvl.engine.writer import Item, Writer, writing
from amvl.errors import Error, InvalidInput, NotFound
from amvl.lifecycle.value import Seat, Worth
from amvl.storage.memories import Stored
from amvl.text import passages
from amvl.times import DAY, LATEST

# A batch rewrites each cell and list that it touches once, so larger is cheaper. But it holds the
# write lock, and its vectors, until it commits.
_BATCH_MEMORIES = 20_000
_BATCH_CHARS = 10_000_000


def add(engine: Engine, name: str, batch: Sequence[Draft], *, defer: bool = False) -> list[Stored]:
    """Store drafts in one transaction, and return the row that stands for each."""

    def attempt(setup: Setup) -> list[Stored]:
        texts, given = [draft.text for draft in batch], [draft.vector for draft in batch]
        if any(vector is not None and len(vector) != setup.saved.dim for vector in given):
            raise InvalidInput("the store's embedder has changed, and the vector no longer fits")
        vectors = drafts.embed_or_defer(setup.vectoriser, texts, given, defer=defer)
        with writing(engine, setup, name) as writer:
            return _Adder(writer).add(batch, vectors)

    return engine.run(attempt)


def add_many(engine: Engine, name: str, items: Iterable[object]) -> list[str]:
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
            ids += [row.id for row in add(engine, name, batch)]
        except Error as error:
            stored = f"The first {len(ids):,} items were stored." if ids else "Nothing was stored."
            raise type(error)(f"{error}. {stored}") from error
    return ids


def batches(checked: Iterable[Draft]) -> Iterator[list[Draft]]:
    batch: list[Draft] = []
    chars = 0
    for draft in checked:
        batch.append(draft)
        chars += len(draft.text) + len(draft.metadata or "")
        if len(batch) >= _BATCH_MEMORIES or chars >= _BATCH_CHARS:
            yield batch
            batch, chars = [], 0
    if batch:
        yield batch


class _Adder:
    """Gathers new rows, and inserts them together unless one needs to see another first."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._ids = drafts.new_ids()
        self._waiting: list[Item] = []
        self._waiting_keys: set[str] = set()
        self._superseded: list[tuple[Stored, int]] = []
        self._known: dict[bytes, Stored] = {}

    def add(self, batch: Sequence[Draft], vectors: Sequence[list[bytes] | None]) -> list[Stored]:
        writer = self._writer
        identities = [drafts.identity(d.text, d.speaker, d.metadata, d.at) for d in batch]
        digests = [
            drafts.digest(identity) if draft.key is None and draft.conversation is None else None
            for draft, identity in zip(batch, identities, strict=True)
        ]
        for row in writer.memories.by_digest([digest for digest in digests if digest is not None]):
            if row.is_current(writer.now):
                self._known[drafts.identity_of(row)] = row
        rows = []
        for draft, identity, digest, own in zip(batch, identities, digests, vectors, strict=True):
            self._check_parents(draft)
            if draft.key is not None:
                row = self._add_version(draft, draft.key, identity, own)
            elif digest is not None and identity in self._known:
                row = self._known[identity] = self._repeat(self._known[identity], draft)
            else:
                row = self._queue(draft, digest, own)
                if digest is not None and row.is_current(writer.now):
                    self._known[identity] = row
            rows.append(row)
        self._flush()
        return rows

    def _check_parents(self, draft: Draft) -> None:
        if draft.depends_on:
            found = {row.id for row in self._writer.memories.by_id(draft.depends_on)}
            for parent in set(draft.depends_on) - found:
                raise NotFound(f"depends_on names {parent!r}, which is not in this scope")

    def _expiry(self, draft: Draft) -> int | None:
        days = self._writer.policy.ttl_days
        if draft.expires_at is None and days is not None:
            return min(self._writer.now + round(days * DAY), LATEST)
        return draft.expires_at

    def _repeat(self, row: Stored, draft: Draft) -> Stored:
        """A repeat adds nothing, but the memory must be kept as well as either add asked."""
        expiry = self._expiry(draft)
        expires_at = (
            None if expiry is None or row.expires_at is None else max(expiry, row.expires_at)
        )
        parents = (*row.parents(), *draft.depends_on) if row.depends_on and draft.depends_on else ()
        # Only older memories, so that dependencies can never form a ring.
        if len(parents) > len(row.parents()):
            older = {p.id for p in self._writer.memories.by_id(parents) if p.seq < row.seq}
            parents = tuple(dict.fromkeys(parents)) if older >= {*draft.depends_on} else ()
        pinned = int(bool(row.pinned or draft.pinned))
        if (pinned, expires_at, parents) == (row.pinned, row.expires_at, row.parents()):
            return row
        self._flush()
        writer = self._writer
        [row] = writer.memories.by_seq([row.seq])

        def keep(row: Stored) -> None:
            row.pinned, row.expires_at = pinned, expires_at
            row.depends_on = json.dumps(parents) if parents else None
            if pinned:
                seat_on_arrival(writer.policy, row)
            endings.settle(writer, row)

        writer.change([row], keep)
        enforce_caps(writer, {row.worth.seat})
        endings.pass_on(writer, [row])
        return row

    def _add_version(
        self, draft: Draft, key: str, identity: bytes, vectors: list[bytes] | None
    ) -> Stored:
        """Among equal keys the latest `at` is current, whatever the order of arrival."""
        if key in self._waiting_keys:
            self._flush()
        writer = self._writer
        at = writer.now if draft.at is None else draft.at
        place = (key, at, writer.scope.next_entry)
        later = writer.memories.version_beside(*place, later=True)
        if later is not None and draft.at is None and not later.timed:
            # The clock has gone back. What is said now still replaces what was said before.
            at = writer.memories.versions(key)[-1].at
            place, later = (key, at, place[2]), None
        earlier = writer.memories.version_beside(*place, later=False)
        if earlier is not None and self._is_same(earlier, draft, identity):
            return earlier
        inherits_pin = draft.pinned is None and earlier is not None and bool(earlier.pinned)
        row = self._queue(draft, None, vectors, at, later.at if later else None, inherits_pin)
        self._waiting_keys.add(key)
        if earlier is not None:
            self._superseded.append((earlier, at))
        return row

    def _is_same(self, row: Stored, draft: Draft, identity: bytes) -> bool:
        return (
            (draft.at is not None or row.is_current(self._writer.now))
            and drafts.identity_of(row) == identity
            and draft.pinned in (None, bool(row.pinned))
            and (row.expires_at, row.conversation) == (self._expiry(draft), draft.conversation)
            and row.parents() == draft.depends_on
        )

    def _queue(
        self,
        draft: Draft,
        digest: int | None,
        vectors: list[bytes] | None,
        at: int | None = None,
        superseded_at: int | None = None,
        inherits_pin: bool = False,
    ) -> Stored:
        writer, spans = self._writer, passages.spans(draft.text)
        now, seq = writer.now, writer.allocate(len(spans))
        first_value = writer.policy.initial_value if draft.importance is None else draft.importance
        row = Stored(
            Worth(first_value, now, Seat.COLD, 0, None, draft.volatility),
            seq,
            next(self._ids),
            standing=0.0,
            earned=0,
            pinned=int(draft.pinned or inherits_pin),
            at=next(time for time in (at, draft.at, now) if time is not None),
            timed=int(draft.at is not None),
            created_at=now,
            expires_at=self._expiry(draft),
            superseded_at=superseded_at,
            ends_at=None,
            digest=digest,
            pending=int(vectors is None),
            extra_first=seq + 1 if len(spans) > 1 else 0,
            extra_count=len(spans) - 1,
            key=draft.key,
            speaker=draft.speaker,
            conversation=draft.conversation,
            depends_on=json.dumps(draft.depends_on) if draft.depends_on else None,
            metadata=draft.metadata,
            text=draft.text,
        )
        if row.expires_at is not None or superseded_at is not None or draft.depends_on:
            endings.settle(writer, row)
        self._waiting.append(Item(row, drafts.make_entries(row, spans, vectors)))
        return row

    def _flush(self) -> None:
        writer, waiting = self._writer, self._waiting
        # Read again: an earlier step of this batch may have moved them.
        successors = {row.seq: at for row, at in self._superseded}
        replaced = writer.memories.by_seq(successors) if successors else []

        def supersede(row: Stored) -> None:
            row.superseded_at = successors[row.seq]
            endings.settle(writer, row)

        writer.change(replaced, supersede)
        first_with_room = len(waiting) - writer.policy.new_cap
        for index, (row, _) in enumerate(waiting):
            if row.worth.seat != Seat.PAST:
                seat_on_arrival(writer.policy, row, room=index >= first_with_room)
        writer.insert(waiting)
        enforce_caps(writer, {row.worth.seat for row, _ in waiting})
        endings.pass_on(writer, replaced)
        self._waiting, self._waiting_keys, self._superseded = [], set(), []
