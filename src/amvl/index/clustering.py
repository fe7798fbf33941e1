"""The arithmetic behind splitting a node."""

import math

import numpy as np

from amvl.arrays import Floats, Mask

_SMALLEST_SHARE = 0.35
_ROUNDS = 4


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
    smallest = math.ceil(count * _SMALLEST_SHARE)  # Splitting off one member would grow a vine.
    for _ in range(_ROUNDS):
        size = min(max(int((along > 0).sum()), smallest), count - smallest)
        upper = np.zeros(count, np.bool_)
        upper[along.argsort(kind="stable")[-size:]] = True
        means = unit(np.array([upper, ~upper], np.float32) @ points)
        along = points @ (means[0] - means[1])
    return upper
