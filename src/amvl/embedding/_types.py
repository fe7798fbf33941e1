"""What an embedder is."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray


class Embedder(Protocol):
    """Turns texts into vectors. It may be called from several threads at once.

    It may also have `embed_queries(texts)`, used for queries in place of `embed`, and `floors`.
    """

    @property
    def name(self) -> str:
        """Identifies the vector space: a store refuses to mix vectors of different names."""

    @property
    def dim(self) -> int:
        """The number of components in each vector."""

    def embed(self, texts: Sequence[str], /) -> NDArray[Any]:
        """Return one row for each text, in order. The rows need not be normalised."""


class Floors(NamedTuple):
    """The cosines below which a memory counts as unrelated to a query."""

    context: float
    """To enter a prompt. Generous, because a miss costs more than a stray line."""

    reward: float
    """To earn value. Strict, so that chance matches do not keep a memory hot."""
