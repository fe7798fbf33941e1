"""What the embedders named "provider:MODEL" share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from amvl.embedding._call import embed


class Provider(ABC):
    """An embedder that learns its dimension from its model's first answer."""

    def __init__(self, spec: str) -> None:
        self.name = spec
        self.model = spec.partition(":")[2]
        self._dim: int | None = None

    @property
    def dim(self) -> int:
        """Costs one call to the model if nothing was embedded yet; may raise EmbeddingError."""
        return self._dim or embed(self, ["dimension"]).shape[1]

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        return self._note_dim(self._encode(texts, query=False))

    def embed_queries(self, texts: Sequence[str]) -> NDArray[np.float32]:
        return self._note_dim(self._encode(texts, query=True))

    @abstractmethod
    def _encode(self, texts: Sequence[str], *, query: bool) -> NDArray[np.float32]: ...

    def _note_dim(self, rows: NDArray[np.float32]) -> NDArray[np.float32]:
        if rows.ndim != 2 or rows.size == 0:
            raise ValueError("the model returned no vectors")
        self._dim = self._dim or rows.shape[1]
        return rows
