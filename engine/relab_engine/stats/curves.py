"""Saturating curves of reliability and accuracy against training size, with their uncertainty.

Both start from Ooi et al. (2025): ICC = n / (n + c) and r = a / sqrt(1 + b / n). Real curves
bend more slowly than these, so n takes an exponent. A few small sizes cannot fix all three of
ceiling, midpoint and exponent, so every curve on a grid is weighed by its fit and a weak prior.
"""

from dataclasses import dataclass

import numpy as np

from relab_engine.arrays import Floats

_LEVELS = (0.5, 0.1, 0.9)  # the estimate, and its range
_MISFIT = 0.006  # how far a mean may be off the best curve, beyond its own error
_COHORT_LUCK = 0.35  # over the root of the cohort's size: what another cohort would change


@dataclass(frozen=True)
class Shape:
    root: float  # the curve is ceiling * share ** root, where share = n^k / (n^k + midpoint^k)
    exponent: tuple[float, float]  # the prior's mean and SD for k
    ceilings: Floats
    high_ceilings: float = 0  # the prior's weight is the ceiling to this power


SHAPES = {
    "r": Shape(0.5, (1.0, 0.25), np.linspace(0.03, 0.99, 49)),
    "icc_haufe": Shape(1.0, (0.95, 0.15), np.ones(1)),
    "icc": Shape(1.0, (0.7, 0.25), np.linspace(0.2, 1, 17), 2),
}


class Curves:
    """The plausible curves through mean values at several training sizes."""

    def __init__(
        self, metric: str, sizes: Floats, means: Floats, errors: Floats, n_subjects: int
    ) -> None:
        shape = SHAPES[metric]
        self._root, self._is_r = shape.root, metric == "r"
        self._luck = _COHORT_LUCK / np.sqrt(n_subjects)
        grid = np.meshgrid(shape.ceilings, np.geomspace(3, 3e6, 400), np.linspace(0.3, 1.6, 27))
        self._ceiling, self._midpoint, self._exponent = (np.ravel(axis) for axis in grid)
        misfit = sum(
            ((self._at(n) - mean) / np.hypot(error, _MISFIT)) ** 2
            for n, mean, error in zip(sizes, means, errors, strict=True)
        )
        misfit = misfit / max(1, np.min(misfit) / len(sizes))  # a poor best fit widens the range
        surprise = misfit + ((self._exponent - shape.exponent[0]) / shape.exponent[1]) ** 2
        weights = self._ceiling**shape.high_ceilings * np.exp((surprise.min() - surprise) / 2)
        kept = weights > 1e-4 * weights.max()
        self._weights = weights[kept]
        self._ceiling, self._midpoint, self._exponent = (
            self._ceiling[kept],
            self._midpoint[kept],
            self._exponent[kept],
        )

    def value(self, n: float, gain: float = 1) -> Floats:
        """Estimate, low and high. `gain` multiplies the target's reliability."""
        values = self._at(n * gain) * (np.sqrt(gain) if self._is_r else 1)
        return np.asarray(self._quantiles(values) + self._luck * np.array([0, -1, 1])).clip(0, 1)

    def size_for(self, goal: float) -> Floats:
        """Estimate, low and high; infinite where the goal is above the ceiling."""
        sizes = []
        for place, shift in enumerate((0, -self._luck, self._luck)):
            share = (max(goal + shift, 0.001) / self._ceiling) ** (1 / self._root)
            odds = np.divide(share, 1 - share, out=np.full(len(share), np.inf), where=share < 1)
            sizes.append(self._quantiles(self._midpoint * odds ** (1 / self._exponent))[place])
        return np.array(sizes)

    def _at(self, n: float) -> Floats:
        curve: Floats = self._ceiling / (1 + (self._midpoint / n) ** self._exponent) ** self._root
        return curve

    def _quantiles(self, values: Floats) -> Floats:
        order = np.argsort(values)
        shares = np.cumsum(self._weights[order]) / self._weights.sum()
        return np.asarray(values[order[np.searchsorted(shares, _LEVELS)]])
