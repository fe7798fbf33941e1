"""A corpus in a store of its own, used as a program would use it: texts in, questions asked."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from statistics import fmean
from typing import Any

import amvl
from amvl.bench import scratch, vectors
from amvl.bench.datasets import Corpus, Question

_UNDATED = datetime(2024, 1, 1, tzinfo=UTC)


@dataclass
class Clock:
    now: float

    def __call__(self) -> float:
        return self.now


@dataclass(frozen=True)
class Loaded:
    scope: amvl.Scope
    ids: list[str]
    """Of the corpus's items, in order."""
    clock: Clock
    end: float
    """Just after the last item."""

    def at_time_of(self, question: Question) -> amvl.Scope:
        """The scope, with its clock set to when `question` is asked."""
        self.clock.now = self.end if question.now is None else question.now.timestamp()
        return self.scope

    def recall(self, question: Question, **options: Any) -> amvl.Recall:
        """Leaves values as they are, so that no question helps or hinders the next."""
        return self.at_time_of(question).recall(question.text, learn=False, **options)

    def share_found(self, question: Question, hits: Iterable[amvl.Hit]) -> float:
        found = {hit.memory.id for hit in hits}
        return fmean(self.ids[position] in found for position in question.evidence)


def is_over_budget(work: amvl.Work) -> bool:
    return any(getattr(work, name) > getattr(work.budget, name) for name in amvl.Budget.__slots__)


@contextmanager
def loaded(
    corpus: Corpus, embedder: vectors.Cached, server: str | None = None, **options: Any
) -> Iterator[Loaded]:
    """Items with no time are said with the last that has one. `options` are `amvl.open`'s."""
    last = max((item["at"] for item in corpus.items if item.get("at")), default=_UNDATED)
    clock = Clock(last.timestamp())
    with scratch.opened(
        server, embedder=embedder, clock=clock, background=False, **options
    ) as store:
        scope = store.scope("bench")
        ids = scope.add_many(corpus.items)
        clock.now += 1
        store.maintain()
        yield Loaded(scope, ids, clock, clock.now)
