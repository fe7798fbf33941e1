"""New rows wait here, so that a batch rewrites each cell and list that it touches only once."""

import json
from collections.abc import Sequence

from amvl.engine import drafts, endings
from amvl.engine.drafts import Draft
from amvl.engine.seating import enforce_caps, seat_batch
from amvl.engine.writer import Item, Writer
from amvl.lifecycle.value import Seat, Worth
from amvl.storage.memories import Stored
from amvl.text import passages


class Intake:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._ids = drafts.new_ids()
        self._waiting: list[Item] = []
        self._superseded: dict[int, int] = {}
        self.versions: dict[str, Stored] = {}
        """The last row queued for each key. The tables do not show these yet."""

    def queue(
        self,
        draft: Draft,
        vectors: Sequence[bytes] | None,
        at: int,
        *,
        pinned: bool,
        digest: int | None = None,
    ) -> Stored:
        writer, spans = self._writer, passages.spans(draft.text)
        now, seq = writer.now, writer.allocate(len(spans))
        value, volatility = draft.appraised(writer.policy, None)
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
            expires_at=draft.expiry(writer.policy, now, pinned=pinned),
            superseded_at=None,
            ends_at=None,
            digest=digest,
            pending=int(vectors is None),
            extra_first=seq + 1 if len(spans) > 1 else 0,
            extra_count=len(spans) - 1,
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
            self.versions[row.key] = row
        self._waiting.append(Item(row, drafts.make_entries(row, spans, vectors)))
        return row

    def supersede(self, row: Stored, at: int) -> None:
        if self._waiting and row.seq >= self._waiting[0].row.seq:
            endings.supersede(self._writer, row, at)
        else:
            self._superseded[row.seq] = at

    def reread(self, row: Stored) -> Stored:
        """The row as it stands after all that the batch has done so far."""
        self.flush()
        return self._writer.memories.by_seq([row.seq])[0]

    def is_current(self, row: Stored) -> bool:
        # The batch may have ended something that it depends on.
        return (self.reread(row) if row.depends_on else row).is_current(self._writer.now)

    def flush(self) -> None:
        writer, waiting, superseded = self._writer, self._waiting, self._superseded
        self._waiting, self._superseded, self.versions = [], {}, {}
        replaced = writer.memories.by_seq(superseded) if superseded else []
        writer.change(replaced, lambda row: endings.supersede(writer, row, superseded[row.seq]))
        current = [row for row, _ in waiting if row.worth.seat != Seat.PAST]
        seat_batch(writer.policy, current)
        writer.insert(waiting)
        enforce_caps(writer, {row.worth.seat for row in current})
        endings.pass_on(writer, replaced)
