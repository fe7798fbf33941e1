"""Keeps stale copies of rows out of a SQLite file.

`secure_delete` zeroes a row where it lives. But when SQLite 3.51 rebalances a page it can leave a
copy of a moved row in the page's unused middle, and that copy outlives the delete. (The same churn
leaves none on 3.55.) In WAL mode only a checkpoint writes to the main file, so the connection that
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
_PAGE_SIZES = frozenset(512 << shift for shift in range(8))
_header = struct.Struct(">B2xHH").unpack_from


def blanked(page: bytes, file_pages: int) -> bytes:
    """`page` without what lies between its cell pointers and its cells. Others pass unchanged."""
    kind, cells, content = _header(page)
    if kind in (_TABLE_LEAF, _INDEX_LEAF):
        gap = 8 + 2 * cells
    # Two other pages can begin with a branch's byte: a pointer map, which `auto_vacuum` adds and
    # which then has no cells; and an overflow or free page that points beyond page 2 ** 25.
    elif kind == _INDEX_BRANCH and cells and file_pages < 1 << 24:
        gap = 12 + 2 * cells
    else:
        return page
    content = content or 65_536
    if not gap < content <= len(page):
        return page
    return b"".join((page[:gap], bytes(content - gap), page[content:]))


class _File(apsw.VFSFile):
    def xWrite(self, data: Any, offset: int) -> None:
        # A checkpoint writes one whole page at a time. Another tool may have changed their size.
        size = len(data)
        if size in _PAGE_SIZES and offset % size == 0:
            data = blanked(data, self.xFileSize() // size)
        super().xWrite(data, offset)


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
