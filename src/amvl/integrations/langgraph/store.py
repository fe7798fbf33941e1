"""`AmvlStore`. LangGraph builds every other call on `batch` and `abatch`."""

import asyncio
import os
from collections.abc import Iterable
from contextlib import ExitStack
from typing import Self

from langgraph.store.base import (
    BaseStore,
    GetOp,
    IndexConfig,
    Item,
    ListNamespacesOp,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
    TTLConfig,
)

import amvl
from amvl.integrations.langgraph import expiry, items, namespaces, searching, writing
from amvl.integrations.langgraph.embeddings import LangChainEmbedder
from amvl.integrations.langgraph.paging import Pager


class AmvlStore(BaseStore):
    """A LangGraph store in an open `amvl.Store`, or at a target as `amvl.open` takes it.

    `index` and `ttl` are LangGraph's configs. With no `embed`, the amvl store's embedder is used.
    """

    supports_ttl = True

    def __init__(
        self,
        target: amvl.Store | str | os.PathLike[str] | None = None,
        *,
        index: IndexConfig | None = None,
        ttl: TTLConfig | None = None,
    ) -> None:
        self.index_config: IndexConfig = index or {}
        self.ttl_config = ttl
        embedder = LangChainEmbedder(self.index_config) if self.index_config.get("embed") else None
        self._owned = ExitStack()
        self._pager = Pager()
        if not isinstance(target, amvl.Store):
            with ExitStack() as opening:
                target = opening.enter_context(amvl.open(target, embedder=embedder))
                if embedder is not None:
                    embedder.check_against(target)
                self._owned = opening.pop_all()
        elif embedder is not None:
            raise amvl.InvalidInput(
                "an open store has its own embedder; give a path, or no 'embed'"
            )
        self.store = target
        """The amvl store beneath."""
        if ttl and (minutes := ttl.get("sweep_interval_minutes")):
            self._owned.callback(expiry.Sweeper(target, minutes).stop)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.to_thread(self.close)

    def close(self) -> None:
        """Stop sweeping, and close the amvl store unless it was given open."""
        self._owned.close()

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """As in LangGraph's own stores, reads see the store as it was before the batch's puts."""
        ops = list(ops)
        results = [self._read(op) for op in ops]
        puts = (op for op in ops if isinstance(op, PutOp))
        writing.apply(self.store, puts, self.index_config.get("fields") or ["$"])
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await asyncio.to_thread(self.batch, ops)

    def sweep_ttl(self) -> int:
        """Erase expired items, which no call returns anyway. Returns how many."""
        return expiry.sweep(self.store)

    def _read(self, op: Op) -> Result:
        if isinstance(op, SearchOp | ListNamespacesOp) and min(op.offset, op.limit) < 0:
            raise amvl.InvalidInput("offset and limit cannot be negative")
        match op:
            case GetOp():
                return self._get(op)
            case SearchOp():
                return self._search(op)
            case ListNamespacesOp():
                return namespaces.listed(self.store, op)
            case PutOp():
                return None
        raise amvl.InvalidInput(f"{type(op).__name__} is not an operation on a store")

    def _get(self, op: GetOp) -> Item | None:
        scope = self.store.scope(namespaces.scope_name(op.namespace))
        memory = scope.current(items.memory_key(op.key))
        if memory is None or (found := items.from_memory(memory, op.namespace)) is None:
            return None
        if op.refresh_ttl:
            expiry.refresh(self.store, [memory])
        return Item(**{name: getattr(found.item, name) for name in Item.__slots__})

    def _search(self, op: SearchOp) -> list[SearchItem]:
        found = self._pager.page(op, searching.search(self.store, op))
        if op.refresh_ttl:
            expiry.refresh(self.store, (each.memory for each in found))
        return [each.item for each in found]
