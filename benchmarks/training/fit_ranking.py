"""Fits the score's weights on several sets at once, and checks each with its own kind left out.

    python benchmarks/training/fit_ranking.py --locomo locomo10.json --filler filler.txt.xz \\
        --paraphrase paraphrase.tsv --chats chats/

It takes each question's candidates and signals from real searches, and rewrites
amvl/models/files/ranking.json. Of LoCoMo it fits on the first five conversations only.
"""

import argparse
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from scipy import optimize

from amvl._util.arrays import Array, run_starts
from amvl.bench import asking, datasets, vectors
from amvl.bench.datasets import Corpus
from amvl.engine.read.snapshot import reading
from amvl.engine.search.rescore import Rescorer
from amvl.models import FILES
from amvl.ranking.score import CONDITIONS, SIGNALS

FITTED = {
    "best_sentence": ["always", "names_speaker"],
    "passage": ["always"],
    "standalone": ["always"],
    "valued": ["always", "request"],
    "keywords": ["brief", "names_speaker"],
    "nearby_meaning": ["always"],
    "nearby_keywords": ["names_speaker"],
    "reply_meaning": ["always"],
    "reply_keywords": ["brief"],
    "opens": ["always"],
    "named_speaker": ["always"],
    "long_reply": ["always", "asks_assistant"],
    "date": ["always", "names_speaker"],
    "mentions_time": ["always"],
    "length": ["always"],
    "only_asks": ["always"],
}
# No set has enough queries of these kinds to fit them, so they are set by hand.
FIXED = {
    ("date", "about_period"): 0.6,
    ("late", "always"): 0.15,
    ("keywords", "unreadable"): 0.3,
    ("names", "brief"): 0.12,
    ("names", "names_speaker"): -0.08,
    ("only_asks", "request"): 0.2,
    ("rare_keywords", "brief"): 0.15,
    ("standalone_keywords", "plain_question"): 0.8,
}
COSINE_WEIGHT = 1.3
"""The unit of the score: the two cosines' weights add up to this."""
# A set's weight in the fit, and the kind that it is left out with. Others count 1, and stand alone.
SETS = {
    "locomo": (2.0, "friends"),
    "locomo among filler": (0.6, "friends"),
    "longmemeval-pooled": (1.5, "longmemeval"),
    "longmemeval-s": (0.5, "longmemeval"),
    "assistant, not asked for": (0.05, "longmemeval"),
    "preferences-stated": (0.7, "preferences"),
    "preferences-implied": (1.0, "preferences"),
    "madial-zh": (0.3, "madial"),
    "coding": (0.7, "coding"),
    "notes": (0.7, "notes"),
    "paraphrases": (0.25, "statements"),
    "statements": (0.0, "statements"),  # Only checked: `amvl bench importance` is scored on them.
}
FILLER_LINES, CANDIDATES, PENALTY = 30_000, 24, 2e-4
PAIRS = [(s, c) for s, own in FITTED.items() for c in own] + list(FIXED)
ROWS = [list(SIGNALS).index(signal) for signal, _ in PAIRS]
COLUMNS = [CONDITIONS.index(condition) for _, condition in PAIRS]


class Search(NamedTuple):
    signals: Array
    """A column for each candidate passage, grouped by memory."""
    conditions: Array
    owners: Array
    evidence: list[int]


def searches(corpus: Corpus, embedder: vectors.Cached) -> Iterator[Search]:
    scored, score = [], Rescorer.score

    def watched(rescorer: Rescorer) -> object:
        scored.append(score(rescorer))
        return scored[-1]

    with asking.loaded(corpus, embedder) as memory, patch.object(Rescorer, "score", watched):
        rows = reading(memory.scope._engine, "bench", lambda at: at.memories.by_id(memory.ids))
        seqs = {row.id: row.seq for row in rows or ()}
        for question in corpus.questions:
            memory.recall(question, k=CANDIDATES, budget=16_384)
            entries, scores = scored.pop()
            owners = entries.records["owner"]
            kept = (entries.records["sentence_of"] == 0).nonzero()[0]
            kept = kept[owners[kept].argsort(kind="stable")]
            evidence = sorted({seqs[memory.ids[at]] for at in question.evidence})
            yield Search(scores.signals[:, kept], scores.conditions, owners[kept], evidence)


