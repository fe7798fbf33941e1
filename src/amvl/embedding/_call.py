"""The one place that calls an embedder, checks its answer and translates its failures."""

import os
import re
import traceback
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from amvl.embedding._types import Embedder
from amvl.embedding._vectors import unit_rows
from amvl.errors import EmbeddingError, Error

_MAX_CAUSE_CHARS = 500  # A proxy may answer with a whole web page.
_KEY_VARIABLES = ("OPENAI_API_KEY", "HF_TOKEN")
_KEY_SHAPES = (
    r"\bsk-[\w*-]{8,}"
    r"|(?<=bearer )[^\s'\"]+"
    r"|(?<=://)[^\s/@]+(?=@)"  # A URL's user and password.
    r"|(?<=[?&])[\w-]*(?:key|token)=[^\s&'\"]+"
)


def embed(embedder: Embedder, texts: Sequence[str], *, query: bool = False) -> NDArray[np.float32]:
    """Return one unit-length row for each text, or raise EmbeddingError."""
    try:
        if len(texts) == 0:
            return np.empty((0, embedder.dim), np.float32)
        method = (query and getattr(embedder, "embed_queries", None)) or embedder.embed
        rows = unit_rows(method(texts))
        expected = (len(texts), embedder.dim)
        if rows.shape != expected:
            raise EmbeddingError(f"it returned shape {rows.shape}, not {expected}")
    except Exception as error:  # A user's embedder may raise anything.
        message = f"Embedder {embedder.name!r} failed: {_redact(_cause(error))[:_MAX_CAUSE_CHARS]}"
        # Providers echo keys in their errors, and a chained error is printed in full.
        trace = "".join(traceback.format_exception(error))
        raise EmbeddingError(message) from (error if _redact(trace) == trace else None)
    return rows


def _cause(error: Exception) -> str:
    return str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}"


def _redact(text: str) -> str:
    for variable in _KEY_VARIABLES:
        if key := os.environ.get(variable, "").strip():
            # Whole words only, since a local server's key may be as short as "x".
            text = re.sub(rf"(?<!\w){re.escape(key)}(?!\w)", "[hidden]", text)
    return re.sub(_KEY_SHAPES, "[hidden]", text, flags=re.IGNORECASE)
