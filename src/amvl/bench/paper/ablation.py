"""What the value lifecycle adds at equal budget, over recency alone and over no tiers.

Only recall is measured, so each day's writes go in one batch and most repeats are left out.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from statistics import fmean

from amvl.bench.importance import without_tiers
from amvl.bench.paper.client import local
from amvl.bench.paper.runner import read
from amvl.bench.paper.workload import OCCASIONS, Request, Workload
from amvl.bench.recall import share_found
from amvl.bench.results import Figures, Say
from amvl.bench.timing import in_fresh_process
from amvl.lifecycle.policy import Policy

DIVISORS = (1, 4, 16)
"""Of the default budget. A tighter budget stands for a larger store."""
_REPEATS = 2_000
_NEVER = 1e-12  # A threshold that decay does not reach.


@dataclass(frozen=True)
class Arm:
    policy: Policy
    learn: bool


def arms(divisor: int) -> dict[str, Arm]:
    base = Policy()
    policy = replace(
        base,
        max_vectors=base.max_vectors // divisor,
        max_postings=base.max_postings // divisor,
        hot_cap=base.hot_cap // divisor,
    )
    newest = replace(policy, evaluate=False, new_share=1.0, hot_down=_NEVER, warm_down=_NEVER)
    return {
        "lifecycle": Arm(policy, learn=True),
        "recency": Arm(newest, learn=False),
        "no_tiers": Arm(without_tiers(policy), learn=False),
    }


def thinned(workload: Workload) -> list[Request]:
    """The reads to make: every first ask and return, and an even sample of the repeats."""
    reads = [request for request in workload.requests if request.kind != "write"]
    repeats = [request for request in reads if request.occasion == "repeat"]
    kept = set(repeats[:: max(1, len(repeats) // _REPEATS)])
    return [request for request in reads if request.occasion != "repeat" or request in kept]


def play(workload: Workload, reads: Sequence[Request], arm: Arm) -> list[float]:
    """For each of `reads`, the share of its evidence that came back."""
    corpus, wanted = workload.corpus, set(reads)
    ids: list[str] = []
    scores = []
    with local(workload, arm.policy, learn=arm.learn) as client:
        for _, group in groupby(workload.requests, lambda request: int(request.day)):
            day = list(group)
            client.now.value = day[0].now
            ids += client.scope.add_many(
                {**corpus.items[request.subject], "vector": workload.item_vectors[request.subject]}
                for request in day
                if request.kind == "write"
            )
            for request in filter(wanted.__contains__, day):
                client.now.value = request.now
                returned = read(client, workload, request).ids
                scores.append(share_found(corpus.questions[request.subject], ids, returned))
            client.maintain()
    return scores


def paired(differences: Sequence[float], questions: Sequence[int]) -> dict[str, float | None]:
    """The mean, with a cluster-robust standard error: one question's asks are not independent."""
    mean = fmean(differences)
    residuals: dict[int, float] = defaultdict(float)
    for question, difference in zip(questions, differences, strict=True):
        residuals[question] += difference - mean
    if (clusters := len(residuals)) < 2:
        return {"difference": mean, "error": None}
    squares = sum(residual**2 for residual in residuals.values()) * clusters / (clusters - 1)
    return {"difference": mean, "error": math.sqrt(squares) / len(differences)}


def compare(reads: Sequence[Request], scores: dict[str, list[float]]) -> Figures:
    """By occasion: each arm's recall, and the lifecycle's lead over each other arm."""
    groups: Figures = {}
    for occasion in OCCASIONS:
        if members := [at for at, request in enumerate(reads) if request.occasion == occasion]:
            questions = [reads[at].subject for at in members]
            groups[occasion] = {
                "reads": len(members),
                "questions": len(set(questions)),
                "recall": {name: fmean(own[at] for at in members) for name, own in scores.items()},
                "lead_over": {
                    name: paired([scores["lifecycle"][at] - own[at] for at in members], questions)
                    for name, own in scores.items()
                    if name != "lifecycle"
                },
            }
    return groups


def run(workload: Workload, say: Say, divisors: Sequence[int] = DIVISORS) -> list[Figures]:
    reads, budgets = thinned(workload), []
    for divisor in divisors:
        compared, scores = arms(divisor), {}
        policy = compared["lifecycle"].policy
        for name, arm in compared.items():
            say(f"{name}, {policy.max_vectors:,} vectors")
            scores[name] = in_fresh_process(play, workload, reads, arm)
        budgets.append(
            {
                "vectors": policy.max_vectors,
                "postings": policy.max_postings,
                "hot_cap": policy.hot_cap,
                "occasions": compare(reads, scores),
            }
        )
    return budgets
