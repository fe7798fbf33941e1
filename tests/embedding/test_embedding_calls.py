"""`embed` and `unit_rows`: what every embedder's answer goes through."""

import traceback
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from amvl.embedding import embed, unit_rows
from amvl.errors import EmbeddingError, InvalidInput

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def answering(answer, **more):
    return SimpleNamespace(name="mine", dim=2, embed=lambda texts: answer, **more)


def raising(error):
    def fail(texts):
        raise error

    return SimpleNamespace(name="mine", dim=2, embed=fail)


@given(
    arrays(
        st.sampled_from(["f2", "f4", "f8", "i1", "i8", "u8"]),
        array_shapes(min_dims=2, max_dims=2),
        elements={"allow_nan": False, "allow_infinity": False},
    )
)
def test_rows_are_unit_or_zero_and_the_input_is_untouched(matrix):
    before = matrix.copy()
    rows = unit_rows(matrix)
    assert rows.dtype == np.float32
    np.testing.assert_allclose(np.linalg.norm(rows, axis=1), matrix.any(axis=1), atol=1e-5)
    np.testing.assert_array_equal(matrix, before)


@pytest.mark.parametrize(
    ("scale", "dtype"), [(1, "f4"), (1e37, "f4"), (1e-37, "f4"), (4e307, "f8"), (5e-324, "f8")]
)
def test_direction_survives_any_scale(scale, dtype):
    rows = unit_rows(np.array([[3 * scale, -4 * scale]], dtype))
    np.testing.assert_allclose(rows, [[0.6, -0.8]], atol=1e-6)


@pytest.mark.parametrize(
    "bad",
    [None, [1, 2], [[1, 2], [3]], [["1", "2"]], [[1j, 2]], [[np.inf, 1]], [[[1, 2]]]],
)
def test_anything_but_finite_rows_is_refused(bad):
    with pytest.raises(InvalidInput):
        unit_rows(bad)


def test_embed_normalises_and_keeps_zero():
    rows = embed(answering([[3, 4], [0, 0]]), ["a", ""])
    np.testing.assert_allclose(rows, [[0.6, 0.8], [0, 0]])


def test_no_texts_means_no_call():
    assert embed(raising(RuntimeError()), []).shape == (0, 2)


def test_queries_use_their_own_method_if_there_is_one():
    both = answering([[1, 0]], embed_queries=lambda texts: [[0, 1]])
    assert embed(both, ["a"]).tolist() == [[1, 0]]
    assert embed(both, ["a"], query=True).tolist() == [[0, 1]]
    assert embed(answering([[1, 0]]), ["a"], query=True).tolist() == [[1, 0]]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ([[1, 2, 3]], r"shape \(1, 3\), not \(1, 2\)"),
        ([[1, 2], [3, 4]], r"shape \(2, 2\), not \(1, 2\)"),
        (np.array([[np.nan, 1]], np.float32), "NaN"),
        (None, "real numbers"),
    ],
)
def test_a_wrong_answer_names_the_embedder_and_the_fault(answer, cause):
    with pytest.raises(EmbeddingError, match=f"'mine'.*{cause}"):
        embed(answering(answer), ["a"])


def test_a_failure_keeps_its_cause():
    cause = TimeoutError("too slow")
    with pytest.raises(EmbeddingError, match=r"'mine'.*TimeoutError: too slow") as caught:
        embed(raising(cause), ["a"])
    assert caught.value.__cause__ is cause


def test_an_interrupt_is_not_translated():
    with pytest.raises(KeyboardInterrupt):
        embed(raising(KeyboardInterrupt()), ["a"])


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize(
    "shape", ["bad key sk-{}", "Bearer {}", "http://me:{}@localhost/", "/v1?api_key={}&n=1"]
)
def test_keys_reach_neither_message_nor_traceback(shape, nested):
    secret = "madeup123456"
    error = RuntimeError(shape.format(secret))
    if nested:
        error, inner = RuntimeError("request failed"), error
        error.__cause__ = inner
    with pytest.raises(EmbeddingError) as caught:
        embed(raising(error), ["a"])
    assert secret not in "".join(traceback.format_exception(caught.value))
