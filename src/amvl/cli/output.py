"""Results go to stdout and all else to stderr. Nothing here reads markup or passes on escapes."""

import io
import json
import os
import shutil
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TextIO

from amvl.text.printable import printable

if TYPE_CHECKING:
    from amvl.bench.tables import Table

Style = Literal["plain", "bold", "dim"]

_STYLE_CODES = {"bold": 1, "dim": 2}


def tolerate_any_encoding() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty()


def columns() -> int | None:
    """The width to wrap to, or None when stdout is a pipe or a file."""
    return shutil.get_terminal_size().columns if is_terminal(sys.stdout) else None


def _takes_styles() -> bool:
    environment = os.environ
    if environment.get("NO_COLOR") or environment.get("TERM") == "dumb":
        return False
    # The older Windows console shows escapes as they are.
    return is_terminal(sys.stdout) and (os.name != "nt" or "WT_SESSION" in environment)


def say(text: str = "", style: Style = "plain") -> None:
    text = printable(text)
    if style != "plain" and _takes_styles():
        text = f"\x1b[{_STYLE_CODES[style]}m{text}\x1b[0m"
    print(text)


def note(text: str) -> None:
    if sys.stderr is not None:
        with suppress(OSError):  # That may be what there is to say.
            print(end="", flush=True)  # Keeps the order when both streams go to one place.
        print(printable(text), file=sys.stderr, flush=True)


def warn(text: str) -> None:
    note(f"amvl: warning: {one_line(text)}")


def one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n").replace("\t", " ")


def counted(count: int, one: str = "memory", many: str = "memories") -> str:
    return f"{count:,} {one if count == 1 else many}"


def emit(value: object) -> None:
    """Print JSON. It is ASCII, so it survives any encoding and holds no control character."""
    print(json.dumps(value))


def emit_each(values: Iterable[object]) -> None:
    """Print a JSON array as its items arrive."""
    before = "["
    for value in values:
        print(before, json.dumps(value), sep="\n", end="")
        before = ","
    print("[]" if before == "[" else "\n]")


def report(value: object, sentence: str, *, as_json: bool) -> None:
    if as_json:
        emit(value)
    else:
        say(sentence)


def make_folder(out: Path | None) -> None:
    """Before a benchmark, so that a bad `--out` wastes no run."""
    if out is not None:
        out.mkdir(parents=True, exist_ok=True)


def running(step: str) -> None:
    note(f"Running {step}")


def tables(value: object, shown: Iterable["Table"], *, as_json: bool) -> None:
    """A benchmark's report."""
    if as_json:
        emit(value)
        return
    for table in shown:
        heading, *rows = table.lines()
        say(heading, "bold")
        say("\n".join(rows) + "\n")
