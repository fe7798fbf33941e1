"""Finding among 50,000 memories, far more than one request may scan."""

from collections.abc import Iterator
from dataclasses import fields
from datetime import UTC, datetime, timedelta
from typing import Any

import pytest
from kit import filler, texts
from support import Clock

import amvl

RARE = [f"a rare note, number {n}" for n in range(5)]
LONG_AGO = datetime(2020, 3, 1, tzinfo=UTC)
FILLER = filler(50_000)


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def large(request: pytest.FixtureRequest, place: Any) -> Iterator[amvl.Scope]:
    clock = Clock()
    with place(request.param) as target, amvl.open(target, embedder="fast", clock=clock) as store:
        scope = store.scope("alice")
        scope.add("the locker code is 4417")
        for part, rare in enumerate(RARE):
            scope.add(rare, metadata={"tag": "x"}, at=LONG_AGO + timedelta(days=part))
            scope.add_many({"text": text, "metadata": {"tag": "y"}} for text in FILLER[part::5])
            clock.advance(days=219)
        ending = {"metadata": {"tag": "x"}, "expires_at": clock.now() + timedelta(hours=1)}
        scope.add_many({"text": f"weekly budget {n}", "at": LONG_AGO} | ending for n in range(100))
        clock.advance(days=1)
        yield scope
        assert store.check() == []


def within_budget(work: amvl.Work) -> bool:
    return all(getattr(work, f.name) <= getattr(work.budget, f.name) for f in fields(amvl.Budget))


def test_an_old_cold_memory_is_found_and_its_value_rises(large: amvl.Scope) -> None:
    before = next(memory for memory in large.list() if "locker" in memory.text)
    assert before.tier == "cold"
    hits = large.recall("locker code")
    assert hits[0].memory.id == before.id
    assert within_budget(hits.work) and not hits.work.exhaustive
    assert large.get(before.id).value > before.value + 0.1


@pytest.mark.parametrize("query", [FILLER[0], "weekly budget"], ids=["filler", "expired"])
@pytest.mark.parametrize(
    "search",
    [{"where": {"tag": "x"}}, {"since": LONG_AGO, "until": LONG_AGO + timedelta(days=30)}],
    ids=["tag", "time"],
)
def test_a_filter_finds_its_five(large: amvl.Scope, query: str, search: dict[str, Any]) -> None:
    hits = large.recall(query, k=5, learn=False, **search)
    assert sorted(texts(hits)) == RARE
    assert within_budget(hits.work)


def test_a_negated_filter_finds_the_few_that_are_left(large: amvl.Scope) -> None:
    hits = large.recall(FILLER[0], where={"tag": {"$ne": "y"}}, learn=False)
    assert sorted(texts(hits)) == [*RARE, "the locker code is 4417"]
    assert within_budget(hits.work)


def test_the_budget_can_be_raised_for_one_request(large: amvl.Scope) -> None:
    usual = large.recall(FILLER[7], learn=False).work
    raised = large.recall(FILLER[7], learn=False, budget=1_000_000).work
    assert raised.exhaustive and raised.vectors >= 50_000 > usual.budget.vectors
    assert large.recall(FILLER[7], learn=False).work.budget == usual.budget


def test_a_small_budget_is_kept(large: amvl.Scope) -> None:
    budget = amvl.Budget(vectors=2_000, postings=500, rows=200, attributes=10_000)
    for query in FILLER[:20]:
        work = large.recall(query, budget=budget, where={"tag": "y"}, learn=False).work
        assert work.budget == budget and within_budget(work)
