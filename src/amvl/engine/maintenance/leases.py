"""Processes share out maintenance a scope at a time. A dead one's lease simply runs out."""

from amvl._util.times import SECOND
from amvl.engine.state import Engine
from amvl.storage import scopes

TERM = 60 * SECOND


def take(engine: Engine, name: str, now: int) -> bool:
    """Claim a scope for one slice, unless another process has it or has just done the work."""
    with engine.database.write(durable=False, wait=False) as tx:
        scope = scopes.lock(tx, name)
        if scope is None or scope.due_at is None or scope.due_at > now:
            return False
        # A lease that ends too far ahead was taken before the clock went back.
        if scope.holder != engine.holder and now < scope.held_until <= now + 2 * TERM:
            return False
        scope.holder, scope.held_until = engine.holder, now + TERM
        scopes.save(tx, scope)
    return True
