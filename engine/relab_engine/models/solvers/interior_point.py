"""Linear SVR by Mehrotra's interior-point method.

    minimise  ‖w‖² / 2 + C Σᵢ max(|yᵢ - b - xᵢw| - ε, 0)

Its time depends little on the data, where libsvm crawls unless features far outnumber subjects.
Each step is a weighted ridge fit, which is solved among the features or among the subjects.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from relab_engine.arrays import Floats

_SIDES = np.array([[1.0], [-1.0]])  # of the insensitive zone
_GAP = 1e-9  # for each constraint, as a share of C
_TO_THE_BOUND = 0.99
_MAX_STEPS = 100


type _Ridge = Callable[[Floats, Floats], Floats]  # the step, from multipliers and coefficients


class InFeatures:
    """The coefficients are the intercept and then the weights. features: (n_subjects, rank)"""

    def __init__(self, features: Floats) -> None:
        self.design = np.c_[np.ones(len(features)), features]
        self._penalised = np.r_[0.0, np.ones(features.shape[1])]

    def weighted(self, weights: Floats) -> _Ridge:
        rooted = self.design * np.sqrt(weights)[:, None]
        factor = cho_factor(rooted.T @ rooted + np.diag(self._penalised), check_finite=False)
        return lambda multipliers, coefficients: cho_solve(
            factor, multipliers @ self.design - self._penalised * coefficients, check_finite=False
        )

    def in_features(self, coefficients: Floats) -> Floats:
        return coefficients


class InSubjects:
    """The coefficients are the intercept and then a dual a, with w = Xᵀa and Σa = 0."""

    def __init__(self, features: Floats) -> None:
        self._features, gram = features, features @ features.T
        # A constant changes no score, as Σa = 0, and makes a centred Gram matrix invertible.
        self.design = np.c_[np.ones(len(gram)), gram + gram.diagonal().mean()]

    def weighted(self, weights: Floats) -> _Ridge:
        system = self.design[:, 1:].copy()
        system[np.diag_indices_from(system)] += 1 / weights
        factor = cho_factor(system.T, lower=True, overwrite_a=True, check_finite=False)
        of_ones = cho_solve(factor, self.design[:, 0], check_finite=False)

        def step(multipliers: Floats, coefficients: Floats) -> Floats:
            dual = cho_solve(factor, (multipliers - coefficients[1:]) / weights, check_finite=False)
            intercept = (dual.sum() + coefficients[1:].sum()) / of_ones.sum()
            return np.append(intercept, dual - intercept * of_ones)

        return step

    def in_features(self, coefficients: Floats) -> Floats:
        return np.append(coefficients[0], coefficients[1:] @ self._features)


def svr_coefficients(
    space: InFeatures | InSubjects, target: Floats, c: float, epsilon: float
) -> Floats:
    """The intercept, then the weights. Raises LinAlgError if they do not converge.

    Each side of each subject has two pairs of positive variables whose products go to zero: the
    multiplier with the room left inside the zone, and C less the multiplier with the loss.
    """
    design = space.design
    coefficients = np.zeros(design.shape[1])
    excess = _SIDES * target - epsilon
    duals = np.full((2, *excess.shape), c / 2)
    slacks = 1 + np.maximum([-excess, excess], 0)
    for _ in range(_MAX_STEPS):
        products = duals * slacks
        if (gap := products.mean()) < _GAP * c:
            return space.in_features(coefficients)
        newton_weights = 1 / (slacks / duals).sum(axis=0)
        ridge = space.weighted(newton_weights.sum(axis=0))
        infeasibility = slacks[0] - slacks[1] + _SIDES * (target - design @ coefficients) - epsilon
        complementarity = -products  # a first step aims at zero, and shows how far a second can go
        for _ in range(2):
            right_side = (
                infeasibility + complementarity[0] / duals[0] - complementarity[1] / duals[1]
            )
            multipliers = (_SIDES * (duals[0] + newton_weights * right_side)).sum(axis=0)
            step = ridge(multipliers, coefficients)
            dual_steps = _SIDES[:, None] * newton_weights * (right_side - _SIDES * (design @ step))
            slack_steps = (complementarity - slacks * dual_steps) / duals
            steepest_fall = -min((dual_steps / duals).min(), (slack_steps / slacks).min())
            length = _TO_THE_BOUND / max(steepest_fall, _TO_THE_BOUND)
            moved = duals + length * dual_steps, slacks + length * slack_steps
            goal = np.mean(moved[0] * moved[1]) ** 3 / gap**2
            complementarity = goal - products - dual_steps * slack_steps
        coefficients, (duals, slacks) = coefficients + length * step, moved
    raise np.linalg.LinAlgError("The interior-point method did not converge.")
