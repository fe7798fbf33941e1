"""Whether a hit bears on the query at all. A score only says which hit is better."""

import numpy as np

from amvl._util.arrays import Floats, Mask

# For an embedder that brings no floors: shares of the way from the background cosine up to 1.
_UNKNOWN_FLOORS = (0.2, 0.4)

_LOOSE_COVERAGE, _STRICT_COVERAGE = 0.5, 0.6
_ENOUGH_IDF = 2.0  # Two or three rare terms are enough, however long the query.


def floor(
    known: tuple[float, float] | None, query: Floats | None, mean: Floats, *, strict: bool
) -> float:
    """The least cosine that counts: a generous one for a prompt, a strict one for a reward."""
    if known is not None:
        return known[strict]
    background = 0.0 if query is None else max(0.0, float(query.dot(mean)))
    return background + (1 - background) * _UNKNOWN_FLOORS[strict]


def relevant(cosines: Floats, floor: float, held: Floats, total: float, *, strict: bool) -> Mask:
    """By meaning, or by holding enough of the query's idf."""
    needed = total * _STRICT_COVERAGE if strict else min(total * _LOOSE_COVERAGE, _ENOUGH_IDF)
    return (cosines >= floor) | (held >= np.float32(max(needed, 1e-9) * 0.9999))
