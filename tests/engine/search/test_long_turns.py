"""A fact in the middle of a long turn gets a vector of its own, within a bound on the work."""

import pytest
from support import WordEmbedder

FACT = "I am allergic to sesame."


def turn(count):
    said = [f"The ticket about screen {n} still needs a review by design." for n in range(count)]
    said[count * 2 // 3 - 4] = FACT
    return " ".join(said)


@pytest.mark.parametrize("count", [30, 120])
def test_it_is_found_by_meaning_and_valued(own, count):
    own.add(turn(count), speaker="user", conversation="work")
    own.add_many(["What is tahini?", "Book a table"])
    hits = own.context("Which foods give me an allergic reaction?", learn=False).hits
    assert FACT in hits[0].passage
    assert hits[0].parts.value > 0


@pytest.mark.parametrize("count", [30, 120])
def test_few_sentences_are_embedded_however_many_are_valued(open_store, count):
    embedded = []

    class Recording(WordEmbedder):
        def embed(self, texts):
            embedded.extend(texts)
            return super().embed(texts)

    said = [f"I have been allergic to walnuts since I was {n}." for n in range(count)]
    open_store(embedder=Recording(), background=False).scope("alice").add(" ".join(said))
    assert 0 < len(set(embedded) & set(said)) <= 20
