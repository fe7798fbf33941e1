"""Adds entries to a partition's indexes, or removes them, as part of their rows' transaction."""

import numpy as np

from amvl._util.arrays import Floats, Ids
from amvl.index import entries
from amvl.index.changes import Changes
from amvl.index.entries import Batch
from amvl.index.partitions import Partition
from amvl.index.postings import Lists
from amvl.index.term_lists import bucket_of
from amvl.index.vectors import nodes
from amvl.index.vectors.node_buffer import NodeBuffer
from amvl.index.vectors.tree import Tree
from amvl.lifecycle.policy import Policy
from amvl.storage.database import Transaction
from amvl.storage.scopes import ScopeRow


class Indexer:
    def __init__(
        self, tx: Transaction, scope: ScopeRow, policy: Policy, dim: int, changes: Changes
    ) -> None:
        self._tx = tx
        self._scope = scope
        self._policy = policy
        self._dim = dim
        self._changes = changes
        self._buffers: dict[Partition, NodeBuffer] = {}

    def edit(self, partition: Partition, batch: Batch, *, remove: bool) -> None:
        terms, rows = batch.terms()
        lists = Lists(self._tx, self._scope.id, partition, self._policy.chunk_size)
        lists.edit(batch.ids[rows], terms, remove=remove)
        self._changes.term_buckets.update(bucket_of(terms).tolist())
        self.edit_vectors(partition, batch, remove=remove)

    def edit_vectors(self, partition: Partition, batch: Batch, *, remove: bool) -> None:
        ids, vectors = batch.ids, batch.vectors()
        if not (embedded := batch.records["scale"] > 0).all():
            ids, vectors = ids[embedded], vectors[embedded]
        if len(ids) == 0:
            return
        if partition not in self._buffers:
            self._buffers[partition] = NodeBuffer(self._tx, self._scope, partition)
        tree = Tree(self._buffers[partition], self._policy, self._vectors_of)
        if remove:
            tree.remove(ids)
        else:
            tree.add(ids, vectors)
        if partition == Partition.LIVE:
            self._add_to_sum(vectors, -1 if remove else 1)

    def flush(self) -> None:
        while self._buffers:
            self._changes.nodes |= self._buffers.popitem()[1].flush()

    def _vectors_of(self, ids: Ids) -> Floats:
        found = entries.by_id(self._tx, self._scope.id, ids.tolist())
        return Batch.of([found[entry] for entry in ids.tolist()], self._dim).vectors()

    def _add_to_sum(self, vectors: Floats, sign: int) -> None:
        tx, scope, number = self._tx, self._scope.id, nodes.VECTOR_SUM
        totals = sign * nodes.vector_sum(vectors)
        if body := nodes.read(tx, scope, [number]).get(number):
            totals += np.frombuffer(body, "<i8")
        if totals[0]:
            nodes.write(tx, scope, [(number, totals.astype("<i8").tobytes())])
        else:
            nodes.delete(tx, scope, [number])
        self._changes.nodes.add(number)
