"""The `multilingual` embedder: paraphrase-multilingual-MiniLM-L12-v2, run in numpy."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from amvl.embedding import _hub
from amvl.embedding._bert import Bert
from amvl.embedding._once import once_per_process
from amvl.embedding._tokenizer import Tokenizer

REPO = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
REVISION = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
_MAX_TOKENS = 128  # As it was trained.
_BATCH = 16  # Bounds working memory.


class Multilingual:
    name = "multilingual"
    dim = 384

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        tokenizer, model = _load()
        rows = np.empty((len(texts), self.dim), np.float32)
        for start in range(0, len(texts), _BATCH):
            batch = slice(start, start + _BATCH)
            rows[batch] = model.mean_states(tokenizer.encode(texts[batch]))
        return rows


@once_per_process
def _load() -> tuple[Tokenizer, Bert]:
    path = _hub.fetch(REPO, REVISION, "tokenizer.json")
    tokenizer = Tokenizer(path, max_tokens=_MAX_TOKENS, add_special_tokens=True)
    return tokenizer, Bert(_hub.fetch(REPO, REVISION, "model.safetensors"), layers=12, heads=12)
