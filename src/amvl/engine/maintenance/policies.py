"""Changing a store's policy, and telling beforehand what that would delete."""

from functools import partial

from amvl.engine.maintenance.scheduler import SLICE, flush_rewards
from amvl.engine.state import Config, Engine
from amvl.engine.write import tiers
from amvl.engine.write.delete import with_earlier_versions
from amvl.engine.write.transaction import maintaining
from amvl.lifecycle import value
from amvl.lifecycle.policy import Policy
from amvl.lifecycle.value import TierState
from amvl.storage import scopes
from amvl.storage.memories import Memories, MemoryRow


def save(engine: Engine, policy: Policy) -> None:
    flush_rewards(engine, wait=True)
    old = engine.refresh()
    with engine.database.write(whole_store=True) as tx:
        engine.change_settings(tx, policy=policy.to_json())
        names = scopes.names(tx)
    engine.refresh()
    engine.drop_own_policy()
    earlier = (old.policy, Policy.from_json(old.saved.policy))
    if any((each.tiering, each.evaluate) != (policy.tiering, policy.evaluate) for each in earlier):
        for name in names:
            after = 0
            while after := engine.run(partial(_retier, engine, name, after)):
                pass


def _retier(engine: Engine, name: str, after: int, config: Config) -> int:
    """Put one slice of rows where the policy has them. Returns where to go on from, or zero."""
    policy, now = config.policy, engine.now()

    def move(row: MemoryRow) -> None:
        row.tier_state = value.promoted(policy, row.tier_state, value.value_at(policy, row, now))

    with maintaining(engine, config, name, now=now) as writer:
        if writer is None or not (rows := writer.memories.after(after, 16 * SLICE)):
            return 0
        tiers.revalue(writer, rows, move)
        tiers.enforce_caps(writer, {TierState.HOT})
        return rows[-1].seq


def would_delete(engine: Engine, policy: Policy) -> int:
    if policy.ttl_days is policy.evict_below is None:
        return 0
    flush_rewards(engine, wait=True)
    count, now = 0, engine.now()

    def is_doomed(row: MemoryRow) -> bool:
        if row.has_ended(now):
            return policy.ttl_days is not None and row.superseded_at is None
        return not row.pinned and value.value_at(policy, row, now) < (policy.evict_below or 0)

    with engine.database.read() as tx:
        for scope in scopes.every(tx):
            memories, doomed = Memories(tx, scope.id), set[int]()
            for rows in memories.pages(SLICE):
                going = with_earlier_versions(memories, [*filter(is_doomed, rows)], now)
                doomed.update(row.seq for row in going)
            count += len(doomed)
    return count
