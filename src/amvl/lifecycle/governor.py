"""Holds a p99 target by narrowing the budget under pressure, and widening it when there is room.

It watches windows of searches. Too many slow ones narrow the budget a step at once, and a window
with room to spare widens it a step. A load that sits between two steps would make that swing, so
once a widening has had to be undone, the budget stays put until the load falls or a minute passes.
"""

import threading
from math import inf

from amvl.lifecycle.policy import Policy

WINDOW = 200
STEP = 0.7
_ALLOWED = 0.01
_ENOUGH_SLOW = 5  # In one window. Under the target, chance gives this about one time in twenty.
_BACKLOG = 50  # Searches that were already waiting when the budget narrowed, and do not count.
_ROOM = 0.7
_IDLE_SECONDS = 10.0
_HOLD_SECONDS = 60.0
_LIGHTER = 0.65  # Of the rate of searches at which a widening failed.


class Governor:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._last = -inf
        self._start_over(-inf)

    def _start_over(self, now: float) -> None:
        self._steps = self._excused = 0
        self._rate = self._failed_rate = 0.0
        self._narrowed_at = self._widened_at = self._held_until = -inf
        self._open_window(now)

    def _open_window(self, now: float) -> None:
        self._opened_at = now
        self._seen = self._slow = self._tight = 0

    def share(self, policy: Policy) -> float:
        """Of the policy's budget, for the next search."""
        if policy.p99_target_ms is None:
            return 1.0
        return max(policy.budget_floor, STEP**self._steps)

    def observe(self, policy: Policy, ms: float, now: float) -> None:
        """Note a search that took `ms`, waiting included, and ended at `now` seconds."""
        if (target := policy.p99_target_ms) is None:
            return
        with self._lock:
            if now - self._last > _IDLE_SECONDS:  # Whatever the pressure was, it has gone.
                self._start_over(now)
            self._last = now
            if self._excused and now - ms / 1000 < self._narrowed_at:
                self._excused -= 1  # Or the backlog of one stall would take it to the floor.
                return
            self._seen += 1
            self._slow += ms > target
            self._tight += ms > _ROOM * target
            if self._slow >= _ENOUGH_SLOW:
                self._narrow(policy, now)
            elif self._seen >= WINDOW:
                self._consider_widening(now)

    def _narrow(self, policy: Policy, now: float) -> None:
        if now - self._widened_at < _IDLE_SECONDS:
            self._held_until, self._failed_rate = now + _HOLD_SECONDS, self._rate
        self._steps += STEP**self._steps > policy.budget_floor
        self._narrowed_at, self._excused = now, _BACKLOG
        self._open_window(now)

    def _consider_widening(self, now: float) -> None:
        self._rate = self._seen / max(now - self._opened_at, 1e-9)
        may_try = now >= self._held_until or self._rate < _LIGHTER * self._failed_rate
        if self._steps and may_try and self._tight <= _ALLOWED * WINDOW:
            self._steps, self._widened_at = self._steps - 1, now
        self._open_window(now)
