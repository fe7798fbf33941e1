"""Whether a hit bears on the query at all. A score only says which hit is better."""

import numpy as np

from amvl.arrays import Floats, Mask

# Cosine floors for an embedder that brings none, as a share of the way from its background to 1.
UNKNOWN_FLOORS = (0.2, 0.4)

_LOOSE_COVERAGE, _STRICT_COVERAGE = 0.5, 0.6
_ENOUGH_IDF = 2.0  # Two or three rare terms are enough, however long the query.


def relevant(cosines: Floats, floor: float, held: Floats, total: float, *, strict: bool) -> Mask:
    """By meaning, or by holding enough of the query's idf."""
    needed = total * _STRICT_COVERAGE if strict else min(total * _LOOSE_COVERAGE, _ENOUGH_IDF)
    return (cosines >= floor) | (held >= np.float32(max(needed, 1e-9)))
