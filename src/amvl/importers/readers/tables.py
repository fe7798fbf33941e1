"""CSV as spreadsheets save it. The header is the row that names a text column."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TextIO

from amvl import limits
from amvl.importers import sources
from amvl.importers.fields import FIELDS, plain, text_names
from amvl.importers.items import Hints, Item, LeftOut, Skip, Unreadable
from amvl.importers.readers import rows

_DELIMITERS = ",;\t|"
_TITLE_LINES, _TITLE_CHARS = 20, 100_000
_TOTALS = ("total", "totals", "grand total", "subtotal")
_OTHER_NAMES = {"id", *(name for names in FIELDS.values() for name in names)}


@dataclass(frozen=True, slots=True)
class Layout:
    above: int
    height: int
    """The header's lines: a cell may hold a line break."""
    delimiter: str
    names: list[str]

    @property
    def is_unmistakable(self) -> bool:
        """Enough to call a file a table whatever its name."""
        return not self.above and not _OTHER_NAMES.isdisjoint(map(plain, self.names))


def layout(head: str, hints: Hints) -> Layout | None:
    """Where several lines could be the header, as a title could, the one that names most wins."""
    wanted, candidates = set(text_names(hints)), []
    lines = [f"{line}\n" for line in head[:_TITLE_CHARS].split("\n")]
    for delimiter in _DELIMITERS:
        # Below a full row, one as wide is data, unless only the first is spaced as a title is.
        full: set[tuple[int, bool]] = set()
        for above in range(min(len(lines), _TITLE_LINES)):
            parsed = csv.reader(lines[above:], delimiter=delimiter, skipinitialspace=True)
            names = [cell.strip() for cell in next(parsed)]
            spelled = set(map(plain, names))
            known = spelled & (wanted | _OTHER_NAMES)
            shape = (len(names), f"{delimiter} " in lines[above])
            is_header = known == spelled or full.isdisjoint({shape, (len(names), False)})
            if known & wanted and is_header:
                table = Layout(above, parsed.line_num, delimiter, names)
                candidates.append(((-len(known), above, -len(names)), table))
            if len(names) > 1 and all(names[1:]):
                full.add(shape)
    return min(candidates, key=lambda each: each[0])[1] if candidates else None


def read(text: TextIO, table: Layout, reader: rows.Rows) -> Iterator[Item]:
    names = [name or f"column {number}" for number, name in enumerate(table.names, 1)]
    if twice := [name for name in names if names.count(name) > 1]:
        raise Unreadable(f"the header has two columns named {twice[0]!r}; rename one")
    lines = sources.lines(text)
    for number in range(1, table.above + 1):
        line = next(lines).strip()
        if line.strip(_DELIMITERS) and not line.startswith(("sep=", "```")):
            yield Skip(f"line {number}", "it is above the header")
    for _ in range(table.height):
        next(lines)
    for place, cells in _cells(lines, table):
        if cells == table.names:
            yield LeftOut("repeats of the header")
        elif cells[0] == "```" and not any(cells[1:]):
            continue
        elif _is_total(names, cells):
            yield Skip(place, "it is a row of totals")
        elif any(cells[len(names) :]):
            yield Skip(
                place,
                f"it has {len(cells)} cells and the header has {len(names)}; "
                f"put quotes around text that holds {table.delimiter!r}",
            )
        else:
            padded = cells + [""] * len(names)
            yield reader.read(place, dict(zip(names, padded, strict=False)))


def _is_total(names: list[str], cells: list[str]) -> bool:
    """A spreadsheet's last row: the word, then only numbers."""
    is_named = len(names) > 1 and cells[0].lower().rstrip(":") in _TOTALS
    return is_named and not any(map(str.isalpha, "".join(cells[1:])))


def _cells(lines: Iterator[str], table: Layout) -> Iterator[tuple[str, list[str]]]:
    start = first = table.above + table.height + 1
    taken, ended = 0, False
    is_list = len(table.names) == 1 and table.delimiter == ","  # Typed, so its commas are text.

    def watched() -> Iterator[str]:
        nonlocal taken, ended
        for line in lines:
            if (taken := taken + len(line)) > limits.RECORD_CHARS:
                raise sources.too_long(f"the row at line {start}")
            yield line
        ended = True

    # The limit is the whole process's, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), limits.RECORD_CHARS))
    parsed = csv.reader(
        watched(), delimiter=table.delimiter, skipinitialspace=not is_list, strict=True
    )
    try:
        for raw in parsed:
            joined = [",".join(filter(str.strip, raw))] if is_list else raw
            if any(cells := [cell.strip() for cell in joined]):
                yield f"line {start}", cells
            start, taken = first + parsed.line_num, 0
    except csv.Error:
        fault = "is never closed" if ended else "is not doubled, or has text after it"
        raise Unreadable(f"in the row at line {start}, a quotation mark {fault}") from None
