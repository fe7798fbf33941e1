"""Holds a p99 target by narrowing the budget under pressure, and widening it when there is room.

It watches windows of searches. Too many slow ones narrow the budget a step at once. Widening takes
a window with room to spare for the step, and each widening that has to be undone doubles the wait
before the next, so that a load which sits between two steps does not make the budget swing.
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
_LONGEST_WAIT = 32


class Governor:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._steps = self._excused = 0
        self._seen = self._slow = self._tight = self._calm = 0
        self._wait = 1
        """Calm windows before the next widening."""
        self._on_trial = False
        self._last = self._narrowed_at = -inf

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
                self._steps, self._wait, self._on_trial = 0, 1, False
                self._seen = self._slow = self._tight = self._calm = 0
            self._last = now
            if self._excused and now - ms / 1000 < self._narrowed_at:
                self._excused -= 1  # Or the backlog of one stall would take it to the floor.
                return
            self._seen += 1
            self._slow += ms > target
            self._tight += ms > _ROOM * target
            if self._slow >= _ENOUGH_SLOW:
                self._narrow(policy)
                self._narrowed_at, self._excused = now, _BACKLOG
            elif self._seen >= WINDOW:
                self._consider_widening()
            else:
                return
            self._seen = self._slow = self._tight = 0

    def _narrow(self, policy: Policy) -> None:
        if self._on_trial:
            self._wait = min(2 * self._wait, _LONGEST_WAIT)
        self._calm, self._on_trial = 0, False
        self._steps += STEP**self._steps > policy.budget_floor

    def _consider_widening(self) -> None:
        self._calm = self._calm + 1 if self._tight <= _ALLOWED * WINDOW else 0
        if self._calm >= self._wait:
            if self._on_trial:  # The last widening held.
                self._wait = max(1, self._wait // 2)
            self._calm, self._on_trial = 0, self._steps > 0
            self._steps = max(0, self._steps - 1)
