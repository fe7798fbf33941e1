"""The settings of the engine, and the five presets."""

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from typing import Any, Literal, get_args

from amvl._util import validation
from amvl._util.times import DAY, LATEST
from amvl.errors import InvalidInput
from amvl.records import Budget, Volatility

UNLIMITED = 2**40

Reach = Literal["all", "sample", "hot"]
Summaries = Literal["off", "extractive", "abstractive"]

_SHARES = (
    "initial_value",
    "access_reward",
    "inject_reward",
    "useful_reward",
    "useless_penalty",
    "new_share",
    "instruction_weight",
    "constraint_weight",
    "preference_weight",
    "fact_weight",
    "small_talk_penalty",
    "size_cost",
    "summary_share",
)
_FLAGS = ("reward_all", "evaluate", "extract_facts")
_THRESHOLDS = ("hot_up", "hot_down", "warm_up", "warm_down")
_LOWEST = 1e-12  # Decay never reaches zero.
_SPANS = ("half_life_days", "lasting_half_life_days", "fleeting_half_life_days")
_MINIMUMS = {
    "rewarded_hits": 0,
    "hot_cap": 0,
    "pin_cap": 0,
    "warm_sample": 0,
    "max_vectors": 16,
    "max_postings": 16,
    "max_rows": 16,
    "max_attributes": 1024,
    "max_injected": 1,
    "cell_size": 4,
    "fanout": 4,
    "chunk_size": 4,
    "cache_mb": 1,
    "summary_min_tokens": 1,
    "llm_tokens_per_day": 0,
}


