"""The largest eigenvalues of a symmetric matrix and their vectors, in a third of LAPACK's time.

LAPACK makes it tridiagonal. All wanted eigenvalues are then bisected side by side, and each vector
comes from one twisted factorisation (Dhillon & Parlett 2004).
"""

import numpy as np
from scipy.linalg import eigh, lapack

from relab_engine.arrays import Floats
from relab_engine.fitting.compiled import kernel

_DISTINCT = 1e-7  # of the largest eigenvalue. Closer ones would not get orthogonal vectors
_TINY = 1e-30  # in place of a pivot of zero
_BISECTIONS = 53


def leading_eigenpairs(symmetric: Floats, count: int) -> tuple[Floats, Floats]:
    """Values and vectors (count, size), the largest first. The matrix is positive semidefinite."""
    size, scale = len(symmetric), symmetric.trace() or 1.0
    if size > count + 1:
        reflectors, diagonal, beside, factors, _ = lapack.dsytrd(
            symmetric.T * (1 / scale), lower=True, lwork=12 * size, overwrite_a=True
        )
        values = _largest_eigenvalues(diagonal, beside**2, count + 1)
        if -np.diff(values).max() > _DISTINCT * values[0]:
            vectors = _eigenvectors(diagonal, beside, values[:count])
            rotation = reflectors[1:, :-1], factors
            vectors[1:] = lapack.dormqr("L", "N", *rotation, vectors[1:], 64 * (count + 65))[0]
            return scale * values[:count], (vectors / np.linalg.norm(vectors, axis=0)).T
    values, vectors = eigh(symmetric, subset_by_index=(size - count, size - 1))
    return values[::-1], vectors.T[::-1]


@kernel
def _largest_eigenvalues(diagonal: Floats, squares: Floats, count: int) -> Floats:
    """They lie between 0 and 1. As many lie above x as T - x I has positive pivots."""
    values, width = np.full(count, 0.5), 0.25
    pivots, above = np.empty(count), np.empty(count)
    for _ in range(_BISECTIONS):
        pivots[:], above[:] = 1, 0
        for i in range(len(diagonal)):
            entry, square = diagonal[i], squares[i - 1] if i else 0.0
            for k in range(count):
                pivots[k] = _nonzero(entry - values[k] - square / pivots[k])
                above[k] += pivots[k] > 0
        for k in range(count):
            values[k] += width if above[k] > k else -width
        width /= 2
    return values


@kernel
def _eigenvectors(diagonal: Floats, beside: Floats, values: Floats) -> Floats:
    """Pivots of T - value I from the top and from the bottom, joined where they nearly vanish."""
    size, count = len(diagonal), len(values)
    vectors, down, up = np.empty((size, count)), np.empty((size, count)), np.empty((size, count))
    for k in range(count):
        down[0, k], up[-1, k] = (
            _nonzero(diagonal[0] - values[k]),
            _nonzero(diagonal[-1] - values[k]),
        )
    for i in range(1, size):
        j = size - 1 - i
        for k in range(count):
            down[i, k] = _nonzero(diagonal[i] - values[k] - beside[i - 1] ** 2 / down[i - 1, k])
        for k in range(count):
            up[j, k] = _nonzero(diagonal[j] - values[k] - beside[j] ** 2 / up[j + 1, k])
    for k, value in enumerate(values):
        twist = np.argmin(np.abs(down[:, k] + up[:, k] - diagonal + value))
        vectors[twist, k] = 1
        for i in range(twist - 1, -1, -1):
            vectors[i, k] = -beside[i] / down[i, k] * vectors[i + 1, k]
        for i in range(twist + 1, size):
            vectors[i, k] = -beside[i - 1] / up[i, k] * vectors[i - 1, k]
    return vectors


@kernel
def _nonzero(pivot: float) -> float:
    return pivot if abs(pivot) > _TINY else -_TINY
