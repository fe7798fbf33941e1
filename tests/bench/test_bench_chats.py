"""Chat sets, the clock that they are asked by, and the baselines, on data checked by hand."""

import json
import lzma
import math
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

import amvl
from amvl.bench import asking, baselines, datasets, recall, vectors
from amvl.bench.datasets import Corpus, Question
from amvl.cli.app import run

SAID = datetime(2023, 5, 1, tzinfo=UTC)
SCOPE = {
    "turns": [
        {"text": text, "speaker": "user", "conversation": str(n), "at": SAID.isoformat()}
        for n, text in enumerate(["I adopted a wombat", *(f"Book seat {n}" for n in range(30))])
    ],
    "questions": [
        {"query": "Which wombat?", "evidence": [0], "kind": "word", "now": "2023-06-01T09:00:00"},
        {"query": "Any marsupial pets?", "evidence": [0], "kind": "meaning", "now": None},
    ],
}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "plain.json").write_text(json.dumps([SCOPE]))
    (tmp_path / "packed.json.xz").write_bytes(lzma.compress(json.dumps([SCOPE, SCOPE]).encode()))
    (tmp_path / "README.md").write_text("Not a set.")
    return tmp_path


def bench(capsys, *arguments):
    status = run(["bench", "recall", "--embedder=fast", *arguments])
    return status, *capsys.readouterr()


def test_each_question_is_asked_at_its_time(folder):
    [corpus] = datasets.chats(folder / "plain.json")
    with asking.loaded(corpus, vectors.Cached("fast")) as memory:
        times = [memory.at_time_of(question).now() for question in corpus.questions]
        assert times == [datetime(2023, 6, 1, 9, tzinfo=UTC), SAID + timedelta(seconds=1)]
        before = memory.scope.get(memory.ids[0]).value
        assert memory.recall(corpus.questions[0])[0].memory.id == memory.ids[0]
        memory.at_time_of(corpus.questions[1]).stats()  # Writes any reward that is waiting.
        assert memory.scope.get(memory.ids[0]).value == before


def test_every_file_of_a_folder_is_scored_by_kind(capsys, folder):
    report = json.loads(bench(capsys, f"--chats={folder}", "--json")[1])
    sets = report["sets"]
    assert {name: own["questions"] for name, own in sets.items()} == {"packed": 4, "plain": 2}
    for own in sets.values():
        assert [own[name] for name in ("recall", "cosine", "bm25", "fusion")] == [1, 1, 0.5, 1]
        assert {kind: part["bm25"] for kind, part in own["kinds"].items()} == {
            "word": 1,
            "meaning": 0,
        }
        assert own["over_budget"] == 0
    assert "BM25" in next(recall.tables(report)).columns


def test_baselines_can_be_left_out(capsys, folder):
    status, out, _ = bench(capsys, f"--chats={folder / 'plain.json'}", "--no-baselines")
    assert (status, "meaning" in out, "BM25" in out) == (0, True, False)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ([], "no questions"),
        ([{"turns": []}], "'questions'"),
        ([{**SCOPE, "questions": [{"query": "Who?", "evidence": [31]}]}], "evidence for 'Who?'"),
        ([{**SCOPE, "turns": [{"text": "Hello", "at": "Monday"}]}], "'Monday'"),
    ],
)
def test_a_wrong_set_is_named_with_its_fault(capsys, tmp_path, content, cause):
    (path := tmp_path / "wrong.json").write_text(json.dumps(content))
    status, _, err = bench(capsys, f"--chats={path}")
    assert (status, "wrong.json" in err, cause in err) == (1, True, True)


def test_a_run_that_cannot_be_scored_says_why(capsys, folder):
    (folder / "empty").mkdir()
    assert "nothing to score" in bench(capsys)[2]
    assert "needs --locomo" in bench(capsys, "--paraphrase=pairs.tsv")[2]
    assert "holds no .json" in bench(capsys, f"--chats={folder / 'empty'}")[2]
    (folder / "packed.json").write_text(json.dumps([SCOPE]))
    assert "both be called 'packed'" in bench(capsys, f"--chats={folder}")[2]


def test_misses_are_counted_against_the_best_baseline():
    found = {"recall": 0.9, "cosine": 0.2, "bm25": 0.6, "fusion": 0.5}
    figures = recall.summary([recall.Answer(None, found, over) for over in (True, False)])
    assert (figures["misses_left"], figures["over_budget"]) == (pytest.approx(0.25), 1)
    assert asking.is_over_budget(amvl.Work(amvl.Budget(16, 16, 16, 16), rows=17))
    assert not asking.is_over_budget(amvl.Work(amvl.Budget(16, 16, 16, 16), rows=16))


def test_bm25_stems_stops_and_pairs_characters():
    assert list(baselines.tokens("The dogs were running 喜欢猫")) == ["dog", "run", "喜欢", "欢猫"]
    scores = baselines.Bm25(["dogs, dog, cat", "cat"]).scores("the dog")
    assert scores.tolist() == pytest.approx([math.log(2) * 2 / (2 + 1.5 * (0.25 + 0.75 * 1.5)), 0])


def test_a_long_text_counts_by_its_best_passage():
    long = "Book a seat on the bus. " * 60 + "My wombat digs burrows. " * 40
    items = [{"text": text} for text in ("A wombat took the bus", long, "Book a table")]
    corpus = Corpus("", items, [Question("My wombat digs burrows.", frozenset([1]))])
    [cosines] = baselines.best_passage_cosines(corpus, vectors.Cached("fast"))
    assert cosines[1] > 0.95 > cosines[0] > cosines[2]


def test_fusion_prefers_what_both_rankings_hold():
    assert baselines.fused([np.array([0, 1, 2]), np.array([2])], 3).tolist() == [2, 0, 1]
