"""The edges that pass Benjamini-Hochberg. Weights are their signs.

The t distribution's tails fail when a few subjects carry both an edge and the target, as with
sparse counts and a skewed or rare target. So an edge's p is the larger of its t-test's and of the
chance that resampled residuals give as large a product of edge and target.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import stdtr, stdtrit

from relab_engine.arrays import Bools, Floats, Ints
from relab_engine.fitting import Cost, Costs, Fit, Targets, TrainingSet, Workload
from relab_engine.method_changes import Change
from relab_engine.models.solvers.saddlepoint import Resampling
from relab_engine.models.univariate import (
    RESOLUTION,
    Univariate,
    degrees_of_freedom,
    t_statistics,
    unit_residuals,
)
from relab_engine.stats.significance import ALPHA, benjamini_hochberg

_MOST_STRATA, _SMALLEST_STRATUM = 5, 25
_HEAVY_TAILED = 5  # a kurtosis; the normal distribution's is 3


class FDR(Univariate):
    """Features significant at an FDR of 5%"""

    gives = "detections"
    changes = (
        Change(
            2,
            "fdr now holds its rate on skewed and sparse data",
            "Each feature's p was the larger of its t-test's and a saddlepoint approximation to "
            "that of resampled residuals.",
        ),
    )

    def fit(self, training: TrainingSet, targets: Targets) -> Fit:
        tests = t_tests(training, targets)
        signs = np.zeros((len(tests), training.design.n_features), np.float32)
        for row, (t, degrees) in enumerate(tests):
            p, candidates = np.ones(len(t)), np.abs(t) >= -stdtrit(degrees, ALPHA / 2)
            p[candidates] = 2 * stdtr(degrees, -np.abs(t[candidates]))
            # A larger p can only take discoveries away, so the other edges need no second test.
            if (found := benjamini_hochberg(p) <= ALPHA).any():
                p[found] = np.maximum(p[found], resampled_p(training, targets, row, found))
                signs[row] = np.sign(t) * (benjamini_hochberg(p) <= ALPHA)
        return Fit(signs)

    def costs(self, work: Workload) -> Costs:
        return {self: Cost(work.n_targets * (1e-3 + 4e-6 * work.n_train + 5 * work.read))}

    def words(self) -> str:
        return (
            "a test of each feature at a false discovery rate of 5% (Benjamini & Hochberg "
            "1995), with errors clustered by family where a half held relatives"
        )


def t_tests(training: TrainingSet, targets: Targets) -> list[tuple[Floats, float]]:
    """For each target: the features' t, allowing for relatives, and its degrees of freedom."""
    if training.exchangeable.kinship.has_relatives:
        return [clustered_t(training, target) for target in targets.values]
    df = degrees_of_freedom(training.confounds)
    return [(t.astype(np.float64), df) for t in targets.cached(t_statistics, training)]


def resampled_p(training: TrainingSet, targets: Targets, row: int, chosen: Bools) -> Floats:
    """Two-sided, for the chosen edges and the target in that row."""
    confounds = training.confounds
    target = unit_residuals(confounds, targets.values[row])
    stratifications = [_strata(confounds.predict(targets.measured[row], confounds.basis))]
    if (sites := training.exchangeable.sites) is not None:  # spread may follow them too
        stratifications.append(np.unique(sites, return_inverse=True)[1])
    p = [_within(strata, training, target, chosen) for strata in stratifications]
    return np.asarray(np.max(p, axis=0))


def _within(strata: Ints, training: TrainingSet, target: Floats, chosen: Bools) -> Floats:
    of_target, kurtosis, p = Resampling(target, strata), _kurtosis(target), []
    for columns, block in training.design.blocks():
        edges = training.confounds.residuals(block[:, chosen[columns]].T.astype(np.float64))
        edges *= np.sign(edges @ target)[:, None]
        products = edges @ target
        tails = of_target.tail(edges, products)
        # Resampling stands in for permuting, and errs on the safe side by drawing an extreme value
        # twice. Resampling the edge instead errs less, if its tails are the lighter.
        if kurtosis > _HEAVY_TAILED:
            own = (2 * tails > ALPHA / len(chosen)) & (_kurtosis(edges) < kurtosis)
            of_edges, weights = Resampling(edges[own], strata), np.tile(target, (int(own.sum()), 1))
            tails[own] = np.minimum(tails[own], of_edges.tail(weights, products[own]))
        p.append(2 * tails)
    return np.concatenate(p)


def _kurtosis(centred: Floats) -> Floats:
    squares = centred**2
    return np.asarray(np.mean(squares**2, axis=-1) / np.maximum(squares.mean(axis=-1) ** 2, 1e-300))


def _strata(expected: Floats) -> Ints:
    """Like-sized groups with like expected targets, since spread and skew follow the mean."""
    count = np.clip(len(expected) // _SMALLEST_STRATUM, 1, _MOST_STRATA)
    rounded = np.round((expected - expected.min()) / (np.ptp(expected) or 1), 9)
    # Ties, such as the members of one category, share their mean rank.
    _, place, ties = np.unique(rounded, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(ties) - ties / 2)[place]
    return np.unique(ranks * count // len(expected), return_inverse=True)[1]


def clustered_t(training: TrainingSet, target: Floats) -> tuple[Floats, float]:
    """t from CR2 errors clustered by family, and its Bell-McCaffrey degrees of freedom."""
    design, kinship, n = training.design, training.exchangeable.kinship, len(target)
    contrast = unit_residuals(training.confounds, target)
    if not contrast.any():
        return np.zeros(design.n_features), 1.0
    basis = np.c_[np.full(n, n**-0.5), training.confounds.basis, contrast]
    order = np.argsort(kinship.family, kind="stable")
    starts = np.cumsum(kinship.sizes) - kinship.sizes
    adjusted = np.empty(n)
    for size in np.unique(kinship.sizes):
        rows = order[starts[kinship.sizes == size, None] + np.arange(size)]
        values, vectors = np.linalg.eigh(np.eye(size) - basis[rows] @ basis[rows].swapaxes(1, 2))
        scale = np.where(values > 1e-10, values, np.inf) ** -0.5
        adjusted[rows] = np.einsum("fij,fj,fkj,fk->fi", vectors, scale, vectors, contrast[rows])

    by_family = csr_array((adjusted, (kinship.family, np.arange(n))))
    diagonal, fitted = np.bincount(kinship.family, adjusted**2), by_family @ basis
    # The family terms' covariance under independent errors is diag(diagonal) - fitted @ fitted.T.
    leverages = np.vecdot(fitted, fitted)
    squares = diagonal @ diagonal - 2 * diagonal @ leverages + np.sum((fitted.T @ fitted) ** 2)
    degrees = float((diagonal.sum() - leverages.sum()) ** 2 / squares)

    t = np.empty(design.n_features)
    by_family, basis, fitted = (array.astype(np.float32) for array in (by_family, basis, fitted))
    for edges, block in design.blocks():
        coefficients = basis.T @ block
        terms = by_family @ block - fitted @ coefficients
        variances = np.einsum("ij,ij->j", terms, terms) * design.inverse_sd[edges] ** 2
        t[edges] = (
            coefficients[-1] * design.inverse_sd[edges] / np.sqrt(np.maximum(variances, RESOLUTION))
        )
    return t, degrees
