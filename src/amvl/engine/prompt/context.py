"""`context`: the pins, then whatever bears on the query, within a number of tokens."""

import warnings
from collections.abc import Sequence
from datetime import date

from amvl import limits
from amvl._util import times, validation
from amvl.engine.prompt import packing
from amvl.engine.search import pipeline
from amvl.engine.search.request import SearchOptions, checked
from amvl.engine.state import Config, Engine
from amvl.errors import PinsOmittedWarning
from amvl.lifecycle.policy import UNLIMITED
from amvl.records import Context, Hit, Memory
from amvl.text import tokens

DEFAULT_MAX_TOKENS = 1000
_LEAST_LINE_TOKENS = 16


def context(
    engine: Engine,
    scopes: Sequence[str],
    query: str,
    max_tokens: int,
    most: int | None,
    options: SearchOptions,
) -> Context:
    max_tokens = validation.whole("max_tokens", max_tokens, 1, UNLIMITED)
    most = None if most is None else validation.whole("max_memories", most, 1, limits.HITS)

    def attempt(config: Config) -> Context:
        policy = config.policy
        cap = min(policy.max_injected, limits.HITS) if most is None else most
        k = min(cap, max_tokens // _LEAST_LINE_TOKENS + 1)
        request = checked(engine, config, scopes, query, k, options)
        request.for_prompt = True
        matches, pins, work = pipeline.search(engine, request)
        matches, pinned = packing.condensed(matches), set(map(_name, pins))
        hits = [*pins, *(match.hit for match in matches if _name(match.hit) not in pinned)]

        def day_of(memory: Memory) -> date:
            zone = request.zone or times.zone_of(memory.utc_offset)
            return times.local(times.to_micros(memory.at), zone).date()

        # The default cap is on what the search adds. A cap that the caller gives is on everything.
        text, kept = packing.pack(
            hits, max_tokens, cap + (len(pins) if most is None else 0), day_of
        )
        hits = [hits[position] for position in kept]
        shown = set(map(_name, hits))
        injected = [match for match in matches if _name(match.hit) in shown]
        pipeline.reward(engine, request, injected, policy.access_reward + policy.inject_reward)
        if omitted := len(pinned - shown):
            message = f"{omitted} of {len(pins)} pinned memories did not fit in the context"
            warnings.warn(message, PinsOmittedWarning, stacklevel=2)
        return Context(text, hits, work, tokens.estimate(text), omitted)

    return engine.run(attempt)


def _name(hit: Hit) -> tuple[str, str]:
    return hit.memory.scope, hit.memory.id
