"""The lasso or elastic net on one working set of features, in all inner training sets in lockstep.

    minimise  Σᵢ maskᵢ loss(yᵢ, b + xᵢw) + l1 ‖w‖₁ + (l2 / 2) ‖w‖²

Chambolle and Pock's method moves the weights w and the residuals θ in turn:

    w ← shrink(w + τ Xᵀθ)
    θ ← θ + (1 / curvature + τ K)⁻¹ (z - b - X (2 w - the last w)),   with Σθ = 0

where z are the scores that would leave the residuals θ. It converges if K is no less than X Xᵀ over
the active features, and quickly if K is near it. Here K is its leading components plus a constant.
An iteration is two matrix products for all sets, where an active-set method would refit each.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from relab_engine.arrays import Floats, Floats32, Ints
from relab_engine.fitting.compiled import kernel
from relab_engine.fitting.rows import reciprocal
from relab_engine.fitting.tuning import pooled_loss
from relab_engine.models.solvers.low_rank import LowRankSystem, leading_components, n_leading
from relab_engine.models.solvers.packed import PackedFeatures
from relab_engine.models.solvers.rounded import RoundedFeatures
from relab_engine.stats.inner_sets import InnerSets

_STEP = 0.33  # τ, as a share of its best value in theory
_LEAST_OWN, _LEAST_SHARE = 0.01, 0.001
_HEADROOM = 1.3  # of K over its estimate. It grows by as much whenever the iteration diverges
_CHANCE = 7  # over √n: some three SDs of the relative change in a loss, per unit of misfit
_FULLEST = 0.7  # active features per subject, for the choice of τ
_ROUNDING = 6e-4  # a tolerance for which 16-bit products are exact enough to start from
_MOST_ITERATIONS = 300
_FLATTEST = 1e-6  # curvature
_LONGEST = 1.0  # log odds, in one step


class Problem(NamedTuple):
    features: PackedFeatures
    targets: Floats  # (n_sets, n_subjects)
    inner: InnerSets
    logistic: bool
    ridge_ratio: float  # l2 / l1

    def residuals(self, scores: Floats) -> Floats:
        fitted = 0.5 + 0.5 * np.tanh(0.5 * scores) if self.logistic else scores
        return np.asarray(self.inner.masks * (self.targets - fitted))

    def curvature(self, residuals: Floats) -> Floats:
        if not self.logistic:
            return self.inner.masks
        sizes = np.abs(residuals)
        return np.asarray(self.inner.masks * np.maximum(sizes * (1 - sizes), _FLATTEST))

    def loss(self, scores: Floats) -> float:
        """Of the held-out subjects."""
        held_out = self.inner.folds, np.arange(scores.shape[1])
        return float(pooled_loss(scores[held_out], self.targets[held_out], self.logistic))


class State(NamedTuple):
    """Of every set, at one penalty."""

    working: Ints  # features, in order
    weights: Floats32  # (n_sets, n_working), of the features at unit length
    scores: Floats  # z: (n_sets, n_subjects). Held-out subjects have b + X w
    doubt: float = np.inf  # the share by which its held-out loss may be off

    @property
    def active(self) -> Ints:
        return self.working[self.weights.any(axis=0)]

    def weights_on(self, working: Ints) -> Floats32:
        """It drops any features that are not among those."""
        if working is self.working:
            return self.weights.copy()
        places = np.searchsorted(self.working, working).clip(max=len(self.working) - 1)
        return np.where(self.working[places] == working, self.weights.take(places, axis=1), 0)


class PrimalDual:
    def __init__(
        self, problem: Problem, working: Ints, shares: Floats32, components: Floats | None = None
    ) -> None:
        """`shares` are of the sets in which each working feature is likely to be active."""
        self._problem, self.working = problem, working
        n_subjects, shares = problem.targets.shape[1], shares + _LEAST_SHARE
        self._scales = reciprocal(problem.features.norms[working])
        self._typical_scale = np.average(self._scales, weights=shares)
        self._to_scores = problem.features.unit(working)
        self._to_gradients = RoundedFeatures.of_rows(self._to_scores)
        if components is None:
            components = self._leading_components(shares)
        self.components = components
        sizes = np.vecdot(self.components.T, self.components.T)
        # What the components leave of a typical feature: its eigenvalue, if no other is like it.
        own = max(1 - sizes.sum() / shares.sum(), _LEAST_OWN)
        # Unrelated features spread that up to Marchenko and Pastur's edge.
        edge = max(2, 0.85 * (1 + np.sqrt(shares.sum() / n_subjects)) ** 2)
        self._constant = _HEADROOM * sizes.min() + edge * own
        self._own, self._n_active, self._headroom = own, shares.sum(), _HEADROOM
        self._system: LowRankSystem | None = None

    def solve(self, start: State, l1: float, tolerance: float) -> State:
        """Until the doubt is within the tolerance. `l1` is for each subject of a set."""
        problem, inner, masks = self._problem, self._problem.inner, self._problem.inner.masks
        weights, scores = start.weights_on(self.working), start.scores.copy()
        residuals, l1_by_set = problem.residuals(scores), l1 * masks.sum(axis=1)
        fitted, gradients = self._products(weights, residuals, exactly=tolerance < _ROUNDING)
        curvature = problem.curvature(residuals)
        step, damping, horizon = self._pace(curvature, problem.ridge_ratio * l1_by_set.mean())
        if problem.logistic or problem.ridge_ratio or not self._system:
            self._system = self._system_for(step * damping, curvature)
        to_scores, to_means = reciprocal(curvature), curvature / curvature.sum(axis=1)[:, None]
        size = np.sum(residuals**2) * masks.sum() / curvature.sum()
        # A misfit is spread over the subjects, so only this share of it shows in their loss.
        share, losses, lowest = _CHANCE / np.sqrt(masks.shape[1]), [], np.inf
        for iteration in range(_MOST_ITERATIONS):
            # Products are of changes, so their rounding shrinks as the solution settles.
            steps = _shrink(weights, gradients, step, self._scales, l1_by_set, problem.ridge_ratio)
            change = inner.residuals_by_set(self._to_scores.sums(steps))
            fitted += change
            moves, _ = self._system.solve(
                scores - fitted - damping * change, -residuals.sum(axis=1)
            )
            moves *= to_scores
            scores -= moves.clip(-_LONGEST, _LONGEST) if problem.logistic else moves
            earlier, residuals = residuals, problem.residuals(scores)

            predicted = fitted + np.vecdot(to_means, scores - fitted)[:, None]
            misfit = np.sqrt(np.vdot(curvature, (scores - predicted) ** 2 + change**2) / size)
            losses.append(problem.loss(predicted))
            drift = np.ptp(losses[-3:]) / (2 * losses[-1])
            doubt = max(share * misfit, horizon * drift)
            if doubt <= tolerance and iteration > 1:
                return State(self.working, weights, np.where(masks, scores, predicted), doubt)

            gradients += self._to_gradients.times(inner.transposed_by_set(residuals - earlier))
            if misfit > 2 * lowest:
                self._headroom *= _HEADROOM
                self._system, lowest = self._system_for(step * damping, curvature), np.inf
            lowest = min(lowest, misfit) if iteration > 1 else lowest
        raise np.linalg.LinAlgError("The primal-dual method did not converge.")

    def _leading_components(self, shares: Floats32) -> Floats:
        def times(basis: Floats) -> Floats:
            return self._to_scores.sums(self._to_gradients.times(basis.T) * shares).T

        n_subjects = self._to_scores.n_subjects
        likeliest = np.argsort(-shares, kind="stable")[: n_leading(n_subjects)]
        start = self._problem.features.rows[self.working[likeliest], :n_subjects]
        start *= self._scales[likeliest, None]
        return leading_components(times, start.T.astype(float))

    @cached_property
    def _rows(self) -> Floats32:
        """The working features at unit length, unrounded."""
        rows = self._problem.features.rows[self.working, : self._to_scores.n_subjects]
        rows *= self._scales[:, None]
        return rows

    def _products(
        self, weights: Floats32, residuals: Floats, exactly: bool
    ) -> tuple[Floats, Floats32]:
        """X w and Xᵀθ."""
        inner = self._problem.inner
        spread = inner.transposed_by_set(residuals)
        if exactly:
            fitted, gradients = weights @ self._rows, spread.astype(np.float32) @ self._rows.T
        else:
            fitted, gradients = self._to_scores.sums(weights), self._to_gradients.times(spread)
        return inner.residuals_by_set(fitted.astype(np.float64)), np.ascontiguousarray(gradients)

    def _pace(self, curvature: Floats, l2: float) -> tuple[float, float, float]:
        """τ; what l2 leaves of a weight's move; and for how many iterations a drift may go on.

        In theory τ is 1 / √(largest x smallest eigenvalue). Marchenko-Pastur gives the smallest.
        """
        typical = np.sum(curvature**2) / curvature.sum()
        fill = min(self._n_active * typical / curvature.sum(axis=1).mean(), _FULLEST)
        smallest = self._own * (1 - np.sqrt(fill)) ** 2
        step = _STEP / np.sqrt(self._constant * smallest) / typical
        ridge = step * l2 * self._typical_scale**2
        return step, 1 / (1 + ridge), 1 + 1.5 / (step * typical * smallest + ridge)

    def _system_for(self, step: float, curvature: Floats) -> LowRankSystem:
        step *= self._headroom
        weights = curvature / (1 + step * self._constant * curvature)
        return LowRankSystem(np.sqrt(step) * self.components, weights)


@kernel
def _shrink(
    weights: Floats32,
    gradients: Floats32,
    step: float,
    scales: Floats32,
    l1: Floats,
    ridge_ratio: float,
) -> Floats:
    """Moves the weights in place, and returns by how much."""
    changes, tau = np.empty(weights.shape), np.float32(step)
    for set_ in range(len(weights)):
        own_l1, ratio = np.float32(l1[set_] * step), np.float32(ridge_ratio)
        for j in range(len(scales)):
            moved, limit = weights[set_, j] + tau * gradients[set_, j], own_l1 * scales[j]
            shrunk = moved - min(max(moved, -limit), limit)
            shrunk /= np.float32(1) + limit * ratio * scales[j]
            changes[set_, j], weights[set_, j] = shrunk - weights[set_, j], shrunk
    return changes
