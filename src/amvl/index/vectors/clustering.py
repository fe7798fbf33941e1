"""The arithmetic behind splitting a node, and trading members between nodes."""

import math

import numpy as np

from amvl._util.arrays import Floats, Ids, Mask

_SMALLEST_SHARE = 0.35
_ROUNDS = 4
_MARGIN = 0.005  # Sketches are noisy: a point moves only for a clear gain.
# BLAS shares larger products among threads, which on a busy machine is many times slower.
_ROWS_AT_ONCE = 60


def unit(vectors: Floats) -> Floats:
    lengths = np.sqrt(np.einsum("...i,...i", vectors, vectors))[..., None]
    scaled: Floats = vectors / np.maximum(lengths, np.float32(1e-20))
    return scaled


def centroid(points: Floats) -> Floats:
    return unit(np.ones(len(points), np.float32) @ points)


def bisect(points: Floats) -> Mask:
    """Two-means, started along the main axis and kept balanced. Identical points split too."""
    count = len(points)
    centred = points - points.mean(axis=0)
    along = centred @ centred[np.einsum("ij,ij->i", centred, centred).argmax()]
    for _ in range(_ROUNDS):
        along = centred @ unit(along @ centred)
    smallest = math.ceil(count * _SMALLEST_SHARE)  # Splitting off one member would unbalance it.
    for _ in range(_ROUNDS):
        size = min(max(int((along > 0).sum()), smallest), count - smallest)
        upper = np.zeros(count, np.bool_)
        upper[along.argsort(kind="stable")[-size:]] = True
        means = unit(np.array([upper, ~upper], np.float32) @ points)
        along = points @ (means[0] - means[1])
    return upper


def regroup(points: Floats, before: Ids, sparse: int) -> tuple[Ids, Floats]:
    """One round of k-means from the groups in `before`. Returns the new groups and centroids.

    A group that would be left with `sparse` points or fewer keeps its own.
    """
    count = int(before.max()) + 1
    one_hot = np.eye(count, dtype=np.float32)
    parts = [slice(at, at + _ROWS_AT_ONCE) for at in range(0, len(points), _ROWS_AT_ONCE)]

    def centroids(groups: Ids) -> Floats:
        sums = np.zeros((count, points.shape[1]), np.float32)
        for part in parts:
            sums += one_hot[groups[part]].T @ points[part]
        return unit(sums)

    columns = centroids(before).T.copy()
    near = np.concatenate([points[part] @ columns for part in parts])
    after = (near + _MARGIN * one_hot[before]).argmax(axis=1)
    while True:
        drained = np.bincount(after, minlength=count) <= sparse
        if not (recalled := drained[before] & (before != after)).any():
            return after, centroids(after)
        after[recalled] = before[recalled]
