"""The edges that pass Benjamini-Hochberg. Weights are their signs."""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import stdtr, stdtrit

from relab_engine.arrays import Floats
from relab_engine.models.problem import Fit, Problem
from relab_engine.models.univariate import RESOLUTION, freedom, t_statistics, unit_residuals
from relab_engine.stats.kinship import Kinship
from relab_engine.stats.significance import ALPHA, benjamini_hochberg


def fit(problem: Problem) -> Fit:
    assert problem.inference is not None
    kinship = problem.inference.kinship
    if kinship.has_relatives:
        tests = [clustered_t(problem, target, kinship) for target in problem.targets]
    else:
        tests = [(t.astype(np.float64), freedom(problem)) for t in problem.shared(t_statistics)]
    signs = np.zeros((len(tests), problem.design.n_edges), np.float32)
    for row, (t, degrees) in zip(signs, tests, strict=True):
        p, candidates = np.ones(len(t)), np.abs(t) >= -stdtrit(degrees, ALPHA / 2)
        p[candidates] = 2 * stdtr(degrees, -np.abs(t[candidates]))
        row[:] = np.sign(t) * (benjamini_hochberg(p) <= ALPHA)
    return Fit(signs)


def clustered_t(problem: Problem, target: Floats, kinship: Kinship) -> tuple[Floats, float]:
    """t from CR2 errors clustered by family, and its Bell-McCaffrey degrees of freedom."""
    design, n = problem.design, len(target)
    contrast = unit_residuals(problem.confounds, target)
    if not contrast.any():
        return np.zeros(design.n_edges), 1.0
    basis = np.c_[np.full(n, n**-0.5), problem.confounds.basis, contrast]
    order = np.argsort(kinship.family, kind="stable")
    starts = np.cumsum(kinship.sizes) - kinship.sizes
    adjusted = np.empty(n)
    for size in np.unique(kinship.sizes):
        rows = order[starts[kinship.sizes == size, None] + np.arange(size)]
        values, vectors = np.linalg.eigh(np.eye(size) - basis[rows] @ basis[rows].swapaxes(1, 2))
        scale = np.where(values > 1e-10, values, np.inf) ** -0.5
        adjusted[rows] = np.einsum("fij,fj,fkj,fk->fi", vectors, scale, vectors, contrast[rows])

    by_family = csr_array((adjusted, (kinship.family, np.arange(n))))
    own, fitted = np.bincount(kinship.family, adjusted**2), by_family @ basis
    # The family terms' covariance under independent errors is diag(own) - fitted @ fitted.T.
    shared = np.vecdot(fitted, fitted)
    squares = own @ own - 2 * own @ shared + np.sum((fitted.T @ fitted) ** 2)
    degrees = float((own.sum() - shared.sum()) ** 2 / squares)

    t = np.empty(design.n_edges)
    by_family, basis, fitted = (array.astype(np.float32) for array in (by_family, basis, fitted))
    for edges, block in design.blocks():
        coefficients = basis.T @ block
        terms = by_family @ block - fitted @ coefficients
        variances = np.einsum("ij,ij->j", terms, terms) * design.inverse_sd[edges] ** 2
        t[edges] = (
            coefficients[-1] * design.inverse_sd[edges] / np.sqrt(np.maximum(variances, RESOLUTION))
        )
    return t, degrees
