"""`amvl bench importance`: does a statement survive a year of chatter better for being valued?"""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from multiprocessing import get_context
from pathlib import Path
from statistics import fmean

import amvl
from amvl.bench import asking, datasets, scratch, vectors
from amvl.bench.datasets import Corpus
from amvl.bench.results import Figures, Say
from amvl.bench.tables import Table

DAYS = 365
BUDGETS = (8192, 2048)
_START = datetime(2024, 1, 1, tzinfo=UTC).timestamp()
_STATED_WITHIN_DAYS = 180


def without_tiers(policy: amvl.Policy) -> amvl.Policy:
    """No evaluator and no hot tier. With `learn=False` no value rises, so nothing is earned."""
    return replace(policy, evaluate=False, hot_cap=0)


@dataclass(frozen=True)
class Year:
    facts: Corpus
    stated_on: list[int]
    """The day of each fact."""
    chatter: list[list[str]]
    """Of each day."""
    embedder: str
    policy: amvl.Policy


def live(year: Year) -> Figures:
    clock, ids = asking.Clock(_START), [""] * len(year.stated_on)
    embedder = vectors.Cached(year.embedder)
    with scratch.opened(
        embedder=embedder, policy=year.policy, clock=clock, background=False
    ) as store:
        scope = store.scope("bench")
        for day, lines in enumerate(year.chatter):
            clock.now = _START + day * 86_400
            for at in (at for at, when in enumerate(year.stated_on) if when == day):
                ids[at] = scope.add(**year.facts.items[at]).id
            scope.add_many(lines)
            store.maintain()
        memory = asking.Loaded(scope, ids, clock, clock.now)
        found, over_budget = {}, 0
        for budget in BUDGETS:
            results = [memory.recall(question, budget=budget) for question in year.facts.questions]
            found[str(budget)] = fmean(map(memory.share_found, year.facts.questions, results))
            over_budget += sum(asking.is_over_budget(hits.work) for hits in results)
        return {
            "recall": found,
            "statements": dict(Counter(scope.get(id).tier for id in ids)),
            "hot": scope.stats().hot,
            "over_budget": over_budget,
        }


def _days(facts: Corpus) -> list[int]:
    draw = random.Random(0)
    return [draw.randrange(_STATED_WITHIN_DAYS) for _ in facts.items]


def _valued(texts: Sequence[str], embedder: vectors.Cached) -> list[bool]:
    """As the store judges them."""
    with scratch.opened(None, embedder=embedder, background=False) as store:
        scope = store.scope("bench")
        return [scope.get(id).volatility == "lasting" for id in scope.add_many(texts)]


def run(
    statements: Sequence[Path],
    filler: Path,
    size: int,
    embedder: str,
    say: Say,
    *,
    ablation: bool = False,
) -> Figures:
    """Each file has years of its own, so that its figures do not depend on the other files."""
    files = {
        name: datasets.paraphrases(file, Corpus("", [], []))
        for name, file in datasets.named(statements).items()
    }
    lines, cached, default = datasets.filler(filler, size), vectors.Cached(embedder), amvl.Policy()
    chatter = [lines[day::DAYS] for day in range(DAYS)]
    policies = {"lifecycle": default} | (
        {"no tiers": without_tiers(default)}
        if ablation
        else {"no evaluator": replace(default, evaluate=False)}
    )
    say("the evaluator")
    report: Figures = {"size": size, "chatter_flagged": fmean(_valued(lines, cached)), "files": {}}
    years = [
        Year(facts, _days(facts), chatter, embedder, policy)
        for facts in files.values()
        for policy in policies.values()
    ]
    # Nothing here is timed, so the years can share the machine's cores.
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        lived = pool.map(live, years)
        for name, facts in files.items():
            say(name)
            arms = {arm: next(lived) for arm in policies}
            ours, theirs = (figures["recall"] for figures in arms.values())
            report["files"][name] = {
                "recognised": fmean(_valued(facts.texts, cached)),
                "arms": arms,
                "ratio": {n: ours[n] / theirs[n] if theirs[n] else None for n in ours},
            }
    return report


def _recall_cells(by_budget: dict[str, float | None]) -> dict[str, str]:
    return {f"recall@10, {n} vectors": f"{s:.3f}" for n, s in by_budget.items() if s is not None}


def tables(report: Figures) -> Iterator[Table]:
    for name, file in report["files"].items():
        columns = {
            arm: _recall_cells(figures["recall"])
            | {"requests over budget": str(figures["over_budget"])}
            | {f"statements left {tier}": str(n) for tier, n in figures["statements"].items()}
            for arm, figures in file["arms"].items()
        }
        yield Table(name, columns | {"ratio": _recall_cells(file["ratio"])})
    shares = {f"{name} recognised": file["recognised"] for name, file in report["files"].items()}
    shares["chatter flagged"] = report["chatter_flagged"]
    yield Table("Evaluator", {"share": {label: f"{share:.3f}" for label, share in shares.items()}})
