"""From a path to the files to read: itself, a folder's notes, or a chat export's conversations."""

import codecs
import io
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, TextIO

from amvl import limits
from amvl._util import location
from amvl.errors import InvalidInput
from amvl.importers.items import KNOWN_SHAPES, Unreadable
from amvl.importers.readers import slack

NOTE_SUFFIXES = (".md", ".markdown", ".txt", ".text")
NOT_TEXT = "If it is text, name its encoding with --encoding, such as cp1252 or utf-16"

_CONVERSATIONS = re.compile(r"conversations(-\d+)?\.json")
_DAMAGE = (OSError, EOFError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, NotImplementedError)
_ENCRYPTED = 1
_HEAD_BYTES = 2**20


@dataclass(frozen=True, slots=True)
class Source:
    name: str
    size: int
    open: Callable[[], IO[bytes]]
    path: Path
    """Where it really is, however its folder was named."""
    is_note: bool = False
    """A note in a folder. If it cannot be read, it is skipped and the import goes on."""
    folder: str = ""
    """The name of its folder."""


@dataclass(frozen=True, slots=True)
class Listing:
    sources: list[Source]
    others: int = 0
    """Files that are not read."""


@contextmanager
def listed(given: str | os.PathLike[str]) -> Iterator[Listing]:
    location.refuse_url(os.fsdecode(given))
    path = Path(os.path.expanduser(given))  # noqa: PTH111 - Path's raises for an unknown user.
    try:
        listing = _folder(path) if path.is_dir() else _file(path)
        archive = None if listing else zipfile.ZipFile(path)
    except (zipfile.BadZipFile, UnicodeDecodeError):  # The latter from a member's name.
        raise InvalidInput(f"{path} is a damaged or unfinished ZIP; download it again") from None
    except _DAMAGE as error:
        raise InvalidInput(f"cannot read {path}: {_cause(error)}") from None
    if listing:
        yield listing
    elif archive:
        with archive:
            yield _members(path, archive)


def _cause(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error) or "it ends too soon"


def _source(path: Path, name: str, *, is_note: bool = False) -> Source:
    folder = path.resolve().parent.name
    real = path.parent.resolve() / path.name
    return Source(name, path.stat().st_size, lambda: path.open("rb"), real, is_note, folder)


def _file(path: Path) -> Listing | None:
    """None for a ZIP."""
    if path.exists() and not path.is_file():
        raise InvalidInput(f"{path} is not an ordinary file or a folder; save it to a file first")
    with path.open("rb") as file:
        is_zip = file.read(4) in (b"PK\x03\x04", b"PK\x05\x06")
    return None if is_zip else Listing([_source(path, path.name)])


def _raise(error: OSError) -> None:
    raise InvalidInput(f"cannot read {error.filename}: {error.strerror}")


def _folder(root: Path) -> Listing:
    files: list[Path] = []
    for folder, below, names in os.walk(root, onerror=_raise):
        below[:] = sorted(name for name in below if not name.startswith("."))
        files += [Path(folder, name) for name in sorted(names) if not name.startswith(".")]
    exports = {file.parent for file in files if _CONVERSATIONS.fullmatch(file.name)}
    days = _slack_days(files)
    sources = []
    for file in files:
        # Text files beside an export's conversations are its attachments.
        is_note = file.suffix.lower() in NOTE_SUFFIXES and exports.isdisjoint(file.parents)
        if (is_note or file in days or _CONVERSATIONS.fullmatch(file.name)) and file.is_file():
            sources.append(_source(file, file.relative_to(root).as_posix(), is_note=is_note))
    if not sources:
        raise InvalidInput(
            f"{root} has no Markdown or text files, no conversations.json and no Slack day files"
        )
    return Listing(sources, len(files) - len(sources))


def _slack_days(files: list[Path]) -> set[Path]:
    dated = (file for file in files if slack.DAY_FILE.fullmatch(file.name))
    days = {file for file in dated if slack.SIGN.search(_head(file))}
    workspaces = {day.parent.parent for day in days}
    for file in files:
        if file.name in slack.PRIVATE_LISTS and file.parent in workspaces and b"{" in _head(file):
            raise InvalidInput(
                f"{file.parent} is a Slack export with private conversations ({file.name}), which "
                "one scope would show to all its readers; import each channel's folder by itself"
            )
    return days


def _head(file: Path) -> bytes:
    if not file.is_file():
        return b""
    with file.open("rb") as opened:
        return opened.read(_HEAD_BYTES)


def _members(path: Path, archive: zipfile.ZipFile) -> Listing:
    """Sizes are as declared, which `zipfile` never reads past."""
    files = [member for member in archive.infolist() if not member.is_dir()]
    chosen = [m for m in files if _CONVERSATIONS.fullmatch(PurePosixPath(m.filename).name)]
    if not chosen:
        raise InvalidInput(
            f"{path} is a ZIP with no conversations.json; unpack it first. {KNOWN_SHAPES}"
        )
    if any(member.flag_bits & _ENCRYPTED for member in chosen):
        raise InvalidInput(f"{path} has a password; unpack it, and import the folder")
    size = sum(member.file_size for member in chosen)
    if size > (most := min(limits.ZIP_BYTES, limits.ZIP_RATIO * path.stat().st_size)):
        raise InvalidInput(
            f"the conversations in {path} unpack to {size:,} bytes; the limit for this ZIP is "
            f"{most:,}. If you trust it, unpack it and import the folder"
        )
    chosen.sort(key=lambda member: member.filename)
    real = path.resolve()
    sources = [
        Source(m.filename, m.file_size, partial(archive.open, m), real / m.filename) for m in chosen
    ]
    return Listing(sources, len(files) - len(chosen))


def codec(encoding: str | None) -> str:
    try:
        "".encode(name := codecs.lookup(encoding or "utf-8").name)  # Refuses such as base64.
    except (LookupError, ValueError, TypeError):
        raise InvalidInput(f"{encoding!r} is not a text encoding, such as cp1252") from None
    return "utf-8-sig" if name == "utf-8" else name


@contextmanager
def decoded(source: Source, encoding: str | None) -> Iterator[TextIO]:
    try:
        with io.TextIOWrapper(source.open(), codec(encoding)) as text:
            yield text
    except UnicodeError:
        raise Unreadable(f"it is not {encoding or 'UTF-8'} text. {NOT_TEXT}") from None
    except _DAMAGE as error:
        raise Unreadable(f"it cannot be read: {_cause(error)}") from None


def too_long(what: str) -> Unreadable:
    return Unreadable(f"{what} is longer than the limit of {limits.RECORD_CHARS:,} characters")


def lines(text: TextIO) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: text.readline(limits.RECORD_CHARS + 1), ""), 1):
        if len(line) > limits.RECORD_CHARS:
            raise too_long(f"line {number}")
        yield line
