"""Counts for one scope, and for a whole store."""

import time
from collections import Counter
from dataclasses import astuple

from amvl.engine.read.snapshot import Snapshot, reading
from amvl.engine.state import Engine
from amvl.lifecycle.value import TIERS, TierState, state_at
from amvl.records import Stats, Vitals
from amvl.storage import jobs, scopes


def of_scope(engine: Engine, name: str) -> Stats:
    return reading(engine, name, _count) or Stats()


def _count(snapshot: Snapshot) -> Stats:
    """Exact however far behind maintenance is: what it has yet to move is counted as moved."""
    _, scope, memories, _, policy, now = snapshot
    overdue = [row for row in memories.overdue_hot(now) if not row.has_ended(now)]
    scheduled = [row for row in memories.scheduled(now) if not row.has_ended(now)]
    states = Counter(memories.count_undemoted(now))
    states.update(state_at(policy, row, now) for row in overdue)
    states.subtract(state_at(policy, row, now) for row in scheduled)
    hot = sum(count for state, count in states.items() if TIERS[state] == "hot")
    warm, ended = states[TierState.WARM], len(memories.newly_ended(now))
    count = scope.live - ended - len(scheduled)
    return Stats(
        count=count,
        hot=hot,
        warm=warm,
        cold=count - hot - warm,
        pinned=states[TierState.PINNED],
        past=scope.past + ended,
        pending_vectors=scope.pending,
        scheduled=len(scheduled),
    )


def of_store(engine: Engine) -> Vitals:
    with engine.database.read() as tx:
        names, waiting = scopes.names(tx), jobs.waiting(tx)
    counts, activity = (astuple(of_scope(engine, name)) for name in names), engine.activity
    return Vitals(
        scopes=len(names),
        memories=Stats(*map(sum, zip(*counts, strict=True))),
        moves=dict(activity.moves),
        seconds_before_move=dict(activity.seconds_before_move),
        maintenance_lag=time.monotonic() - activity.caught_up_at,
        waiting_rewards=len(engine.rewards),
        waiting_jobs=waiting,
        jobs=dict(activity.jobs),
        llm_tokens=dict(activity.llm_tokens),
        saved_tokens=activity.saved_tokens,
    )
