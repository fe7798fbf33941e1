"""One scope as of one moment, for a read."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

from amvl.engine.read.present import Presenter
from amvl.engine.state import Config, Engine
from amvl.lifecycle.policy import Policy
from amvl.storage import scopes
from amvl.storage.database import Transaction
from amvl.storage.memories import Memories
from amvl.storage.scopes import ScopeRow

T = TypeVar("T")


class Snapshot(NamedTuple):
    tx: Transaction
    scope: ScopeRow
    memories: Memories
    presenter: Presenter
    policy: Policy
    now: int


def reading(engine: Engine, name: str, read: Callable[[Snapshot], T]) -> T | None:
    """None if there is no such scope."""

    def attempt(config: Config) -> T | None:
        with engine.database.read() as tx:
            if (scope := scopes.load(tx, name)) is None:
                return None
            config.confirm(scope.generation)
            presenter = Presenter(engine, config.policy, scope, now := engine.now())
            return read(Snapshot(tx, scope, Memories(tx, scope.id), presenter, config.policy, now))

    return engine.run(attempt)
