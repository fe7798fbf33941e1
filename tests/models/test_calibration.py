"""An embedder that is not built in is measured, so that its cosines mean what others' do."""

import json
from contextlib import closing

import apsw
import numpy as np
import pytest
from kit import filler, texts
from support import WordEmbedder

import amvl
from amvl.models import FILES, calibration

SAMPLE = json.loads((FILES / "samples.json").read_bytes())["statements"][0]
WANTED = "heron nests beside quarry pond"
NOTES = [WANTED, *filler(40)]


class Narrow(WordEmbedder):
    """Gives texts that share no word the cosine `base`."""

    def __init__(self, base=0.8):
        super().__init__(f"narrow-{base}", 1024)
        self.base, self.measurings, self.refuses_samples = base, 0, False

    def embed(self, texts):
        if SAMPLE in texts:
            self.measurings += 1
            if self.refuses_samples:
                raise RuntimeError("over quota")
        vectors = super().embed(texts) * np.float32((1 - self.base) ** 0.5)
        vectors[:, 0] = self.base**0.5
        return vectors


def assert_tells_related_from_unrelated(store):
    scope = store.scope("alice")
    assert scope.recall("volcano eruption forecast", learn=False)[0].similarity > 0.45
    assert scope.context("volcano eruption forecast", learn=False).text == ""
    assert texts(scope.context("heron nests beside quarry", learn=False).hits) == [WANTED]


@pytest.fixture
def narrow(open_store):
    store = open_store(embedder=(embedder := Narrow()), background=False)
    store.scope("alice").add_many(NOTES)
    return store, embedder


def test_the_floors_lie_above_the_cosine_of_unrelated_texts():
    embed = Narrow().embed
    measured = calibration.measure(embed, embed)
    assert measured.typical == pytest.approx(0.8, abs=0.03)
    assert measured.typical < measured.floors[0] < measured.floors[1] < 1
    assert calibration.Calibration.from_json(measured.to_json()) == measured


def test_one_unrelated_pair_in_twenty_passes_the_floor_for_a_context():
    rng = np.random.default_rng(0)

    def embed(texts):
        return amvl.embedding.unit_rows(rng.normal(2, 1, (len(texts), 256)).astype(np.float32))

    context, reward = calibration.measure(embed, embed).floors
    cosines = embed(range(300)) @ embed(range(300)).T
    assert (cosines >= context).mean() == pytest.approx(0.05, abs=0.02)
    assert (cosines >= reward).mean() < 0.005


def test_it_is_measured_once_for_a_store(narrow, open_store):
    store, embedder = narrow
    assert_tells_related_from_unrelated(store)
    assert_tells_related_from_unrelated(open_store(embedder=(later := Narrow())))
    assert (embedder.measurings, later.measurings) == (1, 0)


def test_it_is_measured_again_for_another_embedder(open_store):
    store = open_store(embedder=Narrow(0.5), background=False)
    store.scope("alice").add_many(NOTES)
    assert_tells_related_from_unrelated(store)
    store.reembed(embedder := Narrow(0.9))
    assert_tells_related_from_unrelated(store)
    assert_tells_related_from_unrelated(open_store(embedder=Narrow(0.9)))
    assert embedder.measurings == 1


def test_searches_go_on_if_measuring_fails(narrow, open_store):
    store, embedder = narrow
    embedder.refuses_samples = True
    for _ in range(3):
        assert store.scope("alice").recall("heron nests")[0].passage == WANTED
    assert_tells_related_from_unrelated(store)
    assert embedder.measurings == 1  # Not once for each search.
    assert_tells_related_from_unrelated(open_store(embedder=(later := Narrow())))
    assert later.measurings == 1


@pytest.mark.sqlite_only
def test_searches_go_on_while_another_process_writes(narrow, open_store, target):
    store, embedder = narrow
    with closing(apsw.Connection(target)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert_tells_related_from_unrelated(store)
    assert_tells_related_from_unrelated(open_store(embedder=(later := Narrow())))
    assert (embedder.measurings, later.measurings) == (1, 1)


@pytest.mark.sqlite_only
def test_searches_go_on_in_a_read_only_store(narrow, open_store):
    def forbid_writes(connection):
        connection.pragma("query_only", True)

    narrow[0].close()
    apsw.connection_hooks.append(forbid_writes)  # File modes would not stop root.
    try:
        with open_store(embedder=(embedder := Narrow()), background=False) as store:
            assert_tells_related_from_unrelated(store)
            with pytest.raises(amvl.StorageError, match="read-only"):
                store.scope("alice").add("refused")
    finally:
        apsw.connection_hooks.remove(forbid_writes)
    assert embedder.measurings == 1


def context_by_vector(open_store, notes, query):
    """The query's words are withheld, so that only cosines admit."""
    embed = (embedder := Narrow()).embed
    scope = open_store(embedder=embedder, background=False).scope(query)
    scope.add_many({"text": note, "vector": embed([note])[0]} for note in notes)
    hits = scope.context("", vector=embed([query])[0], learn=False).hits
    assert embedder.measurings == 0
    return [hit.memory.text for hit in hits]


@pytest.mark.parametrize("count", [5, 41])
def test_the_callers_own_vectors_are_judged_by_their_mean(open_store, count):
    assert context_by_vector(open_store, NOTES[:count], "volcano eruption forecast") == []
    assert context_by_vector(open_store, NOTES[:count], "heron nests beside quarry") == [WANTED]


@pytest.mark.parametrize("note", [WANTED, f"{WANTED} " * 200], ids=["short", "long"])
def test_a_lone_memory_is_not_taken_for_the_background(open_store, note):
    assert context_by_vector(open_store, [note], "heron nests beside quarry") == [note]
