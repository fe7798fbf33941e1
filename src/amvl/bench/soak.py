"""`amvl bench soak`: a store after three years of churn, beside one built from what is left."""

import random
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

import amvl
from amvl.bench import datasets, scratch, timing, vectors
from amvl.bench.datasets import Corpus, Item
from amvl.bench.results import Figures, Say
from amvl.bench.scale import quality
from amvl.bench.tables import Table, p50_p99

WEEKS = 156
_EMBEDDER = "fast"
_START = datetime(2024, 2, 1, tzinfo=UTC).timestamp()
_WEEK = 7 * 86_400
_TOPICS = 24
_KEPT_WEEKS = 26
_EDITS_PER_WEEK = 25
_KEYS = 50
_ROWS = {
    "memories": "{memories:,}",
    "search p50 / p99 ms": p50_p99("ms"),
    "recall@10": "{recall:.3f}",
    "retention": "{retention:.3f}",
    "file, MB": "{file_mb:.1f}",
    "problems found by check": "{problems}",
}


def _drifting(texts: list[str], draw: random.Random) -> list[str]:
    """In order of subject, loosely, so that each subject comes, peaks and goes."""
    points = vectors.embed(_EMBEDDER, texts)
    topics = points.dot(points[:_TOPICS].T).argmax(axis=1).tolist()
    order = sorted(range(len(texts)), key=lambda at: topics[at] + draw.gauss(0, 1))
    return [texts[at] for at in order]


def _churn(target: str, corpus: Corpus, chatter: list[str], twins: int) -> list[str]:
    """Each week: adds, near-identical texts, new versions, corrections, deletes and searches.

    Half of the chatter and of the near-identical texts is deleted half a year after it was added.
    """
    now, draw, ids = _START, random.Random(0), []
    asked = vectors.question_vectors(_EMBEDDER, corpus)

    def part(items: list[Any], week: int) -> list[Any]:
        return items[week * len(items) // WEEKS : (week + 1) * len(items) // WEEKS]

    texts = _drifting(chatter, draw)
    alike = [f"Nightly build {number} finished with no errors" for number in range(twins)]
    with amvl.open(target, embedder=_EMBEDDER, clock=lambda: now) as store:
        scope = store.scope(quality.SCOPE)
        editable: list[str] = []
        for week in range(WEEKS):
            now = _START + week * _WEEK
            ids += scope.add_many(part(corpus.items, week))
            fresh = [*part(texts, week), *part(alike, week)]
            editable += scope.add_many(fresh[::2])
            scope.add_many({"text": text, "metadata": {"week": week}} for text in fresh[1::2])
            scope.add_many(
                {"text": draw.choice(texts), "key": draw.randrange(_KEYS)} for _ in range(5)
            )
            for _ in range(_EDITS_PER_WEEK):
                scope.update(draw.choice(editable), f"{draw.choice(texts)} {draw.choice(texts)}")
                at = draw.randrange(len(corpus.questions))
                scope.recall(corpus.questions[at].text, vector=asked[at])
            for _ in range(_EDITS_PER_WEEK // 5):
                doomed = draw.choice(editable)
                editable = [id for id in editable if id != doomed]
                scope.delete(doomed)
            scope.delete_where({"week": week - _KEPT_WEEKS})
            store.maintain()
    return ids


def _afresh(soaked: amvl.Store, target: str, ids: list[str]) -> list[str]:
    old, fields = [*soaked.scope(quality.SCOPE).list()], ("text", "key", "metadata", "speaker")
    items: list[Item] = [
        {name: getattr(memory, name) for name in (*fields, "conversation", "at")} for memory in old
    ]
    with amvl.open(target, embedder=_EMBEDDER) as store:
        new = store.scope(quality.SCOPE).add_many(items)
    renamed = {memory.id: id for memory, id in zip(old, new, strict=True)}
    return [renamed[id] for id in ids]


def run(locomo: Path, filler: Path, size: int, say: Say) -> Figures:
    """`size` is the near-identical texts. There is twice as much chatter."""
    parts = datasets.locomo(locomo)
    corpus = datasets.buried(parts, [], sum(len(part.items) for part in parts), "first")
    asked = vectors.question_vectors(_EMBEDDER, corpus)
    report: Figures = {"machine": timing.machine(), "stores": {}}
    with ExitStack() as stack:
        targets = {name: stack.enter_context(scratch.store()) for name in ("soaked", "fresh")}
        say(f"{WEEKS} weeks of churn")
        ids = {"soaked": _churn(targets["soaked"], corpus, datasets.filler(filler, 2 * size), size)}
        with amvl.open(targets["soaked"]) as soaked:
            say("a fresh store of the same memories")
            ids["fresh"] = _afresh(soaked, targets["fresh"], ids["soaked"])
        calls: dict[str, list[timing.Call]] = {}
        for name, target in targets.items():
            say(f"searches of the {name} store")
            file_mb = scratch.megabytes(target)
            store = stack.enter_context(amvl.open(target, clock=lambda: _START + WEEKS * _WEEK))
            scope = store.scope(quality.SCOPE)
            report["stores"][name] = {
                "memories": scope.stats().count,
                "file_mb": file_mb,
                "problems": len(store.check()),
                **quality.measure(store, target, ids[name], corpus.questions, asked)["none"],
            }
            calls[name] = [
                partial(scope.recall, question.text, vector=vector, learn=False)
                for question, vector in zip(corpus.questions, asked, strict=True)
            ]
        timing.freeze_heap()
        for name, taken in timing.in_turns(calls).items():
            report["stores"][name]["ms"] = timing.percentiles(taken)
    return report


def tables(report: Figures) -> Iterator[Table]:
    yield Table.of("After churn", report["stores"], _ROWS)
