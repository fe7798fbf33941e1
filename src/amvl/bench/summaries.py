"""`amvl bench summaries`: do summaries get more of the evidence into a small prompt?"""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from statistics import fmean

import amvl
from amvl.bench import datasets, scratch, vectors
from amvl.bench.datasets import Corpus
from amvl.bench.recall import recall_at_ten
from amvl.bench.results import Figures, Say
from amvl.bench.tables import Table
from amvl.lifecycle.policy import Summaries
from amvl.text import terms

MAX_TOKENS = 500
_START = datetime(2025, 1, 1, tzinfo=UTC).timestamp()
_COOLING = 3 * 365 * 86_400  # Long enough for lasting memories too.
_ROWS = {
    "questions": "{questions:,}",
    "evidence turns whole in the prompt": "{whole:.3f}",
    "evidence's terms in the prompt": "{terms:.3f}",
    "recall@10": "{recall:.3f}",
    "prompts that hold a summary": "{with_summary:.3f}",
    "summaries made": "{made:,}",
    "  rejected as unfaithful": "{unfaithful:,}",
    "  rejected as saving too little": "{not_worth_it:,}",
    "tokens saved": "{saved_tokens:,}",
}


def _terms(text: str) -> set[int]:
    return set(terms.terms(text)) - {terms.MENTIONS_TIME}


def _scores(
    scope: amvl.Scope, ids: Sequence[str], corpus: Corpus, embedder: str
) -> Iterator[dict[str, float]]:
    queries, texts = vectors.question_vectors(embedder, corpus), corpus.texts
    recalls = recall_at_ten(scope, ids, corpus.questions, queries)
    for question, vector, recall in zip(corpus.questions, queries, recalls, strict=True):
        block = scope.context(question.text, vector=vector, max_tokens=MAX_TOKENS, learn=False)
        # By text, so that a turn counts if a summary quotes all of it.
        shown = " ".join(" ".join(hit.passage for hit in block.hits).split())
        evidence = [" ".join(texts[at].split()) for at in question.evidence]
        wanted = _terms(" ".join(evidence))
        yield {
            "whole": fmean(text in shown for text in evidence),
            "terms": len(wanted & _terms(shown)) / max(1, len(wanted)),
            "recall": recall,
            "with_summary": any(hit.memory.kind == "summary" for hit in block.hits),
        }


def _measure(conversations: Sequence[Corpus], embedder: str, kind: Summaries) -> Figures:
    now, policy = _START, amvl.Policy(summaries=kind, extract_facts=False)
    with scratch.opened(embedder=embedder, policy=policy, clock=lambda: now) as store:
        ids = [
            store.scope(corpus.name).add_many(vectors.with_vectors(embedder, corpus))
            for corpus in conversations
        ]
        now += _COOLING
        store.maintain()
        scores = [
            score
            for corpus, own in zip(conversations, ids, strict=True)
            for score in _scores(store.scope(corpus.name), own, corpus, embedder)
        ]
        vitals = store.vitals()
    return {
        "questions": len(scores),
        **{name: fmean(score[name] for score in scores) for name in scores[0]},
        "made": vitals.jobs.get((kind, "done"), 0),
        **{name: vitals.jobs.get((kind, name), 0) for name in ("unfaithful", "not_worth_it")},
        "saved_tokens": vitals.saved_tokens,
    }


def run(locomo: Path, embedder: str, say: Say) -> Figures:
    conversations, report = datasets.locomo(locomo), {}
    kinds: tuple[Summaries, ...] = ("off", "extractive")
    for kind in kinds:
        say(f"summaries {kind}")
        report[str(kind)] = _measure(conversations, embedder, kind)
    return report


def tables(report: Figures) -> Iterator[Table]:
    yield Table.of(f"LoCoMo in {MAX_TOKENS} tokens", report, _ROWS)
