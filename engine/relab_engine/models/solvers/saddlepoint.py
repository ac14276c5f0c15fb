"""Far tails of a weighted sum of resampled values, by the saddlepoint approximation.

Let S = sum_i w_i v_i + e, where each v_i is drawn from the values of unit i's stratum, and e is
normal. Its cumulant generating function is K(t) = sum_i K_i(t w_i) + var(e) t^2 / 2. With t solving
K'(t) = s, a = sqrt(2 (t s - K(t))) and b = t sqrt(K''(t)),

    P(S >= s) = 1 - Phi(a + log(b / a) / a)    (Barndorff-Nielsen 1986)

Unlike the normal approximation, this holds when a few units carry the sum.
"""

import numpy as np
from scipy.special import ndtr

from relab_engine.arrays import Floats, Ints
from relab_engine.fitting.compiled import kernel

_STEPS = 96  # of the table of each K_i, on each side of zero
_MAX_STEPS = 40
_NEAR_THE_MEAN = 0.5  # SDs, within which the formula is unstable and the tail is of no interest


class Resampling:
    """Draws with replacement within strata, whose means count as normal noise.

    values: (n_units,), or a row of them for each sum
    strata: (n_units,)
    """

    def __init__(self, values: Floats, strata: Ints) -> None:
        values, self._strata = np.atleast_2d(values), strata
        sizes, order = np.bincount(strata), np.argsort(strata, kind="stable")
        self._ends = np.r_[0, np.cumsum(sizes)]
        scales = np.sqrt(np.mean(values**2, axis=1))
        self._scales = np.where(scales > 0, scales, 1)
        values = values[:, order] / self._scales[:, None]
        means = np.repeat(np.add.reduceat(values, self._ends[:-1], axis=1) / sizes, sizes, axis=1)
        self._drawn, self._between_strata = np.ascontiguousarray(values - means), means.var(axis=1)

    def tail(self, weights: Floats, observed: Floats) -> Floats:
        """P(S >= observed). weights: (n_sums, n_units); `observed` and the result: (n_sums,)"""
        variance = self._between_strata * np.vecdot(weights, weights)
        sums = np.array(weights, order="C"), observed / self._scales, variance
        a, b = _saddlepoints(*sums, self._strata, self._drawn, self._ends)
        far = a > _NEAR_THE_MEAN
        a, b, p = a[far], np.maximum(b[far], 1e-300), np.full(len(a), 0.5)
        # At the end of the sum's range the formula overshoots, and Chernoff's bound takes over.
        p[far] = np.minimum(ndtr(-a - np.log(b / a) / a), np.exp(-a * a / 2))
        return p


@kernel
def _saddlepoints(
    weights: Floats,
    observed: Floats,
    normal_variance: Floats,
    strata: Ints,
    drawn: Floats,
    ends: Ints,
) -> tuple[Floats, Floats]:
    """a and b for each sum, by Newton's method within a bracket. `drawn` is sorted by stratum."""
    a, b = np.zeros(len(weights)), np.zeros(len(weights))
    tables = np.empty((len(ends) - 1, 2 * _STEPS + 1, 4))  # u, K, K' and K'', once they are needed
    for row in range(len(weights)):
        if row < len(drawn):
            tables[:, :, 0], values = np.nan, drawn[row]
        t, low, high = 0.0, 0.0, np.inf
        for _ in range(_MAX_STEPS):
            curvature = normal_variance[row]
            value, slope = curvature * t * t / 2, curvature * t
            for unit in range(len(strata)):
                w = weights[row, unit]
                u = t * w
                place = min(max(round(u / (1 + abs(u)) * (_STEPS + 1)), -_STEPS), _STEPS)
                stratum, entry = strata[unit], place + _STEPS
                if np.isnan(tables[stratum, entry, 0]):
                    own = values[ends[stratum] : ends[stratum + 1]]
                    _tabulate(own, place, tables[stratum, entry])
                at, k, first, second = tables[stratum, entry]
                if abs(place) == _STEPS:
                    second = 0.0  # beyond the table, K_i is a line
                value += k + (u - at) * (first + (u - at) * second / 2)
                slope += w * (first + (u - at) * second)
                curvature += w * w * second
            gap = observed[row] - slope
            a[row] = np.sqrt(2 * max(t * observed[row] - value, 0))
            b[row] = t * np.sqrt(curvature)
            if gap * gap <= 1e-6 * curvature or (gap < 0 and t == 0) or curvature == 0:
                break
            if gap > 0:
                low = t
            else:
                high = t
            t += gap / curvature
            if not low < t < high:
                t = (low + high) / 2
    return a, b


@kernel
def _tabulate(values: Floats, place: int, entry: Floats) -> None:
    # Even steps in u / (1 + |u|) reach far, and are fine where K_i bends.
    u = place / (_STEPS + 1 - abs(place))
    largest, total, first, second = u * (values.max() if u > 0 else values.min()), 0.0, 0.0, 0.0
    for value in values:
        tilted = np.exp(u * value - largest)
        total += tilted
        first += tilted * value
        second += tilted * value * value
    entry[0], entry[1] = u, largest + np.log(total / len(values))
    entry[2], entry[3] = first / total, max(second / total - (first / total) ** 2, 0)
