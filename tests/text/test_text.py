"""Terms, passages, token estimates and printable text."""

import math
import random
from itertools import pairwise

import numpy as np
import pytest

import amvl
from amvl import limits
from amvl._util import times
from amvl.ranking import score
from amvl.text import passages, terms, tokens
from amvl.text.printable import printable

# A step that is quadratic in one of these would take hours, so finishing is the assertion on time.
PATHOLOGICAL = ["a", " ", "a-", ". ", "\n", "語", "\u0301\u0316", "क", "n't", "<", "1 ", "🎉"]


def longest(unit: str) -> str:
    return "<" + unit * ((limits.TEXT_CHARS - 2) // len(unit)) + "x"


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("running", "She runs daily"),
        ("buy", "I bought it"),
        ("Anna", "Anna’s dog"),
        ("CAFE", "café"),
        ("cafe\u0301", "café"),
        ("strasse", "Straße"),
        ("Da Nang", "Đà Nẵng"),
        ("lodz tromso", "Łódź, Tromsø"),
        ("abc123", "ＡＢＣ１２３"),
        ("москва", "МОСКВА"),
        ("绿茶", "我喜欢喝绿茶"),
        ("iphone", "我的iPhone坏了"),
        ("コーヒー", "ｺｰﾋｰが好き"),
        ("서울", "서울에서"),
        ("กาแฟ", "ฉันชอบกาแฟมาก"),
        ("दिल्ली", "मैं दिल्ली में रहता हूँ।"),
        ("محمد", "اسمي مُحَمَّـد"),
        ("שלום", "שָׁלוֹם"),
        ("party time", "party🎉time"),
        ("cooperate", "co\u00adoperate"),
        ("4012", "ERR-4012"),
        ("config.yaml", "(see config.yaml)."),
    ],
)
def test_a_querys_terms_are_in_the_text(query: str, text: str) -> None:
    assert set() < set(terms.terms(query)) <= set(terms.terms(text))


@pytest.mark.parametrize(
    ("query", "text"),
    [("C++", "C"), ("C#", "C++"), ("pve-01", "01 pve"), ("दिल", "दाल"), ("京東", "東京")],
)
def test_near_misses_stay_apart(query: str, text: str) -> None:
    assert set(terms.terms(query)) - set(terms.terms(text))


@pytest.mark.parametrize("text", ["", " \n", "the of and", "don't", '*("', "🎉"])
def test_some_text_has_no_terms(text: str) -> None:
    assert terms.terms(text) == []


def test_keyword_scores_are_bm25(scope: amvl.Scope, monkeypatch: pytest.MonkeyPatch) -> None:
    # Without the extra credit for rare terms and names, which is no part of BM25.
    plain = np.zeros_like(score.weights())
    plain[list(score.SIGNALS).index("keywords"), score.CONDITIONS.index("always")] = 1
    monkeypatch.setattr(score, "weights", lambda: plain)
    rng, vocabulary = random.Random(0), [f"w{n}" for n in range(30)]
    corpus = [[f"id{n}", *rng.choices(vocabulary, k=rng.randint(2, 60))] for n in range(40)]
    # As turns, whose keywords are not discounted for covering only part of the query.
    scope.add_many({"text": " ".join(words), "conversation": words[0]} for words in corpus)

    def bm25(query: list[str], words: list[str]) -> float:
        total = 0.0
        for word in query:
            df, tf = sum(word in other for other in corpus), words.count(word)
            idf = math.log(1 + (len(corpus) - df + 0.5) / (df + 0.5))
            norm = 1 - terms.B + terms.B * len(words) / terms.REFERENCE_LENGTH
            total += idf * tf * (terms.K1 + 1) / (tf + terms.K1 * norm)
        return total

    # Scores are scaled by the size of the scope; one hit gives the scale.
    scale = scope.recall("id0")[0].parts.keyword / bm25(["id0"], corpus[0])
    assert scale > 0
    for n in range(10):
        query = [f"id{n}", *rng.sample(vocabulary, 3)]
        hits = scope.recall(" ".join(query), k=40)
        expected = [scale * bm25(query, hit.memory.text.split()) for hit in hits]
        assert len(hits) == 40
        assert [hit.parts.keyword for hit in hits] == pytest.approx(expected, rel=0.02)


def assert_covered(text: str) -> None:
    spans = passages.spans(text)
    assert (spans[0][0], spans[-1][1]) == (0, len(text))
    assert all(a[0] < b[0] <= a[1] < b[1] for a, b in pairwise(spans))
    assert all(end - start <= passages.WHOLE_CHARS for start, end in spans)
    assert len(spans) <= 1 + len(text) // 150


def test_passages_cover_any_text_and_cut_no_word() -> None:
    rng = random.Random(0)
    for length in range(1, 900, 7):
        text = "".join(rng.choices(["word ", "end. ", "line\n", "句。"], [30, 2, 1, 1], k=length))
        assert_covered(text)
        assert all(text[end - 1] in " \n。" for _, end in passages.spans(text))


@pytest.mark.parametrize("unit", PATHOLOGICAL, ids=ascii)
def test_the_longest_text_is_split_in_one_pass(unit: str) -> None:
    text = longest(unit)
    assert_covered(text)
    assert len(text) // 4 <= tokens.estimate(text) <= 2 * len(text)


@pytest.mark.parametrize("unit", PATHOLOGICAL, ids=ascii)
def test_the_longest_query_is_answered(scope: amvl.Scope, unit: str) -> None:
    scope.add("tea")
    assert len(scope.recall(longest(unit))) == 1


def test_the_longest_memory_is_stored_and_quoted(scope: amvl.Scope) -> None:
    scope.add(text := longest(" "), pinned=True)
    assert text in scope.context("x", max_tokens=10_000_000).text


def test_times_round_trip_at_their_extremes() -> None:
    for micros in (times.EARLIEST, -1, 0, times.LATEST):
        assert times.to_micros(times.to_datetime(micros)) == micros


def test_token_estimates_err_high_and_add_up() -> None:
    pieces = ["The quick brown fox", "我喜欢喝绿茶", "4417", "{}();", "🎉", ""]
    assert all(tokens.estimate(p) >= n for p, n in zip(pieces, [4, 6, 2, 3, 2, 0], strict=True))
    assert tokens.estimate("".join(pieces)) <= sum(map(tokens.estimate, pieces))


def test_printable_spells_out_controls_only() -> None:
    assert printable("\x1b[0m\r\u202e\x9b") == r"\x1b[0m\r\u202e\x9b"
    assert printable("Đà\t서울\r\n👩\u200d🔬") == "Đà\t서울\n👩\u200d🔬"


def test_a_memory_with_a_zero_vector_is_found_by_keyword(scope: amvl.Scope) -> None:
    scope.add("green tea")
    blank = scope.add("locker code", vector=[0.0] * 64)
    assert scope.recall("locker code")[0].memory.id == blank.id
