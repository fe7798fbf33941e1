"""Saves edited rows, making their entries again only where the edit calls for that."""

from collections.abc import Callable, Sequence

from amvl.engine.write import prepare
from amvl.engine.write.transaction import Writer
from amvl.index.entries import Passage
from amvl.storage.memories import MemoryRow


def rewrite(
    writer: Writer,
    rows: Sequence[MemoryRow],
    edit: Callable[[MemoryRow], None],
    passages: Sequence[Passage] | None = None,
) -> None:
    """`passages` are new ones, for a single row. An edit of the text needs them."""
    before = {row.seq: row.copy() for row in rows}
    kept: list[MemoryRow] = []
    remade: list[MemoryRow] = []
    for row in rows:
        edit(row)
        same = prepare.entry_inputs(row) == prepare.entry_inputs(before[row.seq])
        (kept if same and passages is None else remade).append(row)
    writer.amend([before[row.seq] for row in kept], kept)
    removed = writer.remove([before[row.seq] for row in remade])
    own = [passages or old.passages() for old in removed]
    writer.insert(list(map(writer.item, remade, writer.judged(remade, own))))
