"""What the evaluator values is still found when it is old, and one line among thousands."""

from dataclasses import fields
from itertools import product

import pytest
from support import Clock

import amvl

FACTS = {
    "Suggest a creamy milk pudding": "I'm lactose intolerant, so I never have dairy.",
    "Plan a seafood dinner for me": (
        "The meeting overran and the printer jammed again. I am severely allergic to shellfish. "
        "Anyway, the slides still need page numbers before they go out."
    ),
}
DISHES = """pudding custard trifle cheesecake milkshake yoghurt sundae mousse porridge chowder
    paella sushi lobster scampi mussels calamari haddock oysters risotto omelette"""
FORMS = ["Is the {} ready for table {}?", "One {} for table {}, please.", "How was the {} at {}?"]
LINES = [form.format(dish, n) for n, form, dish in product(range(50), FORMS, DISHES.split())]


@pytest.fixture(scope="module", params=[False, True], ids=["at once", "embedded later"])
def crowded(request, tmp_path_factory):
    clock, path = Clock(), tmp_path_factory.mktemp("crowded") / "store.db"
    policy = amvl.Policy(hot_cap=32)
    with amvl.open(path, embedder="fast", clock=clock, policy=policy, background=False) as store:
        scope = store.scope("alice")
        scope.add_many(FACTS.values(), embed_later=request.param)
        store.maintain()
        for year in range(3):
            clock.advance(days=365)
            scope.add_many(LINES[year::3])
        store.maintain()
        yield scope
        assert store.check() == []


@pytest.mark.parametrize("asked", FACTS)
def test_a_request_finds_it_after_three_years_within_the_budget(crowded, asked):
    hits = crowded.recall(asked, budget=1024, learn=False)
    [hit] = [hit for hit in hits if hit.memory.text == FACTS[asked]]
    assert hit.parts.value > 0
    assert not hits.work.exhaustive
    for part in fields(amvl.Budget):
        assert getattr(hits.work, part.name) <= getattr(hits.work.budget, part.name)


@pytest.mark.parametrize(("volatility", "counts"), [("lasting", True), ("fleeting", False)])
def test_the_callers_volatility_overrules_the_evaluator(own, volatility, counts):
    own.add_many(
        {"text": text, "volatility": volatility}
        for text in ("I am severely allergic to shellfish.", "Was the lobster ready?")
    )
    hits = own.recall("Plan a seafood dinner for me", learn=False)
    assert [hit.parts.value > 0 for hit in hits] == [counts, counts]
