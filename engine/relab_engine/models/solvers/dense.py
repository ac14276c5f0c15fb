"""Linear algebra for use inside kernels: on scattered rows, and on a factor that grows in place.

BLAS would need a copy of either. Indices are unsigned in the inner loops, since a check for
negative ones prevents vectorising.
"""

import numpy as np
from numpy import uint64

from relab_engine.arrays import Floats, Floats32, Ints
from relab_engine.fitting.compiled import kernel


@kernel
def dots(
    features: Floats32, rows: Ints, count: int, vector: Floats | Floats32, out: Floats | Floats32
) -> None:
    """Products of the first rows with a vector, in its precision, four rows at a time."""
    zero = vector.dtype.type(0)
    for m in range(0, count, 4):
        m1, m2, m3 = min(m + 1, count - 1), min(m + 2, count - 1), min(m + 3, count - 1)
        a, b, c, d = rows[m], rows[m1], rows[m2], rows[m3]
        sum_a = sum_b = sum_c = sum_d = zero
        for i in range(len(vector)):
            sum_a += features[a, i] * vector[i]
            sum_b += features[b, i] * vector[i]
            sum_c += features[c, i] * vector[i]
            sum_d += features[d, i] * vector[i]
        out[m], out[m1], out[m2], out[m3] = sum_a, sum_b, sum_c, sum_d


@kernel
def dots_of_two(features: Floats32, rows: Ints, vectors: Floats, out: Floats, start: int) -> None:
    """As `dots` for the first two vectors, which halves the loads. Fills `out` from `start`."""
    last = len(rows) - 1
    for m in range(0, len(rows), 4):
        m1, m2, m3 = min(m + 1, last), min(m + 2, last), min(m + 3, last)
        a, b, c, d = rows[m], rows[m1], rows[m2], rows[m3]
        a0 = b0 = c0 = d0 = a1 = b1 = c1 = d1 = 0.0
        for i in range(vectors.shape[1]):
            xa, xb, xc, xd = features[a, i], features[b, i], features[c, i], features[d, i]
            u, v = vectors[0, i], vectors[1, i]
            a0, b0, c0, d0 = a0 + xa * u, b0 + xb * u, c0 + xc * u, d0 + xd * u
            a1, b1, c1, d1 = a1 + xa * v, b1 + xb * v, c1 + xc * v, d1 + xd * v
        for place, first, second in ((m, a0, a1), (m1, b0, b1), (m2, c0, c1), (m3, d0, d1)):
            out[0, start + place], out[1, start + place] = first, second


@kernel
def dot(first: Floats | Floats32, second: Floats | Floats32) -> float:
    """In double precision, over the length of the first."""
    total = 0.0
    for j in range(len(first)):
        total += np.float64(first[j]) * second[j]
    return total


@kernel
def combine_rows(
    features: Floats32, rows: Ints, values: Floats, count: int, scores: Floats
) -> None:
    """scores = values @ the first rows, four rows at a time."""
    n = len(scores)
    scores[:] = 0
    for m in range(0, count - 3, 4):
        a, b = features[rows[m]], features[rows[m + 1]]
        c, d = features[rows[m + 2]], features[rows[m + 3]]
        va, vb, vc, vd = values[m], values[m + 1], values[m + 2], values[m + 3]
        for i in range(n):
            scores[i] += va * a[i] + vb * b[i] + vc * c[i] + vd * d[i]
    for m in range(count // 4 * 4, count):
        a, va = features[rows[m]], values[m]
        for i in range(n):
            scores[i] += va * a[i]


@kernel
def solve_lower(u: Floats, count: int, sides: Floats) -> None:
    """Each x of `sides` becomes the solution of u.T @ x = x, four rows of u at a time."""
    whole = count // 4 * 4
    for first in range(0, whole, 4):
        a, b, c, d = uint64(first), uint64(first + 1), uint64(first + 2), uint64(first + 3)
        for s in range(len(sides)):
            xa = sides[s, a] * (1 / u[a, a])
            xb = (sides[s, b] - xa * u[a, b]) * (1 / u[b, b])
            xc = (sides[s, c] - xa * u[a, c] - xb * u[b, c]) * (1 / u[c, c])
            xd = (sides[s, d] - xa * u[a, d] - xb * u[b, d] - xc * u[c, d]) * (1 / u[d, d])
            for j in range(uint64(first + 4), uint64(count)):
                sides[s, j] -= xa * u[a, j] + xb * u[b, j] + xc * u[c, j] + xd * u[d, j]
            sides[s, a], sides[s, b], sides[s, c], sides[s, d] = xa, xb, xc, xd
    for s in range(len(sides)):
        for m in range(whole, count):
            for above in range(whole, m):
                sides[s, m] -= sides[s, above] * u[above, m]
            sides[s, m] /= u[m, m]


@kernel
def solve_upper(u: Floats, count: int, x: Floats) -> None:
    """x becomes the solution of u @ x = x."""
    whole = count // 4 * 4
    for m in range(count - 1, whole - 1, -1):
        for below in range(m + 1, count):
            x[m] -= x[below] * u[m, below]
        x[m] /= u[m, m]
    for first in range(whole - 4, -1, -4):
        a, b, c, d = uint64(first), uint64(first + 1), uint64(first + 2), uint64(first + 3)
        xa, xb, xc, xd = x[a], x[b], x[c], x[d]
        for j in range(uint64(first + 4), uint64(count)):
            xa -= u[a, j] * x[j]
            xb -= u[b, j] * x[j]
            xc -= u[c, j] * x[j]
            xd -= u[d, j] * x[j]
        xd *= 1 / u[d, d]
        xc = (xc - xd * u[c, d]) * (1 / u[c, c])
        xb = (xb - xd * u[b, d] - xc * u[b, c]) * (1 / u[b, b])
        xa = (xa - xd * u[a, d] - xc * u[a, c] - xb * u[a, b]) * (1 / u[a, a])
        x[a], x[b], x[c], x[d] = xa, xb, xc, xd


@kernel
def repack(factor: Floats, count: int, packed: Floats, unpacking: bool) -> None:
    """Copies the upper triangle to `packed`, row by row, or back."""
    start = 0
    for m in range(count):
        row, run = factor[m, m:count], packed[start:]
        source, destination = (run, row) if unpacking else (row, run)
        for j in range(len(row)):
            destination[j] = source[j]
        start += len(row)
