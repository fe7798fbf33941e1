"""The requests, built once from a seed and then replayed under each policy."""

import random
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import accumulate, count
from pathlib import Path
from typing import Literal

from amvl._util.arrays import Floats
from amvl.bench import datasets, vectors
from amvl.bench.datasets import Corpus
from amvl.bench.paper import interests
from amvl.errors import InvalidInput

Kind = Literal["write", "recall", "ask"]
KINDS: tuple[Kind, ...] = ("write", "recall", "ask")
READS = KINDS[1:]

Occasion = Literal["first", "repeat", "return"]
"""A return is the first ask after a long silence."""
OCCASIONS: tuple[Occasion, ...] = ("first", "repeat", "return")

RECALL_K = 24
ASK_CAP = 48
DAYS = 180
_START = datetime(2024, 2, 1, tzinfo=UTC).timestamp()  # After the last date in LoCoMo.


@dataclass(frozen=True)
class Size:
    writes: int
    recalls: int
    asks: int
    rounds: int
    """Maintenance runs to its end after each."""


FULL = Size(50_000, 10_000, 10_000, rounds=4 * DAYS)
QUICK = Size(2_000, 400, 400, rounds=DAYS // 2)


@dataclass(frozen=True, slots=True)
class Request:
    kind: Kind
    day: float
    subject: int
    """The position of the item to write, or of the question to ask."""
    occasion: Occasion | None = None

    @property
    def now(self) -> float:
        return _START + self.day * 86_400


@dataclass(frozen=True)
class Workload:
    embedder: str
    corpus: Corpus
    item_vectors: Floats
    question_vectors: Floats
    rounds: list[list[Request]]
    """A read needs only earlier rounds' writes, so a round's requests may run in any order."""

    @property
    def requests(self) -> list[Request]:
        return [request for round in self.rounds for request in round]

    def with_reads_every(self, stride: int) -> "Workload":
        """All of the writes, and one read in `stride`."""
        reads = count()
        rounds = (
            [request for request in round if request.kind == "write" or next(reads) % stride == 0]
            for round in self.rounds
        )
        return replace(self, rounds=[round for round in rounds if round])


def build(locomo: Path, filler: Path, embedder: str, size: Size, seed: int = 0) -> Workload:
    conversations = datasets.locomo(locomo)
    turns = accumulate(len(conversation.items) for conversation in conversations)
    fitting = max(1, sum(total <= size.writes // 2 for total in turns))
    texts = datasets.filler(filler, size.writes)
    corpus = datasets.buried(conversations[:fitting], texts, size.writes, "scattered")
    if not corpus.questions:
        raise InvalidInput(f"{locomo} has no question whose conversation fits the workload")
    return Workload(
        embedder,
        corpus,
        vectors.embed(embedder, corpus.texts),
        vectors.question_vectors(embedder, corpus),
        _schedule(corpus, size, random.Random(seed)),
    )


def _schedule(corpus: Corpus, size: Size, rng: random.Random) -> list[list[Request]]:
    total = size.writes + size.recalls + size.asks
    days = [DAYS * position / total for position in range(total)]
    round_of = [position * size.rounds // total for position in range(total)]
    ends = dict(zip(round_of, [*days[1:], DAYS], strict=True))

    # Only writes, until the end of the round that makes the first question answerable.
    opening = ends[round_of[min(max(question.evidence) for question in corpus.questions)]]
    lead = sum(day < opening for day in days)
    if lead > size.writes:
        raise InvalidInput("no question has its evidence early enough to be asked")
    mixed: list[Kind] = []
    for kind, number in zip(KINDS, (size.writes - lead, size.recalls, size.asks), strict=True):
        mixed += [kind] * number
    rng.shuffle(mixed)
    kinds = [KINDS[0]] * lead + mixed

    writes = [position for position, kind in enumerate(kinds) if kind == "write"]
    reads = [position for position, kind in enumerate(kinds) if kind != "write"]
    ready = [ends[round_of[writes[max(question.evidence)]]] for question in corpus.questions]
    asked = interests.choose([days[position] for position in reads], ready, rng)
    subjects = dict(zip([*writes, *reads], [*range(len(writes)), *asked], strict=True))

    rounds: dict[int, list[Request]] = {}
    last_asked: dict[int, float] = {}
    for position, (kind, day) in enumerate(zip(kinds, days, strict=True)):
        subject, occasion = subjects[position], None
        if kind != "write":
            occasion = _occasion(last_asked.get(subject), day)
            last_asked[subject] = day
        rounds.setdefault(round_of[position], []).append(Request(kind, day, subject, occasion))
    return list(rounds.values())


def _occasion(last_asked: float | None, day: float) -> Occasion:
    if last_asked is None:
        return "first"
    return "return" if day - last_asked >= interests.DORMANT_DAYS else "repeat"
