"""Rewards wait here to be written in batches, so that a read never waits for a write."""

import threading
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from amvl._util.times import SECOND
from amvl.lifecycle.policy import Policy
from amvl.lifecycle.value import Valuation, touch

CAPACITY = 16_384
"""Gains that may wait. Past it, new ones are dropped."""

RewardKey = tuple[str, int, int]
"""A scope's name and id, and a memory's number in it."""


class Gain(NamedTuple):
    """What a memory earned within one second."""

    at: int
    amount: float
    uses: int


@dataclass(slots=True)
class Reward:
    """What one memory has earned since the last flush. Deltas, so that processes add up."""

    gains: list[Gain]
    expected: Valuation
    """The memory as it will be after the flush, for this process's reads until then."""

    def apply(self, policy: Policy, memory: Valuation) -> None:
        for gain in self.gains:
            touch(policy, memory, *gain)


class RewardBuffer:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._gains = 0
        self._waiting: dict[RewardKey, Reward] = {}
        # Kept for one more round: a reader may hold a snapshot from before their commit.
        self._taken: dict[RewardKey, Reward] = {}

    def __len__(self) -> int:
        return len(self._waiting)

    def add(
        self, policy: Policy, key: RewardKey, memory: Valuation, now: int, amount: float
    ) -> None:
        """Reward a memory that this process sees as `memory`."""
        expected = memory.valuation()
        touch(policy, expected, now, amount, uses=1)
        with self.lock:
            self._note(key, Gain(now, amount, 1), expected)

    def _note(self, key: RewardKey, gain: Gain, expected: Valuation) -> None:
        reward = self._waiting.get(key) or Reward([], expected)
        if reward.gains and (last := reward.gains[-1]).at // SECOND == gain.at // SECOND:
            reward.gains[-1] = Gain(gain.at, last.amount + gain.amount, last.uses + gain.uses)
        elif self._gains < CAPACITY:
            reward.gains.append(gain)
            self._gains += 1
        else:
            return
        reward.expected = expected
        self._waiting[key] = reward

    @property
    def unused(self) -> bool:
        return not (self._waiting or self._taken)

    def current(self, key: RewardKey, stored: Valuation) -> Valuation:
        """`stored`, with the rewards that have not reached it yet."""
        reward = self._waiting.get(key) or self._taken.get(key)
        return reward.expected if reward and reward.expected.uses > stored.uses else stored

    @property
    def filling(self) -> bool:
        return self._gains > CAPACITY // 2

    def take(self, most: int | None = None) -> dict[RewardKey, Reward]:
        """The rewards of the `most` memories that have waited longest; by default, all."""
        with self.lock:
            if not self._waiting:
                return {}
            self._taken = dict(islice(self._waiting.items(), most))
            for key, reward in self._taken.items():
                del self._waiting[key]
                self._gains -= len(reward.gains)
            return dict(self._taken)

    def pop(self, key: RewardKey) -> Reward | None:
        """One memory's reward, for a write that changes its value anyway."""
        with self.lock:
            if reward := self._waiting.pop(key, None):
                self._gains -= len(reward.gains)
            return reward

    def put_back(self, rewards: dict[RewardKey, Reward]) -> None:
        """Undo a `take` whose write failed."""
        with self.lock:
            newer, self._waiting = self._waiting, rewards
            self._gains = sum(len(reward.gains) for reward in rewards.values())
            for key, reward in newer.items():
                for gain in reward.gains:
                    self._note(key, gain, reward.expected)
