"""How well the time of an entry fits the period that a query names."""

from typing import NamedTuple

import numpy as np

from amvl._util.arrays import Array, Floats
from amvl._util.times import DAY, MINUTE
from amvl.text.time import Period

_AFTERMATH = 7 * DAY  # People tell of things after they happen.
_AFTER, _TOLD, _LESS_LIKELY = 0.6, 0.9, 0.8
_QUARTER, _NO_OFFSET = 15 * MINUTE, 128
_WIDE = 10 * DAY


def pack_offset(minutes: int | None) -> int:
    """In a byte: quarters of an hour above 128, or zero if it is not known."""
    return 0 if minutes is None else _NO_OFFSET + round(minutes / 15)


class Asked(NamedTuple):
    period: Period
    offset: int
    """That of the zone in which the period was worked out, in microseconds."""
    by_own_clock: bool
    """The caller named no zone, so a memory's day is that of the offset that it was given with."""
    is_the_subject: bool
    """As in "what happened on 3 May?", and not in "book a table for 3 May"."""

    @property
    def is_wide(self) -> bool:
        start, end = self.period.spans[0]
        return end - start > _WIDE

    def fit(self, records: Array) -> Floats:
        """1 for what was said then. Less for what tells of then, or was said just after."""
        own = records["offset"].astype(np.int64)
        shift = np.where(own > 0, (own - _NO_OFFSET) * _QUARTER - self.offset, 0)
        at = records["at"] + shift if self.by_own_clock else records["at"]
        starts, ends = np.array(self.period.spans).T[:, :, None]
        fit = np.where(at < ends, 1, _AFTER * (at < ends + _AFTERMATH)) * (at >= starts)
        days = np.maximum(records["mentions_time"].astype(np.int64) - 1, 0)
        first = ((at + self.offset) // DAY + records["told_from"]) * DAY - self.offset
        overlap = np.minimum(first + days * DAY, ends) - np.maximum(first, starts)
        told = _TOLD * np.sqrt(np.maximum(overlap, 0) / (np.maximum(days, 1) * DAY))
        fit = np.maximum(fit, told)
        fit[1:] *= _LESS_LIKELY
        return np.asarray(fit.max(axis=0), np.float32)

    def holds(self, records: Array) -> Array:
        return self.fit(records) > _AFTER


def lateness(at: Array) -> Floats:
    """From 0 to 1 by order in time, rising most among the latest."""
    times = np.unique(at)
    return np.asarray((times.searchsorted(at) / max(1, len(times) - 1)) ** 3, np.float32)
