"""The last minute's searches, exactly, for the dashboard. Histograms are too coarse to watch."""

import time
from collections import deque

import numpy as np

from amvl import shapes
from amvl.records import Work
from amvl.shapes import Json

_SECONDS = 60
_MOST = 8192


class Activity:
    def __init__(self) -> None:
        self._searches: deque[tuple[float, Work]] = deque(maxlen=_MOST)

    def add(self, work: Work) -> None:
        self._searches.append((time.monotonic(), work))

    def summary(self) -> Json:
        now = time.monotonic()
        kept = [(now - at, work) for at, work in self._searches.copy() if now - at < _SECONDS]
        if not kept:
            return {"searches": 0}
        seconds = kept[0][0] if len(kept) == _MOST else _SECONDS
        latest = shapes.work(kept[-1][1])
        taken = [sum(work.stage_ms.values()) for _, work in kept]
        return {
            "searches": len(kept),
            "per_second": len(kept) / seconds,
            "ms": {f"p{point}": float(np.percentile(taken, point)) for point in (50, 95, 99)},
            "mean_work": {
                name: sum(getattr(work, name) for _, work in kept) / len(kept)
                for name in latest["budget"]
            },
            "latest": latest,
        }
