"""Regular expressions that cost nothing until a text needs them."""

import re
from collections.abc import Iterable
from functools import cached_property

Span = tuple[int, int]


class Pattern:
    def __init__(self, source: str) -> None:
        self._source = source

    @cached_property
    def re(self) -> re.Pattern[str]:
        return re.compile(self._source, re.ASCII)


def replaced(text: str, spans: Iterable[Span], by: str = "") -> str:
    """Spans that overlap are replaced as one."""
    kept, at = [], 0
    for start, end in sorted(spans):
        if start >= at:
            kept.append(text[at:start])
        at = max(at, end)
    return by.join([*kept, text[at:]])
