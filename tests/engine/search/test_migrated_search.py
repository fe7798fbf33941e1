"""A store of format 1 had no sentences and no verdicts of the evaluator. It gains both unasked."""

import json
import shutil
from pathlib import Path

from kit import eventually
from support import WordEmbedder

import amvl

FIXTURE = Path(__file__).parents[2] / "fixtures/format-1.amvl"
NOW = json.loads(FIXTURE.with_suffix(".json").read_bytes())["now"]
SECOND_SENTENCE = "Ben: The museum had a whale skeleton hanging above the ticket desk."


class Recording(WordEmbedder):
    def __init__(self):
        super().__init__()
        self.seen = set()

    def embed(self, texts):
        self.seen.update(texts)
        return super().embed(texts)


def test_old_memories_gain_sentences_and_values(tmp_path):
    path, embedder = shutil.copy(FIXTURE, tmp_path / "old.db"), Recording()
    with amvl.open(path, embedder=embedder, clock=lambda: NOW) as store:

        def value_of(scope, query):
            return store.scope(scope).recall(query, learn=False)[0].parts.value

        assert eventually(lambda: value_of("alice", "allergic to peanuts") > 0)
        assert eventually(lambda: value_of("alice", "I live in Oslo") > 0)
        assert eventually(lambda: SECOND_SENTENCE in embedder.seen)
        assert store.check() == []
