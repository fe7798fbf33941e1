"""`amvl bench importance`: does a statement survive a year of chatter better for being valued?"""

import random
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from statistics import fmean

import amvl
from amvl.bench import datasets, scratch, vectors
from amvl.bench.datasets import Corpus
from amvl.bench.recall import recall_at_ten
from amvl.bench.results import Figures, Say
from amvl.bench.tables import Table
from amvl.text.statements import kind_of

DAYS = 365
BUDGETS = (8192, 2048)
_START = datetime(2024, 1, 1, tzinfo=UTC).timestamp()
_STATED_WITHIN_DAYS = 180


def _year(embedder: str, policy: amvl.Policy, facts: Corpus, chatter: Corpus) -> Figures:
    now, draw = _START, random.Random(0)
    days = [draw.randrange(_STATED_WITHIN_DAYS) for _ in facts.items]
    stated, talk = vectors.with_vectors(embedder, facts), vectors.with_vectors(embedder, chatter)
    ids = [""] * len(stated)
    with scratch.opened(embedder=embedder, policy=policy, clock=lambda: now) as store:
        scope = store.scope("bench")
        for day in range(DAYS):
            now = _START + day * 86_400
            for at in (at for at, when in enumerate(days) if when == day):
                ids[at] = scope.add(**stated[at]).id
            scope.add_many(talk[day::DAYS])
            store.maintain()
        queries = vectors.question_vectors(embedder, facts)
        found = {
            str(budget): fmean(recall_at_ten(scope, ids, facts.questions, queries, budget=budget))
            for budget in BUDGETS
        }
        tiers = Counter(scope.get(id).tier for id in ids)
        return {"recall": found, "statements": dict(tiers), "hot": scope.stats().hot}


def run(statements: Path, filler: Path, size: int, embedder: str, say: Say) -> Figures:
    facts = datasets.paraphrases(statements, Corpus("", [], []))
    chatter = Corpus("", [{"text": text} for text in datasets.filler(filler, size)], [])
    report: Figures = {
        "kinds": {
            name: dict(Counter(map(kind_of, corpus.texts)))
            for name, corpus in (("statements", facts), ("chatter", chatter))
        }
    }
    for name, evaluate in (("with", True), ("without", False)):
        say(f"a year {name} the evaluator")
        report[name] = _year(embedder, amvl.Policy(evaluate=evaluate), facts, chatter)
    return report


def tables(report: Figures) -> Iterator[Table]:
    def column(figures: Figures) -> dict[str, str]:
        cells = {f"recall@10, {n} vectors": f"{s:.3f}" for n, s in figures["recall"].items()}
        return cells | {f"statements left {t}": str(n) for t, n in figures["statements"].items()}

    yield Table("Evaluator", {name: column(report[name]) for name in ("with", "without")})
    kinds = report["kinds"].items()
    yield Table("Kinds", {name: {k: f"{n:,}" for k, n in own.items()} for name, own in kinds})
