"""Recall under the default budget, against recall when everything is searched."""

from collections.abc import Sequence
from statistics import fmean

import amvl
from amvl._util.arrays import Floats
from amvl.bench.asking import is_over_budget
from amvl.bench.datasets import Question
from amvl.bench.recall import share_found
from amvl.bench.results import Figures
from amvl.bench.scale import filters

SCOPE = "bench"
_FILTERED_QUESTIONS = 200

Search = tuple[Question, Floats, filters.Where | None]


def _compare(scopes: list[amvl.Scope], ids: list[str], searches: list[Search]) -> Figures:
    """`overlap` is the share of the exhaustive top ten; `short`, requests with fewer hits."""
    scores, short, over_budget = [], 0, 0
    for question, vector, where in searches:
        results = [s.recall(question.text, vector=vector, where=where, learn=False) for s in scopes]
        bounded, full = ({hit.memory.id for hit in hits} for hits in results)
        found = [share_found(question, ids, returned) for returned in (bounded, full)]
        scores.append((*found, len(bounded & full) / len(full)))
        short += len(bounded) < len(full)
        over_budget += is_over_budget(results[0].work)
    recall, exhaustive, overlap = map(fmean, zip(*scores, strict=True))
    return {
        "recall": recall,
        "exhaustive": exhaustive,
        "retention": recall / exhaustive if exhaustive else 1.0,
        "overlap": overlap,
        "short": short,
        "over_budget": over_budget,
    }


def measure(
    store: amvl.Store,
    target: str,
    ids: list[str],
    questions: list[Question],
    queries: Floats,
    numbers: Sequence[int] = (),
) -> Figures:
    """With no filter, and with each of `filters.BY_SHARE` if given each memory's number."""
    asked = list(zip(questions, queries, strict=True))
    searches: dict[str, list[Search]] = {"none": [(q, vector, None) for q, vector in asked]}
    for share, where in filters.BY_SHARE.items() if numbers else ():
        # Each question is left one piece of evidence, and gets the filter which that one passes.
        searches[share] = [
            (Question(q.text, frozenset([at := min(q.evidence)])), vector, where(numbers[at]))
            for q, vector in asked[:: len(asked) // _FILTERED_QUESTIONS + 1]
        ]
    with amvl.open(target, policy="exhaustive") as unbounded:
        scopes = [store.scope(SCOPE), unbounded.scope(SCOPE)]
        return {share: _compare(scopes, ids, own) for share, own in searches.items()}
