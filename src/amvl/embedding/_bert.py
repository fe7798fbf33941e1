"""A BERT encoder in numpy (Devlin et al., 2019), for weights that are published without ONNX.

The weights are mapped, not loaded. So only the rows of the vocabulary that texts use are ever
read, and processes share one copy of the layers.
"""

import json
import math
from collections.abc import Sequence
from itertools import accumulate, chain, pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float32]

_EPSILON = 1e-12


class Bert:
    def __init__(self, weights: Path, *, layers: int, heads: int) -> None:
        self._tensors = _map_safetensors(weights)
        self._layers, self._heads = layers, heads

    def mean_states(self, texts: Sequence[Sequence[int]]) -> Matrix:
        """For each list of token ids, the mean of the last layer's states.

        The texts lie end to end, with no padding. Only attention has to take them one by one.
        """
        spans = list(pairwise(accumulate(map(len, texts), initial=0)))
        positions = [position for ids in texts for position in range(len(ids))]
        states = self._tensors["embeddings.word_embeddings.weight"][list(chain(*texts))]
        states += self._tensors["embeddings.position_embeddings.weight"][positions]
        states += self._tensors["embeddings.token_type_embeddings.weight"][0]
        states = self._normalise("embeddings", states)
        for number in range(self._layers):
            states = self._layer(f"encoder.layer.{number}", states, spans)
        return np.array([states[start:end].mean(axis=0) for start, end in spans])

    def _layer(self, name: str, states: Matrix, spans: list[tuple[int, int]]) -> Matrix:
        queries, keys, values = (
            self._linear(f"{name}.attention.self.{part}", states)
            .reshape(len(states), self._heads, -1)
            .swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        attended = [_attend(queries[:, a:b], keys[:, a:b], values[:, a:b]) for a, b in spans]
        mixed = np.concatenate(attended, axis=1).swapaxes(0, 1).reshape(states.shape)
        states = self._add_and_normalise(f"{name}.attention.output", mixed, states)
        wide = _gelu(self._linear(f"{name}.intermediate.dense", states))
        return self._add_and_normalise(f"{name}.output", wide, states)

    def _add_and_normalise(self, name: str, inputs: Matrix, residual: Matrix) -> Matrix:
        return self._normalise(name, self._linear(f"{name}.dense", inputs) + residual)

    def _linear(self, name: str, inputs: Matrix) -> Matrix:
        # With the weights on the left, BLAS is quicker for the few rows of a query.
        outputs: Matrix = (self._tensors[f"{name}.weight"] @ inputs.T).T
        outputs += self._tensors[f"{name}.bias"]
        return outputs

    def _normalise(self, name: str, states: Matrix) -> Matrix:
        states -= states.mean(axis=1, keepdims=True)
        states /= np.sqrt(np.square(states).mean(axis=1, keepdims=True) + _EPSILON)
        states *= self._tensors[f"{name}.LayerNorm.weight"]
        states += self._tensors[f"{name}.LayerNorm.bias"]
        return states


def _attend(queries: Matrix, keys: Matrix, values: Matrix) -> Matrix:
    scores = queries @ keys.swapaxes(1, 2) / math.sqrt(keys.shape[2])
    shares = np.exp(scores - scores.max(axis=2, keepdims=True))
    return np.asarray(shares @ values / shares.sum(axis=2, keepdims=True))


def _gelu(x: Matrix) -> Matrix:
    """The tanh form (Hendrycks and Gimpel, 2016), since numpy has no erf. Within 0.0005 of it."""
    inner = x * x
    inner *= 0.044715 * math.sqrt(2 / math.pi)
    inner += math.sqrt(2 / math.pi)
    inner *= x
    np.tanh(inner, out=inner)
    inner += 1
    inner *= x
    inner *= 0.5
    return inner


def _map_safetensors(path: Path) -> dict[str, Matrix]:
    """The file's float32 tensors. The `safetensors` package would copy each into memory."""
    data = np.asarray(np.memmap(path, np.uint8, "r"))
    start = 8 + int.from_bytes(data[:8].tobytes(), "little")
    return {
        name: data[start:][slice(*tensor["data_offsets"])].view("<f4").reshape(tensor["shape"])
        for name, tensor in json.loads(data[8:start].tobytes()).items()
        if tensor.get("dtype") == "F32"
    }
