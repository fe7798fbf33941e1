"""The vector leg of a request: down the tree to the nearest cells, until the budget is spent."""

from typing import NamedTuple

import numpy as np

from amvl.arrays import NO_IDS, Array, Floats, Ids, highest
from amvl.index import nodes, sketches
from amvl.index.reader import Reader
from amvl.index.shelves import Shelf
from amvl.lifecycle.policy import Policy

_TYPICAL_FILL = 0.7
_CENTROID_SHARE = 0.15  # Of the budget, at each level.


class Probed(NamedTuple):
    ids: Ids
    distances: Array
    """From the query, in bits."""
    whole: bool
    """The shelf holds nothing else."""


NOTHING = Probed(NO_IDS, np.empty(0, np.int16), True)


def probe(
    reader: Reader, policy: Policy, shelf: Shelf, rotated: Floats, budget: int, *, fits: bool
) -> Probed:
    """Compare at most `budget` centroids and sketches. If the shelf `fits`, every cell is read."""
    level = reader.nodes([nodes.root_of(shelf)])
    if not level:
        return NOTHING
    query = rotated - reader.centre(shelf)
    whole, left = True, budget
    while depth := level[0].level:
        children = np.concatenate([branch.members for branch in level])
        if depth > 1:
            wanted = max(1, round(budget * _CENTROID_SHARE / (policy.fanout * _TYPICAL_FILL)))
        else:
            wanted = max(1, round((left - len(children)) / (policy.cell_size * _TYPICAL_FILL)))
        if len(children) > wanted and not fits:
            whole = False
            if len(children) <= left // 2:
                left -= len(children)
                nearness = np.concatenate([branch.rows @ query[0] for branch in level])
                best = highest(nearness, wanted)
                children = children[best[(-nearness[best]).argsort()]]
            children = children[:wanted]
        level = reader.nodes(children.tolist())

    ids = np.concatenate([cell.members for cell in level])
    columns = np.concatenate([cell.rows.T for cell in level], axis=1)
    if len(ids) > left:  # The farthest cell is cut short.
        ids, columns, whole = ids[:left], columns[:, :left], False
    reader.work.vectors += budget - left + len(ids)
    return Probed(ids, sketches.distances(columns, sketches.sketch(query)), whole)
