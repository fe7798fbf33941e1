"""How each record looks to a reader."""

import json
from collections.abc import Iterable, Sequence
from datetime import tzinfo

from amvl import shapes
from amvl.api.days import day_of, said_at
from amvl.cli import output, tables
from amvl.records import Hit, Memory, Work

_ID, _DATE, _TIER, _STATE = 24, 10, 4, 10


def _tier_label(memory: Memory) -> str:
    if memory.state == "summarised":
        return "summ"
    if memory.state == "scheduled":
        return "soon"
    if memory.state != "active":
        return "past"
    return "pin" if memory.pinned else memory.tier


def _said(memory: Memory, text: str) -> str:
    if len(text) < len(memory.text):
        text = f"... {text.strip()} ..."
    return f"{memory.speaker}: {text}" if memory.speaker else text


def _labelled(memory: Memory, text: str, *, with_state: bool = True) -> str:
    labels = (memory.kind, memory.state) if with_state else (memory.kind,)
    unusual = ", ".join(label for label in labels if label not in ("original", "active"))
    return f"[{unusual}] {_said(memory, text)}" if unusual else _said(memory, text)


def memories(records: Iterable[Memory]) -> int:
    rows = ((m.id, day_of(m), _tier_label(m), _labelled(m, m.text)) for m in records)
    return tables.table({"ID": _ID, "DATE": _DATE, "TIER": _TIER}, "TEXT", rows)


def history(records: Iterable[Memory]) -> None:
    rows = ((m.id, day_of(m), m.state, _labelled(m, m.text, with_state=False)) for m in records)
    tables.table({"ID": _ID, "DATE": _DATE, "STATE": _STATE}, "TEXT", rows)


def hits(records: Sequence[Hit], *, with_scope: bool, timezone: tzinfo | None) -> None:
    widths = {"ID": _ID, "SCORE": 5, "DATE": _DATE, "TIER": _TIER}
    if with_scope:
        widths["SCOPE"] = max([5, *(tables.cells_of(hit.memory.scope) for hit in records)])

    def row(hit: Hit) -> list[str]:
        memory = hit.memory
        day = day_of(memory, timezone)
        cells = [memory.id, f"{hit.score:5.2f}", day, _tier_label(memory), memory.scope]
        return [*cells[: len(widths)], _labelled(memory, hit.passage)]

    tables.table(widths, "TEXT", map(row, records))


def memory(record: Memory, *, as_json: bool) -> None:
    shape = shapes.memory(record)
    if as_json:
        output.emit(shape)
        return
    readable = {
        "text": None,
        "at": said_at(record).isoformat() if record.utc_offset else shape["at"],
        "utc_offset": None,
        "metadata": json.dumps(record.metadata, ensure_ascii=False) if record.metadata else None,
        "pinned": "yes" if record.pinned else None,
        "revision": record.revision or None,
        "value": f"{record.value:.3f}",
        "depends_on": " ".join(record.depends_on) or None,
    }
    tables.fields(shape | readable)
    output.say(f"\n{record.text}")


def work(record: Work) -> None:
    reach = "everything" if record.exhaustive else "within the budget"
    output.note(
        f"Searched {reach}: {output.counted(record.vectors, 'vector', 'vectors')}, "
        f"{output.counted(record.postings, 'posting', 'postings')}, "
        f"{output.counted(record.rows, 'row', 'rows')}."
    )


def gaps(record: Work) -> None:
    """Warn of whatever may have kept a match out."""
    if not record.filter_settled:
        output.warn("more memories may match the filter; raise --budget to look further")
    if record.pending_vectors:
        waiting = output.counted(record.pending_vectors)
        output.warn(f"only keywords can find {waiting} so far; run `amvl reembed`")
