"""`amvl bench recall`: does the right memory come back?"""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import fmean

import amvl
from amvl._util.arrays import Floats
from amvl.bench import datasets, scratch, vectors
from amvl.bench.datasets import Corpus, Question
from amvl.bench.results import Figures, Say
from amvl.bench.tables import Table

_BACKGROUND = "conv-41"
_ROWS = {
    "questions": "{questions:,}",
    "recall@10": "{recall:.3f}",
    "  first half, used for tuning": "{first_half:.3f}",
    "  second half": "{second_half:.3f}",
    "context holds the fact": "{in_context:.3f}",
    "  memories in that context": "{lines_in_context:.1f}",
    "unrelated questions that get any memory": "{unrelated_injected:.3f}",
    "  memories for each": "{unrelated_lines:.1f}",
}

# Model-written, and meant to bear on nothing in a personal conversation.
UNRELATED = """
What is the boiling point of ethanol?
How many moons does Neptune have?
Convert 72 inches to centimetres.
Explain the difference between TCP and UDP.
Who wrote the Iliad?
What is the derivative of the hyperbolic tangent?
How does a transistor amplify a signal?
Which treaty ended the Thirty Years' War?
Write a regular expression for hexadecimal numbers.
What is the capital of Mongolia?
How are igneous rocks formed?
Sort these integers in descending order: 4, 19, 7.
What does the Krebs cycle produce?
Why is the sky blue?
Define the term amortisation.
How deep is the Mariana Trench?
What is a Fourier transform?
Give a synonym for ubiquitous.
How does plate tectonics cause earthquakes?
What is the atomic number of tungsten?
Summarise the rules of contract bridge.
How do I reverse a linked list?
When did the Western Roman Empire fall?
What is the square root of 1764?
How does public-key cryptography work?
Name the layers of the atmosphere.
What distinguishes a sonnet from a villanelle?
How is stainless steel made?
What causes a solar eclipse?
Prove that there are infinitely many primes.
""".strip().splitlines()


def share_found(question: Question, ids: Sequence[str], returned: Iterable[str]) -> float:
    found = set(returned)
    return fmean(ids[position] in found for position in question.evidence)


def recall_at_ten(
    scope: amvl.Scope,
    ids: Sequence[str],
    questions: Sequence[Question],
    queries: Floats,
    budget: int | None = None,
) -> list[float]:
    """For each question, the share of its evidence among ten hits."""
    shares = []
    for question, vector in zip(questions, queries, strict=True):
        hits = scope.recall(question.text, vector=vector, budget=budget, learn=False)
        shares.append(share_found(question, ids, (hit.memory.id for hit in hits)))
    return shares


def _load(store: amvl.Store, corpus: Corpus) -> tuple[amvl.Scope, list[str], Floats]:
    scope = store.scope(corpus.name)
    ids = scope.add_many(vectors.with_vectors(store.embedder, corpus))
    return scope, ids, vectors.question_vectors(store.embedder, corpus)


def _paraphrases(store: amvl.Store, corpus: Corpus) -> Figures:
    scope, ids, queries = _load(store, corpus)
    blocks = [scope.context(question.text, learn=False) for question in corpus.questions]
    strays = [len(scope.context(question, learn=False).hits) for question in UNRELATED]
    return {
        "questions": len(queries),
        "recall": fmean(recall_at_ten(scope, ids, corpus.questions, queries)),
        "in_context": fmean(
            share_found(question, ids, (hit.memory.id for hit in block.hits))
            for question, block in zip(corpus.questions, blocks, strict=True)
        ),
        "lines_in_context": fmean(len(block.hits) for block in blocks),
        "unrelated_injected": fmean(count > 0 for count in strays),
        "unrelated_lines": fmean(strays),
    }


def run(
    locomo: Path,
    paraphrase: Path | None,
    embedder: str,
    policy: str,
    say: Say,
    server: str | None = None,
) -> Figures:
    conversations = datasets.locomo(locomo)
    report: Figures = {"embedder": embedder, "policy": policy}
    with scratch.opened(server, embedder=embedder, policy=policy) as store:
        scores = []
        for corpus in conversations:
            say(corpus.name)
            scope, ids, queries = _load(store, corpus)
            scores.append(recall_at_ten(scope, ids, corpus.questions, queries))
        half = (len(scores) + 1) // 2
        parts = {"recall": scores, "first_half": scores[:half], "second_half": scores[half:]}
        report["locomo"] = {"questions": sum(map(len, scores))} | {
            name: fmean(score for own in part for score in own)
            for name, part in parts.items()
            if part
        }
        if paraphrase is not None:
            say("paraphrases")
            background = next((c for c in conversations if c.name == _BACKGROUND), conversations[0])
            report["paraphrases"] = _paraphrases(
                store, datasets.paraphrases(paraphrase, background)
            )
    return report


def tables(report: Figures) -> Iterator[Table]:
    for title, name in (("LoCoMo", "locomo"), ("Paraphrases", "paraphrases")):
        if figures := report.get(name):
            yield Table.of(title, {report["embedder"]: figures}, _ROWS)
