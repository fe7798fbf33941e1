"""Text in, unit vectors out. This package knows nothing of databases.

Importing it loads only numpy: each model's libraries are imported on that model's first use.
"""

from amvl.embedding._call import embed
from amvl.embedding._resolve import is_builtin, resolve
from amvl.embedding._types import Embedder, Floors
from amvl.embedding._vectors import unit_rows

__all__ = ["Embedder", "Floors", "embed", "is_builtin", "resolve", "unit_rows"]
