"""Rewards wait here to be written in batches, so that a read never waits for a write."""

import threading
from copy import copy
from dataclasses import dataclass

from amvl.lifecycle.policy import Policy
from amvl.lifecycle.value import Worth, touch

CAPACITY = 16_384

Key = tuple[str, int, int]
"""A scope's name and id, and a memory's number in it."""


@dataclass(slots=True)
class Reward:
    """What one memory has earned since the last flush. Deltas, so that processes add up."""

    amount: float
    uses: int
    at: int
    expected: Worth
    """The memory as it will be after the flush, for this process's reads until then."""


class RewardBuffer:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._waiting: dict[Key, Reward] = {}
        # Kept for one more round: a reader may hold a snapshot from before their commit.
        self._taken: dict[Key, Reward] = {}

    def __len__(self) -> int:
        return len(self._waiting)

    def add(self, policy: Policy, key: Key, worth: Worth, now: int, amount: float) -> None:
        """Reward a memory whose worth, as this process sees it, is `worth`."""
        expected = copy(worth)
        touch(policy, expected, now, amount, uses=1)
        with self.lock:
            self._merge(key, Reward(amount, 1, now, expected))

    def _merge(self, key: Key, reward: Reward) -> None:
        earlier = self._waiting.get(key)
        if earlier is not None:
            reward.amount += earlier.amount
            reward.uses += earlier.uses
        elif len(self._waiting) >= CAPACITY:
            return
        self._waiting[key] = reward

    def current(self, key: Key, stored: Worth) -> Worth:
        """`stored`, with the rewards that have not reached it yet."""
        reward = self._waiting.get(key) or self._taken.get(key)
        return reward.expected if reward and reward.expected.uses > stored.uses else stored

    def take(self) -> dict[Key, Reward]:
        with self.lock:
            if not self._waiting:
                return {}
            self._taken = self._waiting
            self._waiting = {}
            return dict(self._taken)

    def put_back(self, rewards: dict[Key, Reward]) -> None:
        with self.lock:
            newer, self._waiting = self._waiting, rewards
            for key, reward in newer.items():
                self._merge(key, reward)
