"""From traces to the figures of the report."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from statistics import fmean

from amvl.bench.paper.runner import Sample, Trace
from amvl.bench.paper.workload import ASK_CAP, DAYS, KINDS, OCCASIONS, READS, RECALL_K, Workload
from amvl.bench.results import Figures
from amvl.bench.timing import percentiles

THRESHOLDS_MS = (5, 10, 100, 1000, 2000)  # The last two are the paper's.
AGES = {"<7": 7, "7-30": 30, "30-60": 60, "60-120": 120, "120+": math.inf}
"""Each band of a memory's age in days, and where it ends."""


def describe(workload: Workload) -> Figures:
    requests = workload.requests
    return {
        "embedder": workload.embedder,
        "days": DAYS,
        "rounds": len(workload.rounds),
        "requests": {kind: sum(request.kind == kind for request in requests) for kind in KINDS},
        "occasions": dict(Counter(request.occasion for request in requests if request.occasion)),
        "recall_k": RECALL_K,
        "ask_cap": ASK_CAP,
    }


def summarise(workload: Workload, trace: Trace) -> Figures:
    seconds = trace.request_seconds + trace.maintenance_seconds
    written = {r.subject: r.day for r in workload.requests if r.kind == "write"}
    whole = len(trace.samples) == len(workload.requests)  # A lighter mix's rate compares with none.
    kinds = {}
    for name, members in [*((kind, (kind,)) for kind in KINDS), ("read", READS), ("all", KINDS)]:
        if samples := [sample for sample in trace.samples if sample.request.kind in members]:
            kinds[name] = _speed(samples, seconds if whole else None)
            if "write" not in members:
                kinds[name] |= _cost(samples) | {"recall": _recall(workload, written, samples)}
    return {
        "seconds": seconds,
        "maintenance_seconds": trace.maintenance_seconds,
        "kinds": kinds,
        "tiers": [{"day": day, **asdict(stats)} for day, stats in trace.tiers],
    }


def ratios(policies: Figures) -> dict[str, float | None]:
    """How many times more needed memories `default` finds than `paper`, if both ran."""
    if not {"default", "paper"} <= policies.keys():
        return {}
    ours, theirs = (policies[name]["kinds"]["read"]["recall"] for name in ("default", "paper"))
    pairs = {name: (ours[name], theirs[name]) for name in ("overall", "per_question")}
    for split in ("by_occasion", "by_age"):
        pairs |= {name: (share, theirs[split][name]) for name, share in ours[split].items()}
    return {name: above / below if below else None for name, (above, below) in pairs.items()}


def _speed(samples: Sequence[Sample], seconds: float | None) -> Figures:
    taken = [sample.ms for sample in samples]
    return {
        "count": len(taken),
        "per_second": seconds and len(taken) / seconds,  # Of the whole run, maintenance included.
        "ms": {"mean": fmean(taken), **percentiles(taken)},
        "share_over_ms": {str(limit): fmean(ms > limit for ms in taken) for limit in THRESHOLDS_MS},
    }


def _cost(samples: Sequence[Sample]) -> Figures:
    returned = sum(sample.returned for sample in samples)
    return {
        "candidates": percentiles([sample.candidates for sample in samples]),
        "vectors": percentiles([sample.vectors for sample in samples]),
        "memories": returned / len(samples),
        "tokens": fmean(sample.tokens for sample in samples),
        "value": sum(sample.total_value for sample in samples) / returned if returned else None,
    }


def _recall(workload: Workload, written: Mapping[int, float], samples: Sequence[Sample]) -> Figures:
    shares = []
    questions: dict[int, list[float]] = {}
    occasions: dict[object, list[float]] = {name: [] for name in OCCASIONS}
    ages: dict[object, list[float]] = {name: [] for name in AGES}
    for sample in samples:
        request = sample.request
        evidence = workload.corpus.questions[request.subject].evidence
        shares.append(share := len(sample.found) / len(evidence))
        questions.setdefault(request.subject, []).append(share)
        occasions[request.occasion].append(share)
        for position in evidence:
            band = next(name for name, end in AGES.items() if request.day - written[position] < end)
            ages[band].append(position in sample.found)
    return {
        "overall": fmean(shares),
        # A few favourites make up much of `overall`. Here each question counts once.
        "per_question": fmean(map(fmean, questions.values())),
        "by_occasion": {name: fmean(own) for name, own in occasions.items() if own},
        "by_age": {name: fmean(own) for name, own in ages.items() if own},
        "needed_by_age": {name: len(own) for name, own in ages.items() if own},
    }
