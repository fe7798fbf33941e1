"""Pages of one query that neither overlap nor skip an item.

A ranking changes between pages: a longer one is drawn from more candidates, and each search raises
the value of its best hits. So a later page leaves out what the earlier ones returned, where a plain
offset would count places in a different order.
"""

from collections.abc import Callable
from functools import lru_cache

from langgraph.store.base import SearchOp

from amvl.integrations.langgraph.items import StoredItem
from amvl.integrations.langgraph.namespaces import Namespace

_QUERIES = 1024


class Pager:
    def __init__(self) -> None:
        self._returned: Callable[[int], list[tuple[Namespace, str]]]
        self._returned = lru_cache(_QUERIES)(lambda query: [])

    def page(self, op: SearchOp, found: list[StoredItem]) -> list[StoredItem]:
        """`found` has the first `offset + limit` results, in their present order."""
        if not (op.query and op.limit):
            return found[op.offset :]
        returned = self._returned(hash(repr((op.namespace_prefix, op.query, op.filter))))
        earlier = returned[: op.offset]
        taken, unseen = set(earlier), op.offset - len(earlier)
        rest = [each for each in found if each.name not in taken][: unseen + op.limit]
        returned[:] = [*earlier, *(each.name for each in rest)]
        return rest[unseen:]
