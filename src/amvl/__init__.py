"""Long-term memory for LLM agents: bounded search that still finds old facts."""

from amvl.embedding import Embedder
from amvl.engine.scope import Scope
from amvl.engine.store import Store, open
from amvl.errors import (
    EmbedderMismatch,
    EmbeddingError,
    EmbeddingWarning,
    Error,
    InvalidInput,
    MissingExtra,
    NotFound,
    PinsOmittedWarning,
    StorageError,
)
from amvl.lifecycle.policy import Policy
from amvl.records import Budget, Context, Hit, Memory, Page, Recall, ScoreParts, Stats, Work

__all__ = [
    "Budget",
    "Context",
    "Embedder",
    "EmbedderMismatch",
    "EmbeddingError",
    "EmbeddingWarning",
    "Error",
    "Hit",
    "InvalidInput",
    "Memory",
    "MissingExtra",
    "NotFound",
    "Page",
    "PinsOmittedWarning",
    "Policy",
    "Recall",
    "Scope",
    "ScoreParts",
    "Stats",
    "StorageError",
    "Store",
    "Work",
    "open",
]
