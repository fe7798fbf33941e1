"""The numpy encoder, on a tiny made-up model. AMVL_TEST_MULTILINGUAL=1 also tests the real one."""

import math
import os

import numpy as np
import pytest
from safetensors.numpy import save_file

from amvl.embedding import embed, is_builtin, resolve
from amvl.embedding._bert import Bert

WIDTH, HEADS, LAYERS = 8, 2, 2
TEXTS = [[3, 1, 4, 1, 5], [9], [2, 6, 5]]


@pytest.fixture
def weights():
    shapes = {"embeddings.LayerNorm": (WIDTH,)}
    for n in range(LAYERS):
        layer = {
            **{f"attention.self.{part}": (WIDTH, WIDTH) for part in ("query", "key", "value")},
            "attention.output.dense": (WIDTH, WIDTH),
            "attention.output.LayerNorm": (WIDTH,),
            "intermediate.dense": (20, WIDTH),
            "output.dense": (WIDTH, 20),
            "output.LayerNorm": (WIDTH,),
        }
        shapes |= {f"encoder.layer.{n}.{name}": shape for name, shape in layer.items()}
    shapes |= {
        f"embeddings.{k}_embeddings": (10, WIDTH) for k in ("word", "position", "token_type")
    }
    rng = np.random.default_rng(0)
    return {
        f"{name}.{part}": rng.normal(0, 0.7, size).astype(np.float32)
        for name, shape in shapes.items()
        for part, size in (("weight", shape), ("bias", shape[0]))
    }


def by_the_paper(w, ids):
    """One token and one head at a time, with the exact GELU."""

    def linear(name, x):
        return w[f"{name}.weight"] @ x + w[f"{name}.bias"]

    def norm(name, x):
        return (x - x.mean()) / x.std() * w[f"{name}.LayerNorm.weight"] + w[
            f"{name}.LayerNorm.bias"
        ]

    def step(name, x, everything):
        query = linear(f"{name}.attention.self.query", x)
        keys = np.array([linear(f"{name}.attention.self.key", y) for y in everything])
        values = np.array([linear(f"{name}.attention.self.value", y) for y in everything])
        mixed = []
        for head in np.split(np.arange(WIDTH), HEADS):
            shares = np.exp(keys[:, head] @ query[head] / math.sqrt(len(head)))
            mixed.extend(shares / shares.sum() @ values[:, head])
        x = norm(f"{name}.attention.output", x + linear(f"{name}.attention.output.dense", mixed))
        wide = linear(f"{name}.intermediate.dense", x)
        wide = [z * (1 + math.erf(z / math.sqrt(2))) / 2 for z in wide]
        return norm(f"{name}.output", x + linear(f"{name}.output.dense", wide))

    word, position, kind = (
        w[f"embeddings.{k}_embeddings.weight"] for k in ("word", "position", "token_type")
    )
    states = [norm("embeddings", word[i] + position[n] + kind[0]) for n, i in enumerate(ids)]
    for n in range(LAYERS):
        states = [step(f"encoder.layer.{n}", x, states) for x in states]
    return np.mean(states, axis=0)


def test_a_batch_gets_what_each_text_would_by_the_paper(weights, tmp_path):
    others = {"embeddings.position_ids": np.arange(10)}
    save_file(weights | others, tmp_path / "model", metadata={"format": "pt"})
    rows = Bert(tmp_path / "model", layers=LAYERS, heads=HEADS).mean_states(TEXTS)
    assert rows.dtype == np.float32
    np.testing.assert_allclose(rows, [by_the_paper(weights, ids) for ids in TEXTS], atol=2e-3)


def test_it_is_built_in():
    assert is_builtin("multilingual")
    assert (resolve("multilingual").name, resolve("multilingual").dim) == ("multilingual", 384)


@pytest.mark.skipif(not os.environ.get("AMVL_TEST_MULTILINGUAL"), reason="downloads 480 MB")
def test_the_real_model_puts_translations_together():
    english = ["My dog is afraid of thunder", "The train leaves at noon", "I like green tea"]
    others = ["Моя собака боится грома", "Der Zug fährt mittags ab", "我喜欢绿茶"]
    rows = embed(resolve("multilingual"), [*english, *others, "", "word " * 5000])
    cosines = rows[:3] @ rows[3:6].T
    assert cosines.diagonal().min() > 0.8
    assert cosines[~np.eye(3, dtype=bool)].max() < 0.3
