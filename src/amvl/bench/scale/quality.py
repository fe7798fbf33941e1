"""Recall under the default budget, against recall when everything is searched."""

from dataclasses import dataclass
from statistics import fmean
from typing import Any

import amvl
from amvl._util.arrays import Floats
from amvl.bench.datasets import Question
from amvl.bench.recall import share_found
from amvl.bench.scale import filters

SCOPE = "bench"
_FILTERED_QUESTIONS = 200


@dataclass(frozen=True)
class Exam:
    questions: list[Question]
    vectors: Floats
    ids: list[str]
    numbers: list[int]
    """Each memory's number, for the filters."""


def _within(work: amvl.Work) -> bool:
    return all(getattr(work, name) <= getattr(work.budget, name) for name in amvl.Budget.__slots__)


def _both(
    bounded: amvl.Scope, full: amvl.Scope, text: str, **search: Any
) -> tuple[list[str], list[str], bool]:
    ours, theirs = (scope.recall(text, learn=False, **search) for scope in (bounded, full))
    return [h.memory.id for h in ours], [h.memory.id for h in theirs], _within(ours.work)


def _summary(marks: list[tuple[float, float]], answers: list[Any]) -> dict[str, float]:
    recall, exhaustive = (fmean(column) for column in zip(*marks, strict=True))
    return {
        "recall": recall,
        "exhaustive": exhaustive,
        "retention": recall / exhaustive if exhaustive else 1.0,
        "overlap": fmean(len({*ours} & {*theirs}) / len(theirs) for ours, theirs, _ in answers),
        "short": sum(len(ours) < len(theirs) for ours, theirs, _ in answers),
        "over_budget": sum(not within for _, _, within in answers),
    }


def measure(
    store: amvl.Store, target: str, exam: Exam, *, filtered: bool
) -> dict[str, dict[str, float]]:
    """`overlap` is the share of the exhaustive top ten; `short`, requests with fewer hits."""
    asked = list(zip(exam.questions, exam.vectors, strict=True))
    with amvl.open(target, policy="exhaustive") as unbounded:
        scopes = store.scope(SCOPE), unbounded.scope(SCOPE)

        def sit(questions: list[tuple[Question, Floats, Any]]) -> dict[str, float]:
            answers = [_both(*scopes, q.text, vector=v, where=where) for q, v, where in questions]
            marks = [
                (share_found(question, exam.ids, ours), share_found(question, exam.ids, theirs))
                for (question, _, _), (ours, theirs, _) in zip(questions, answers, strict=True)
            ]
            return _summary(marks, answers)

        report = {"none": sit([(question, vector, None) for question, vector in asked])}
        # Each question is left one piece of evidence, and gets the filter which that one passes.
        some = [
            (Question(question.text, frozenset([needed := min(question.evidence)])), vector, needed)
            for question, vector in asked[:: len(asked) // _FILTERED_QUESTIONS + 1]
        ]
        for share, where in filters.BY_SHARE.items() if filtered else ():
            report[share] = sit([(q, v, where(exam.numbers[needed])) for q, v, needed in some])
    return report
