"""Each edge's t for the target, in a linear model with the confounds."""

import numpy as np

from relab_engine.arrays import Floats, Floats32
from relab_engine.models.problem import Fit, Problem
from relab_engine.models.solvers.compiled import kernel
from relab_engine.stats.confounds import ConfoundModel

RESOLUTION = 1e-6  # a share of variance that single precision cannot tell from none


def fit(problem: Problem) -> Fit:
    return Fit(problem.shared(t_statistics))


def t_statistics(problem: Problem) -> Floats32:
    design, basis = problem.design, problem.confounds.basis
    directions = np.r_[basis.T, unit_residuals(problem.confounds, problem.targets)]
    products = design.combine(directions / np.sqrt(len(basis)))
    with_confounds, with_targets = products[: basis.shape[1]], products[basis.shape[1] :]
    unexplained = 1 - ((with_confounds * design.inverse_sd) ** 2).sum(axis=0)
    _to_t(with_targets, design.inverse_sd, unexplained, freedom(problem))
    return with_targets


def unit_residuals(confounds: ConfoundModel, targets: Floats) -> Floats:
    residuals = confounds.residuals(targets)
    norms = np.linalg.norm(residuals, axis=-1, keepdims=True)
    unit: Floats = residuals / np.where(norms > 0, norms, 1)
    return unit


def freedom(problem: Problem) -> int:
    n_subjects, n_confounds = problem.confounds.basis.shape
    return max(1, int(n_subjects - n_confounds - 2))


@kernel
def _to_t(products: Floats32, inverse_sd: Floats32, unexplained: Floats32, freedom: int) -> None:
    for row in products:
        for j in range(len(row)):
            r = row[j] * inverse_sd[j]
            left = max(unexplained[j] - r * r, np.float32(RESOLUTION))
            row[j] = r * np.sqrt(np.float32(freedom) / left)
