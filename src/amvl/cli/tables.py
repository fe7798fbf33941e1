"""Tables that print as their rows arrive. Rich's need every row first, and are slow to import."""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice

from amvl.cli import output

_GAP = "  "
_NARROWEST_TEXT = 32
_LINES_PER_ROW = 4


def table(widths: Mapping[str, int], last: str, rows: Iterable[Sequence[str]]) -> int:
    """Print columns of fixed widths, then one of free text. Returns the number of rows.

    In a pipe each row is one whole line. On a terminal the text wraps, to a few lines at most.
    """
    columns = output.columns()
    indent = sum(width + len(_GAP) for width in widths.values())
    stacked = columns is not None and columns - indent < _NARROWEST_TEXT
    if stacked:
        indent = len(_GAP)

    def lead(cells: Iterable[str]) -> str:
        pairs = zip(map(output.one_line, cells), widths.values(), strict=True)
        return "".join(cell + " " * (width - cells_of(cell)) + _GAP for cell, width in pairs)

    count = 0
    for count, (*cells, text) in enumerate(rows, 1):
        if count == 1:
            output.say(lead(widths).rstrip() if stacked else lead(widths) + last, "bold")
        text = output.one_line(text)
        lines = [text] if columns is None else _excerpt(text, columns - indent)
        if stacked:
            output.say(lead(cells).rstrip(), "dim")
        else:
            output.say(lead(cells) + lines.pop(0))
        for line in lines:
            output.say(" " * indent + line)
    return count


def fields(values: Mapping[str, object]) -> None:
    """Print names and values, leaving out those that are None."""
    shown = {name: value for name, value in values.items() if value is not None}
    width = max(map(len, shown))
    for name, value in shown.items():
        output.say(f"{name:<{width}}{_GAP}{output.one_line(str(value))}")


def cells_of(text: str) -> int:
    """How many of a terminal's cells the text takes."""
    if text.isascii():
        return len(text)
    return sum(
        0 if unicodedata.combining(char) else 1 + (unicodedata.east_asian_width(char) in "WF")
        for char in text
    )


def _excerpt(text: str, width: int) -> list[str]:
    lines = list(islice(_wrap(text, max(width, 8)), _LINES_PER_ROW + 1)) or [""]
    return lines if len(lines) <= _LINES_PER_ROW else [*lines[:_LINES_PER_ROW], "..."]


def _wrap(text: str, width: int) -> Iterator[str]:
    while text:
        end = width
        while cells_of(text[:end]) > width:
            end -= 1
        if end < len(text) and (space := text.rfind(" ", 0, end + 1)) > 0:
            end = space
        yield text[:end]
        text = text[end:].lstrip(" ")
