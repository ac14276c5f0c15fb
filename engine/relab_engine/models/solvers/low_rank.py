"""A Gram matrix as a few leading components and a diagonal, which is quick to solve with."""

from collections.abc import Callable
from math import isqrt

import numpy as np

from relab_engine.arrays import Floats

_ROUNDING = 1e-7  # of the largest eigenvalue


def n_leading(n_subjects: int) -> int:
    """With so many, setting up a `LowRankSystem` costs about as much as a product with K."""
    return isqrt(n_subjects)


def leading_components(times: Callable[[Floats], Floats], start: Floats) -> Floats:
    """C (n_subjects, count) for which C Cᵀ is the top of K, the weakest first.

    `times` gives K @ columns. Two rounds of subspace iteration, then Nyström's approximation.
    """
    products = start
    for _ in range(2):
        basis = np.linalg.qr(products)[0]
        products = times(basis)
    values, vectors = np.linalg.eigh(basis.T @ products)
    kept = values > _ROUNDING * values[-1]
    return np.asarray(products @ (vectors[:, kept] / np.sqrt(values[kept])))


class LowRankSystem:
    """For each set, (C Cᵀ + diag(1 / weights)) x + intercept = side, by Woodbury's identity.

    A weight of 0 holds that subject out, and its x is 0.
    """

    def __init__(self, components: Floats, weights: Floats) -> None:
        # The intercept is one more component, which has no penalty.
        self._columns, self._weights = np.c_[np.ones(len(components)), components], weights
        penalties = np.diag(np.r_[0.0, np.ones(components.shape[1])])
        products = [(self._columns.T * own) @ self._columns for own in weights]
        self._inverses = np.linalg.inv(products + penalties)

    def solve(self, sides: Floats, totals: Floats | float = 0) -> tuple[Floats, Floats]:
        """x (n_sets, n_subjects), whose rows add up to `totals`, and the intercepts (n_sets, 1)."""
        along = (sides * self._weights) @ self._columns
        along[:, 0] -= totals
        effects = np.matvec(self._inverses, along)
        return self._weights * (sides - effects @ self._columns.T), effects[:, :1]