@dataclass(frozen=True, kw_only=True)
class Policy:
    """Rewards, half-lives, thresholds, caps and budgets. `docs/configuration.md` has each one."""

    initial_value: float = 0.5
    evaluate: bool = True
    instruction_weight: float = 0.4
    constraint_weight: float = 0.4
    preference_weight: float = 0.25
    fact_weight: float = 0.22
    small_talk_penalty: float = 0.25
    size_cost: float = 0.02

    access_reward: float = 0.3
    inject_reward: float = 0.2
    useful_reward: float = 0.3
    useless_penalty: float = 0.3
    rewarded_hits: int = 5
    reward_all: bool = False

    half_life_days: float = 30.0
    lasting_half_life_days: float = 365.0
    fleeting_half_life_days: float = 2.0

    hot_up: float = 0.70
    hot_down: float = 0.40
    warm_up: float = 0.28
    warm_down: float = 0.20
    evict_below: float | None = None
    ttl_days: float | None = None

    hot_cap: int = 1024
    new_share: float = 0.25
    pin_cap: int = 512

    reach: Reach = "all"
    warm_sample: int = 8
    max_vectors: int = 8192
    max_postings: int = 20_480
    max_rows: int = 1024
    max_attributes: int = 4_194_304
    max_injected: int = 48
    p99_target_ms: float | None = None
    budget_floor: float = 0.125

    summaries: Summaries = "off"
    summary_min_tokens: int = 200
    summary_share: float = 0.35
    extract_facts: bool = True
    llm_token_cost: float = 0.1
    llm_tokens_per_day: int = 500_000

    cell_size: int = 256
    fanout: int = 128
    chunk_size: int = 512
    cache_mb: int = 256

    def __post_init__(self) -> None:
        def check(field: str, test: Callable[..., object], *bounds: object) -> None:
            # The plain value is kept, since numpy's own would not be saved as what it is.
            object.__setattr__(self, field, test(field, getattr(self, field), *bounds))

        for field in _SHARES:
            check(field, validation.number, 0, 1)
        for field in _THRESHOLDS:
            check(field, validation.number, _LOWEST, 1)
        for field in _SPANS:
            check(field, validation.number, 1e-6, 1e6)
        for field, minimum in _MINIMUMS.items():
            check(field, validation.whole, minimum, UNLIMITED)
        for field in _FLAGS:
            check(field, validation.flag)
        check("budget_floor", validation.number, 0.001, 1)
        check("llm_token_cost", validation.number, 0, 1000)
        check("summaries", validation.choice, get_args(Summaries))
        check("reach", validation.choice, get_args(Reach))
        if self.p99_target_ms is not None:
            check("p99_target_ms", validation.number, 0.001, 1e6)
        if self.ttl_days is not None:
            check("ttl_days", validation.number, 1e-6, 1e6)
        if self.evict_below is not None:
            check("evict_below", validation.number, _LOWEST, self.warm_down)
        if not self.warm_down <= self.hot_down <= self.hot_up:
            raise InvalidInput("thresholds must satisfy warm_down <= hot_down <= hot_up")
        if not self.warm_down <= self.warm_up <= self.hot_up:
            raise InvalidInput("thresholds must satisfy warm_down <= warm_up <= hot_up")

    @classmethod
    def preset(cls, name: str) -> "Policy":
        """One of "default", "paper", "lru", "ttl" and "exhaustive"."""
        return PRESETS[validation.choice("policy", name, PRESETS)]

    def changed(self, changes: Mapping[str, Any]) -> "Policy":
        """A copy with some fields changed."""
        for unknown in changes.keys() - self.__dataclass_fields__.keys():
            raise InvalidInput(f"a policy has no field {unknown!r}; `amvl policy` lists them")
        return replace(self, **changes)

    @cached_property
    def budget(self) -> Budget:
        return Budget(self.max_vectors, self.max_postings, self.max_rows, self.max_attributes)

    @cached_property
    def new_cap(self) -> int:
        """Places in the hot tier that are kept for new memories."""
        return int(self.hot_cap * self.new_share)

    @cached_property
    def half_lives(self) -> dict[Volatility, float]:
        """In microseconds."""
        return {
            "lasting": self.lasting_half_life_days * DAY,
            "normal": self.half_life_days * DAY,
            "fleeting": self.fleeting_half_life_days * DAY,
        }

    @property
    def tiering(self) -> tuple[float | None, ...]:
        """The settings that decide which tier a memory is in."""
        return tuple(getattr(self, field) for field in (*_SPANS, *_THRESHOLDS, "evict_below"))

    def expiry(self, now: int) -> int | None:
        """When a memory that is added now expires, unless it is pinned or given an expiry."""
        return None if self.ttl_days is None else min(now + round(self.ttl_days * DAY), LATEST)

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, saved: str) -> "Policy":
        # Format 1 may hold a whole number or a flag as a float.
        kinds = {field.name: field.type for field in fields(cls)}
        values = {name: value for name, value in json.loads(saved).items() if name in kinds}
        for name, value in values.items():
            if isinstance(value, float) and value.is_integer() and kinds[name] in (int, bool):
                values[name] = int(value) if kinds[name] is int else bool(value)
        return cls(**values)


def resolve(policy: Policy | str) -> Policy:
    return policy if isinstance(policy, Policy) else Policy.preset(policy)


_UNBOUNDED = Policy(max_vectors=UNLIMITED, max_postings=UNLIMITED, max_attributes=UNLIMITED)

_BASELINE = replace(_UNBOUNDED, evaluate=False)

PRESETS = {
    "default": Policy(),
    # The author's settings for AMV-L (arXiv 2603.04443).
    "paper": replace(
        _BASELINE,
        access_reward=0.08,
        inject_reward=0.20,
        useful_reward=0.08,
        useless_penalty=0.08,
        reward_all=True,
        hot_down=0.62,
        warm_up=0.45,
        warm_down=0.25,
        evict_below=0.20,
        hot_cap=UNLIMITED,
        new_share=0.0,
        reach="sample",
    ),
    # Any use restores the full value, so the order of values is the order of last use.
    "lru": replace(
        _BASELINE,
        initial_value=1.0,
        access_reward=1.0,
        reward_all=True,
        hot_up=_LOWEST,
        hot_down=_LOWEST,
        warm_up=_LOWEST,
        warm_down=_LOWEST,
        new_share=0.0,
        reach="hot",
    ),
    "ttl": replace(_BASELINE, ttl_days=30.0, hot_cap=0),
    "exhaustive": replace(_UNBOUNDED, max_rows=65_536),
}
