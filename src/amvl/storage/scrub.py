"""Keeps stale copies of rows out of a SQLite file.

`secure_delete` zeroes a row where it lives. But when SQLite rebalances a page it can leave a copy
of a moved row in the page's unused middle, and that copy outlives the delete: about one row in
ten thousand. In WAL mode only a checkpoint writes to the main file, so the connection that
checkpoints uses this VFS, which blanks that gap in each page. The layout is section 1.6 of
https://sqlite.org/fileformat2.html.
"""

import struct
from functools import cache
from typing import Any

import apsw

PAGE_SIZE = 4096
MAX_PAGES = (2 << 24) * 5 - 1
"""Below this, no page number begins with a leaf's type byte, so leaves cannot be mistaken."""

_TABLE_LEAF, _INDEX_LEAF, _INDEX_BRANCH = 13, 10, 2
_counts = struct.Struct(">3xHH").unpack_from


class _File(apsw.VFSFile):
    def xWrite(self, data: Any, offset: int) -> None:
        kind = data[0]
        if len(data) == PAGE_SIZE and (kind in (_TABLE_LEAF, _INDEX_LEAF) or self._is_branch(kind)):
            cells, content = _counts(data)
            gap = (12 if kind == _INDEX_BRANCH else 8) + 2 * cells
            if gap < content <= PAGE_SIZE:
                data = b"".join((data[:gap], bytes(content - gap), data[content:]))
        super().xWrite(data, offset)

    def _is_branch(self, kind: int) -> bool:
        # In a file of 128 GB an overflow page could begin with the same byte.
        return kind == _INDEX_BRANCH and self.xFileSize() < (1 << 24) * PAGE_SIZE


class _Vfs(apsw.VFS):
    name = "amvl-scrub"

    def __init__(self) -> None:
        super().__init__(self.name, "")

    def xOpen(self, name: Any, flags: list[int]) -> apsw.VFSFile:
        opener = _File if flags[0] & apsw.SQLITE_OPEN_MAIN_DB else apsw.VFSFile
        return opener("", name, flags)


@cache
def vfs() -> _Vfs:
    """The VFS, registered on first use and kept alive."""
    return _Vfs()
