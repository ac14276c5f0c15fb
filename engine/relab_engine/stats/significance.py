"""p and q values. Higher values are better throughout; an undefined result is NaN."""

import numpy as np
from scipy.special import stdtr

from relab_engine.arrays import Floats

ALPHA = 0.05


def published_t_test_p(observed: Floats, chance: Floats) -> float:
    """One-sided, two-sample, equal variances. Not valid for splits of one cohort."""
    from scipy.stats import ttest_ind

    first, second = observed[~np.isnan(observed)], chance[~np.isnan(chance)]
    if min(len(first), len(second)) < 2 or not (np.ptp(first) or np.ptp(second)):
        return np.nan
    return float(ttest_ind(first, second, alternative="greater").pvalue)


def corrected_t_test_p(differences: Floats, test_to_train: float) -> float:
    """Nadeau & Bengio's two-sided test of a mean difference over resamples of one cohort."""
    differences = differences[~np.isnan(differences)]
    if len(differences) < 2 or not np.ptp(differences):
        return np.nan
    error = np.sqrt((1 / len(differences) + test_to_train) * differences.var(ddof=1))
    return float(2 * stdtr(len(differences) - 1, -abs(differences.mean()) / error))


def benjamini_hochberg(p: Floats) -> Floats:
    """As in scipy.stats, which would add over half a second to opening any run."""
    q = np.full(len(p), np.nan)
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    scaled = p[order] * len(order) / np.arange(1, len(order) + 1)
    q[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    q[np.abs(q - ALPHA) < 1e-14] = ALPHA  # permutations reach it exactly, but for rounding
    return q