class Problem:
    """One set's searches as arrays. A memory has the score of its best passage."""

    def __init__(self, found: Sequence[Search]) -> None:
        self.features = np.hstack([s.signals[ROWS] * s.conditions[COLUMNS, None] for s in found]).T
        asked = np.arange(len(found)).repeat([len(each.owners) for each in found])
        memories = (asked << 32) + np.concatenate([each.owners for each in found])
        self.starts = run_starts(memories)
        self.memory = np.unique(memories, return_inverse=True)[1]
        self.question = asked[self.starts]
        self.firsts = run_starts(self.question)
        self.is_evidence = np.concatenate([np.isin(s.owners, s.evidence) for s in found])[
            self.starts
        ]
        self.needed = np.array([len(each.evidence) for each in found])

    def recall(self, weights: Array) -> float:
        best = np.maximum.reduceat(self.features @ weights, self.starts)
        rank = np.arange(len(best)) - self.firsts[self.question]
        found = self.is_evidence[np.lexsort((-best, self.question))] * (rank < 10)
        return float((np.add.reduceat(found.astype(float), self.firsts) / self.needed).mean())

    def loss(self, weights: Array) -> tuple[float, Array]:
        """A softmax of each piece of evidence against the rest, bounded for hopeless ones."""
        scores = self.features @ weights.astype(np.float32)
        best, question = np.maximum.reduceat(scores, self.starts), self.question
        odds = np.exp(best - np.maximum.reduceat(best, self.firsts)[question]).astype(float)
        rivals = np.add.reduceat(odds * ~self.is_evidence, self.firsts)[question] + 1e-12
        chance = odds / (odds + rivals / 4) + 1e-9  # It need only be among the first few.
        shares = self.is_evidence / self.needed[question] / len(self.needed)
        pulls = shares * chance**0.3 * (1 - chance)
        pushes = np.add.reduceat(pulls, self.firsts)[question] * odds * ~self.is_evidence / rivals
        by_passage = (scores == best[self.memory]) * (pushes - pulls)[self.memory]
        return (shares * (1 - chance**0.3)).sum() / 0.3, by_passage.astype(
            np.float32
        ) @ self.features


def fit(problems: dict[str, Problem]) -> Array:
    cosines = np.array(
        [pair in (("best_sentence", "always"), ("passage", "always")) for pair in PAIRS]
    )
    count, fixed = len(PAIRS) - len(FIXED), np.array(list(FIXED.values()))

    def whole(free: Array) -> Array:
        return np.r_[free, fixed * free[cosines[:count]].sum() / COSINE_WEIGHT]

    def loss(free: Array) -> tuple[float, Array]:
        value, gradient = PENALTY * free @ free, 2 * PENALTY * free
        for name, problem in problems.items():
            own, slope = problem.loss(whole(free))
            share = SETS.get(name, (1.0,))[0]
            value, gradient = value + share * own, gradient + share * slope[:count]
        return value, gradient

    found = whole(optimize.minimize(loss, 4.0 * cosines[:count], jac=True, method="L-BFGS-B").x)
    return found * COSINE_WEIGHT / found[cosines].sum()


def gather(paths: argparse.Namespace) -> dict[str, list[Search]]:
    talks, embedder = datasets.locomo(paths.locomo), vectors.Cached("default")
    lines = datasets.filler(paths.filler, FILLER_LINES)
    chatter = Corpus("", [{"text": line} for line in lines], [])
    sets = {
        "locomo": talks[:5],
        "locomo among filler": [datasets.buried(talks[:3], lines, FILLER_LINES, "scattered")],
        "paraphrases": [datasets.paraphrases(paths.paraphrase, talks[2])],
        "statements": [datasets.paraphrases(Path(__file__).parents[1] / "statements.tsv", chatter)],
    }
    files = [*datasets.chat_files(paths.chats), *sorted(Path(__file__).parent.glob("*.json"))]
    for name, file in datasets.named(files, taken=()).items():
        sets[name] = datasets.chats(file)
    found = {
        n: [s for corpus in own for s in searches(corpus, embedder)] for n, own in sets.items()
    }
    # Elsewhere people need the assistant's words without saying so. They must not be shut out.
    cue = np.array(CONDITIONS) == "asks_assistant"
    asking_it = (each for own in found.values() for each in own if each.conditions[cue].any())
    found["assistant, not asked for"] = [
        s._replace(conditions=s.conditions * ~cue) for s in asking_it
    ]
    return found


def report(found: dict[str, list[Search]]) -> None:
    problems = {name: Problem(own) for name, own in found.items()}
    weights, kinds = fit(problems), {name: SETS.get(name, (1, name))[1] for name in problems}
    without = {
        kind: fit({name: each for name, each in problems.items() if kinds[name] != kind})
        for kind in set(kinds.values())
    }
    print(f"{'Recall@10 among the candidates':32}fitted  left out")
    for name, problem in problems.items():
        print(
            f"{name:32}{problem.recall(weights):.3f}   {problem.recall(without[kinds[name]]):.3f}"
        )
    table: dict[str, dict[str, float]] = {signal: {} for signal in SIGNALS}
    for (signal, condition), weight in zip(PAIRS, weights.tolist(), strict=True):
        table[signal][condition] = round(weight, 3)
    lines = ",\n".join(f' "{signal}": {json.dumps(own)}' for signal, own in table.items())
    (FILES / "ranking.json").write_text(f"{{\n{lines}\n}}\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for option in ("locomo", "filler", "paraphrase", "chats"):
        parser.add_argument(f"--{option}", type=Path, required=True)
    report(gather(parser.parse_args()))
