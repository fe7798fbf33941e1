"""The `fast` embedder: a weighted mean of WordLlama's static token vectors.

Only the `wordllama` package's two data files are used. Importing it would configure logging,
and it calls an interface that `tokenizers` no longer has.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from amvl.embedding._once import once_per_process
from amvl.embedding._tokenizer import Tokenizer
from amvl.embedding._types import Floors

_TOKENIZER = "wordllama/tokenizers/l2_supercat_tokenizer_config.json"
_TABLE = "wordllama/weights/l2_supercat_256.safetensors"
_MAX_TOKENS = 4096  # With the batch size, this bounds working memory.
_BATCH = 1024
_FIRST_CHARACTER = 29871  # The vocabulary lists merged pieces, then single characters from here.
# Changing these two changes every vector, so it needs a new embedder name.
_HALF_WEIGHT_RANK = 500
_LENGTH_DAMPING = 0.3


class Static:
    name = "fast"
    dim = 256
    floors = Floors(context=0.15, reward=0.28)

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        model = _load()
        rows = np.empty((len(texts), self.dim), np.float32)
        for start in range(0, len(texts), _BATCH):
            model.embed(texts[start : start + _BATCH], out=rows[start : start + _BATCH])
        return rows


class _Model:
    def __init__(self) -> None:
        from importlib.metadata import distribution

        from safetensors.numpy import load_file

        package = distribution("wordllama")
        path = Path(str(package.locate_file(_TOKENIZER)))
        self._tokenizer = Tokenizer(path, max_tokens=_MAX_TOKENS, add_special_tokens=False)
        table = load_file(str(package.locate_file(_TABLE)))["embedding.weight"]
        self._table = table.astype(np.float32)  # Arithmetic in float16 is several times slower.
        self._weights = _token_weights(self._table)

    def embed(self, texts: Sequence[str], out: NDArray[np.float32]) -> None:
        for row, tokens in zip(out, self._tokenizer.encode(texts), strict=True):
            ids = np.array(tokens, np.intp)
            # A sum points the same way as the mean, and the caller normalises.
            np.dot(self._weights.take(ids), self._table.take(ids, axis=0), out=row)


_load = once_per_process(_Model)


def _token_weights(table: NDArray[np.float32]) -> NDArray[np.float32]:
    """Weigh down common tokens, and keep one long vector from deciding a text.

    Rarity is smooth inverse frequency, a / (a + p), with Zipf's law (p ~ 1 / rank) in place of
    counts. Each of the vocabulary's two parts is in order of frequency, so an id gives a rank.
    """
    ids = np.arange(len(table))
    ranks = 1 + np.where(ids < _FIRST_CHARACTER, ids, ids - _FIRST_CHARACTER)
    rarity = ranks / (ranks + _HALF_WEIGHT_RANK)
    lengths = np.sqrt(np.vecdot(table, table))
    return np.asarray(rarity / lengths**_LENGTH_DAMPING, np.float32)
