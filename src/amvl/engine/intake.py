"""A batch's changes wait here, so that it rewrites each cell and list that it touches only once."""

import json
from bisect import bisect_right, insort
from collections.abc import Callable, Sequence
from operator import attrgetter

from amvl.engine import drafts, endings
from amvl.engine.drafts import Draft
from amvl.engine.rewriting import rewrite
from amvl.engine.seating import enforce_caps, seat_batch
from amvl.engine.writer import Item, Writer
from amvl.lifecycle.value import Seat, Worth
from amvl.storage.memories import Stored
from amvl.text import passages

Edit = Callable[[Stored], None]

_at = attrgetter("at")


class Intake:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._ids = drafts.new_ids()
        self._waiting: dict[int, tuple[Stored, Sequence[bytes] | None]] = {}
        self._versions: dict[str, list[Stored]] = {}
        """The waiting rows of each key, oldest first."""
        self._edits: dict[int, list[Edit]] = {}

    def queue(
        self,
        draft: Draft,
        vectors: Sequence[bytes] | None,
        at: int,
        *,
        pinned: bool,
        digest: int | None = None,
    ) -> Stored:
        writer, extra = self._writer, len(passages.spans(draft.text)) - 1
        now, seq = writer.now, writer.allocate(1 + extra)
        value, volatility = draft.appraised(writer.policy, None)
        expires_at = draft.expiry(writer.policy, now, pinned=pinned)
        row = Stored(
            Worth(value, now, Seat.COLD, 0, None, volatility),
            seq,
            draft.id or next(self._ids),
            standing=0.0,
            seated_at=now,
            earned=0,
            pinned=int(pinned),
            at=at,
            timed=int(draft.at is not None),
            created_at=now,
            expires_at=expires_at,
            default_expiry=int(expires_at != draft.expires_at),
            superseded_at=None,
            ends_at=None,
            digest=digest,
            pending=int(vectors is None),
            extra_first=seq + 1 if extra else 0,
            extra_count=extra,
            key=draft.key,
            speaker=draft.speaker,
            conversation=draft.conversation,
            depends_on=json.dumps(draft.depends_on) if draft.depends_on else None,
            kind=draft.kind,
            summary=None,
            metadata=draft.metadata,
            text=draft.text,
        )
        if row.expires_at is not None or draft.depends_on:
            endings.settle(writer, row)
        if row.key is not None:
            insort(self._versions.setdefault(row.key, []), row, key=_at)
        self._waiting[seq] = row, vectors
        return row

    def edit(self, row: Stored, edit: Edit) -> None:
        """Change `row` now. If it is in the tables already, they follow at the next flush."""
        edit(row)
        if row.seq not in self._waiting:
            self._edits.setdefault(row.seq, []).append(edit)

    def around(self, key: str, at: int) -> tuple[Stored | None, Stored | None]:
        """The last version of `key` up to `at`, and the first after it, waiting or not."""
        memories, waiting = self._writer.memories, self._versions.get(key, [])
        place = bisect_right(waiting, at, key=_at)
        earlier, later = memories.version_at(key, at), memories.version_after(key, at)
        if place and (earlier is None or earlier.at <= waiting[place - 1].at):
            earlier = waiting[place - 1]
        if place < len(waiting) and (later is None or waiting[place].at < later.at):
            later = waiting[place]
        return earlier, later

    def is_current(self, row: Stored) -> bool:
        if row.depends_on:  # The batch may have ended something that it depends on.
            self.flush()
            [row] = self._writer.memories.by_seq([row.seq])
        return row.is_current(self._writer.now)

    def flush(self) -> None:
        writer, waiting, edits = self._writer, self._waiting, self._edits
        self._waiting, self._versions, self._edits = {}, {}, {}

        def apply(row: Stored) -> None:
            for edit in edits[row.seq]:
                edit(row)

        edited = writer.memories.by_seq(edits) if edits else []
        rewrite(writer, edited, apply)
        current = [row for row, _ in waiting.values() if row.worth.seat != Seat.PAST]
        seat_batch(writer.policy, current)
        writer.insert([Item(row, drafts.make_entries(row, own)) for row, own in waiting.values()])
        enforce_caps(writer, {row.worth.seat for row in (*current, *edited)})
        endings.pass_on(writer, edited)
