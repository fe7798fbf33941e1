"""The tree of cells and the lists of postings, alone, under heavy churn."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from support import TINY

from amvl._util.arrays import Floats, Ids
from amvl.index import postings
from amvl.index.partitions import Partition
from amvl.index.postings import POSTING, Lists
from amvl.index.vectors import nodes, sketches
from amvl.index.vectors.clustering import unit
from amvl.index.vectors.node_buffer import NodeBuffer
from amvl.index.vectors.tree import Tree
from amvl.lifecycle.policy import Policy
from amvl.storage.database import Transaction
from amvl.storage.drivers import connect
from amvl.storage.scopes import ScopeRow

IDS = 400


@pytest.fixture
def tx(target: str) -> Iterator[Transaction]:
    with closing(connect(target)) as database, database.write(whole_store=True) as tx:
        yield tx


def churn(random: np.random.Generator) -> Iterator[tuple[Ids, bool, set[int]]]:
    """Ids to add or remove, and those held after. Fills and drains, and ends empty."""
    held = np.zeros(IDS, np.bool_)
    for odds in (0.15, 0.85, 0.3, 0.5):
        for _ in range(14):
            remove = bool(random.random() < odds)
            ids = 1 + random.permutation(np.flatnonzero(held == remove))
            if len(ids := ids[: random.choice([1, 2, 10, 120])]):
                held[ids - 1] = not remove
                yield ids, remove, {*(1 + held.nonzero()[0]).tolist()}
    yield 1 + held.nonzero()[0], True, set()


def vectors_of_kind(kind: str, random: np.random.Generator) -> Floats:
    dim = 700 if kind == "wide" else 24
    vectors = random.standard_normal((IDS + 1, dim), np.float32)
    if kind == "identical":
        vectors[:] = vectors[0]
    elif kind == "few":
        vectors = vectors[random.integers(3, size=IDS + 1)]
    elif kind == "cone":
        vectors += 10 * vectors[0]
    return unit(vectors)


def members_below(buffer: NodeBuffer, number: int, policy: Policy, vectors: Floats) -> list[int]:
    node = buffer[number]
    members: list[int] = node.members.tolist()
    assert 0 < len(members) <= (policy.fanout if node.level else policy.cell_size)
    placed = [-member for member in members] if node.level else members
    assert buffer.homes(placed) == dict.fromkeys(placed, number)
    if node.level == 0:
        centred = sketches.rotate(vectors[node.members]) - buffer.centre
        wrong = (sketches.points(node.rows) > 0) != (centred > 0)
        assert (np.abs(centred[wrong]) < 1e-5).all()  # Rounding may tip a bit that is on the edge.
        return members
    assert {buffer[child].level for child in members} == {node.level - 1}
    return [found for child in members for found in members_below(buffer, child, policy, vectors)]


@pytest.mark.parametrize("kind", ["spread", "identical", "few", "cone", "wide"])
@pytest.mark.parametrize(("cell_size", "fanout"), [(4, 4), (16, 8)])
def test_a_tree_stays_balanced_and_complete(
    tx: Transaction, kind: str, cell_size: int, fanout: int
) -> None:
    random, scope = np.random.default_rng(cell_size), ScopeRow("a", 1, 1)
    policy = replace(TINY, cell_size=cell_size, fanout=fanout)
    vectors, heights = vectors_of_kind(kind, random), set()
    for ids, remove, held in churn(random):
        buffer = NodeBuffer(tx, scope, Partition.LIVE)
        tree = Tree(buffer, policy, vectors.__getitem__)
        if remove:
            tree.remove(ids)
        else:
            tree.add(ids, vectors[ids])
        buffer.flush()
        if held:
            stored = NodeBuffer(tx, scope, Partition.LIVE)
            assert sorted(members_below(stored, stored.root, policy, vectors)) == sorted(held)
            heights.add(stored[stored.root].level)
    assert 2 <= max(heights) <= np.log2(IDS)
    assert tx.rows("SELECT 1 FROM nodes UNION ALL SELECT 1 FROM placements") == []


def test_a_tree_of_wide_vectors_can_be_emptied_at_once(tx: Transaction) -> None:
    vectors, ids = vectors_of_kind("wide", np.random.default_rng(0)), np.arange(1, 7)
    buffer = NodeBuffer(tx, ScopeRow("a", 1, 1), Partition.LIVE)
    tree = Tree(buffer, TINY, vectors.__getitem__)
    tree.add(ids, vectors[ids])
    tree.remove(ids)
    buffer.flush()
    assert nodes.read(tx, 1, range(100)) == {}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("chunk_size", [4, 16])
def test_lists_hold_exactly_their_postings(tx: Transaction, chunk_size: int, seed: int) -> None:
    random = np.random.default_rng(seed)
    terms = (1 + np.arange(4)) << 8
    has = random.random((IDS + 1, len(terms))) < [1, 0.5, 0.1, 0.01]
    weights = random.integers(1, 256, has.shape)
    most_chunks = 0
    for ids, remove, held in churn(random):
        rows, columns = has[ids].nonzero()
        weighted = terms[columns] | weights[ids[rows], columns]
        Lists(tx, 1, Partition.LIVE, chunk_size).edit(ids[rows], weighted, remove=remove)
        heads = {head.term: head for head in postings.read_heads(tx, 1, terms.tolist())}
        for column, term in enumerate(terms.tolist()):
            expected = [(id, weights[id, column]) for id in sorted(held) if has[id, column]]
            assert (term in heads) == bool(expected)
            if expected:
                [body] = postings.read_newest(tx, 1, [(heads[term], IDS)], chunk_size)
                assert sorted(np.frombuffer(body, POSTING).tolist()) == expected
                assert heads[term].total == len(expected)
        sizes = [
            size // POSTING.itemsize for (size,) in tx.rows("SELECT length(body) FROM postings")
        ]
        assert max(sizes, default=0) <= 2 * chunk_size
        assert len(sizes) <= sum(sizes) // (chunk_size // 4 + 1) + len(heads)
        most_chunks = max(most_chunks, len(sizes))
    assert most_chunks > 20
    assert tx.rows("SELECT 1 FROM postings") == []
