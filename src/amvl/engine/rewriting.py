"""Saves edited rows, making their entries again only where the edit calls for that."""

from collections.abc import Callable, Sequence

from amvl.engine import drafts
from amvl.engine.writer import Item, Writer
from amvl.storage.memories import Stored
from amvl.text import passages


def rewrite(
    writer: Writer,
    rows: Sequence[Stored],
    edit: Callable[[Stored], None],
    vectors: Sequence[bytes] | None = None,
) -> None:
    """`vectors` are new ones, for a single row. A changed text without them waits for its own."""
    before = {row.seq: row.copy() for row in rows}
    kept: list[Stored] = []
    remade: list[Stored] = []
    for row in rows:
        edit(row)
        same = vectors is None and drafts.entry_inputs(row) == drafts.entry_inputs(before[row.seq])
        (kept if same else remade).append(row)
    writer.amend([before[row.seq] for row in kept], kept)
    items = []
    for row, (old, entries) in zip(
        remade, writer.remove([before[row.seq] for row in remade]), strict=True
    ):
        own: Sequence[bytes | None] | None = vectors
        if own is None and row.text == old.text:
            own = [entry.vector for entry in entries]
        row.pending = int(own is None or None in own)
        if (extra := len(passages.spans(row.text)) - 1) != row.extra_count:
            row.extra_first, row.extra_count = writer.allocate(extra) if extra else 0, extra
        items.append(Item(row, drafts.make_entries(row, own)))
    writer.insert(items)
