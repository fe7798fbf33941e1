"""Normalisation."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from amvl.errors import InvalidInput


def unit_rows(matrix: ArrayLike) -> NDArray[np.float32]:
    """Return a copy with each row scaled to length one. A zero row stays zero.

    Raises InvalidInput for anything but a matrix of finite real numbers.
    """
    try:
        rows = np.asarray(matrix)
    except (TypeError, ValueError) as error:
        raise InvalidInput("vectors must be rows of numbers, all of one length") from error
    if rows.ndim != 2 or rows.dtype.kind not in "fiu":
        raise InvalidInput(
            f"vectors must be rows of real numbers, not {rows.dtype} of shape {rows.shape}"
        )

    if rows.dtype == np.float32:
        squares = np.einsum("ij,ij->i", rows, rows)
        # The usual case. NaN, infinity, overflow and underflow all fail this one test.
        if all(1e-24 < square < 1e24 for square in squares.tolist()):
            return np.asarray(rows / np.sqrt(squares)[:, None], np.float32)

    wide = rows.astype(np.promote_types(rows.dtype, np.float64))
    if not np.isfinite(wide).all():
        raise InvalidInput("vectors must not hold NaN or infinity")
    # Once a row's largest component is 1, its squares can neither overflow nor all vanish.
    peaks = np.abs(wide).max(axis=1, keepdims=True, initial=0)
    wide /= np.where(peaks > 0, peaks, 1)
    wide /= np.maximum(np.linalg.norm(wide, axis=1, keepdims=True), 1)
    return np.asarray(wide, np.float32)
