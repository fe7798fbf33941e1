"""Plain searches to compare with. They share only the embedder and the passages with amvl.

Each scores every item, and knows nothing of speakers, times or conversations.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
import Stemmer
from numpy.typing import NDArray

from amvl._util.arrays import Floats
from amvl.bench.datasets import Corpus
from amvl.bench.vectors import Cached
from amvl.text.passages import spans

NAMES = ("cosine", "bm25", "fusion")
Ranking = NDArray[np.intp]
"""Positions of items, best first."""

_K1, _B = 1.5, 0.75
_FUSION_OFFSET = 60
_CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_TOKEN = re.compile(rf"([{_CJK}]+)|([^\W{_CJK}]{{2,}})")
_STOP_WORDS = """
about above after again against all am an and any are aren as at be because been before being below
between both but by can could couldn did didn do does doesn doing don down during each few for from
further had hadn has hasn have haven having he her here hers herself him himself his how if in into
is isn it its itself just ll me more most my myself no nor not now of off on once only or other our
ours ourselves out over own re same she should shouldn so some such than that the their theirs them
themselves then there these they this those through to too under until up ve very was wasn we were
weren what when where which while who whom why will with would wouldn you your yours yourself
"""
_STOPPED = frozenset(_STOP_WORDS.split())
_stem = lru_cache(100_000)(Stemmer.Stemmer("english").stemWord)


def tokens(text: str) -> Iterator[str]:
    """English stems, less stop words; and overlapping pairs of Chinese, Japanese or Korean."""
    for run, word in _TOKEN.findall(text.lower()):
        if run:
            yield from (run[at : at + 2] for at in range(max(1, len(run) - 1)))
        elif word not in _STOPPED:
            yield _stem(word)


class Bm25:
    """Lucene's variant, over whole texts (Kamphuis et al., "Which BM25 do you mean?", 2020)."""

    def __init__(self, texts: Sequence[str]) -> None:
        counts = [Counter(tokens(text)) for text in texts]
        lengths = np.array([own.total() for own in counts])
        self._saturation = _K1 * (1 - _B + _B * lengths / (lengths.mean() or 1))
        self._postings: dict[str, list[tuple[int, int]]] = defaultdict(list)
        for position, own in enumerate(counts):
            for token, count in own.items():
                self._postings[token].append((position, count))

    def scores(self, query: str) -> Floats:
        scores = np.zeros(len(self._saturation), np.float32)
        for postings in filter(None, map(self._postings.get, tokens(query))):
            positions, counts = np.array(postings).T
            rarity = math.log(1 + (len(scores) - len(postings) + 0.5) / (len(postings) + 0.5))
            scores[positions] += rarity * counts / (counts + self._saturation[positions])
        return scores


def best_passage_cosines(corpus: Corpus, embedder: Cached) -> Floats:
    """A row for each question, and a column for each item."""
    passages = [[text[start:end] for start, end in spans(text)] for text in corpus.texts]
    firsts = np.cumsum([0, *map(len, passages[:-1])])
    queries = embedder.embed([question.text for question in corpus.questions], query=True)
    cosines = queries @ embedder.embed([text for own in passages for text in own]).T
    return np.maximum.reduceat(cosines, firsts, axis=1)


def fused(rankings: Sequence[Ranking], size: int) -> Ranking:
    """Reciprocal rank fusion (Cormack et al., SIGIR 2009)."""
    scores = np.zeros(size, np.float32)
    for ranking in rankings:
        scores[ranking] += 1 / (_FUSION_OFFSET + 1 + np.arange(len(ranking)))
    return _ranked(scores)


def _ranked(scores: Floats) -> Ranking:
    return np.argsort(-scores, kind="stable")


def rankings(corpus: Corpus, embedder: Cached) -> Iterator[dict[str, Ranking]]:
    """For each question, each baseline's order. BM25's has only items that share a token."""
    bm25, cosines = Bm25(corpus.texts), best_passage_cosines(corpus, embedder)
    for question, own in zip(corpus.questions, cosines, strict=True):
        scores = bm25.scores(question.text)
        both = [_ranked(own), _ranked(scores)[: np.count_nonzero(scores)]]
        yield dict(zip(NAMES, [*both, fused(both, len(own))], strict=True))
