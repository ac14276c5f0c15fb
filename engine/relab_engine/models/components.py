"""Least squares on a few components of X, whose number the inner folds choose.

Both models work on the principal scores F = U √s of X, where X Xᵀ = U diag(s) Uᵀ. That rotation
changes neither, and leaves at most a column for each subject. Binary targets enter as 0 and 1.
"""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from relab_engine.arrays import Floats
from relab_engine.fitting.costs import FLOP, Cost, Costs, Workload, eigh_seconds
from relab_engine.fitting.design import Design
from relab_engine.fitting.maps import DualMaps
from relab_engine.fitting.model import Model, Predictor
from relab_engine.fitting.training import Targets, TrainingSet
from relab_engine.fitting.tuning import Tuning, first_minimum, pooled_loss
from relab_engine.models.solvers.leading_eigen import leading_eigenpairs
from relab_engine.models.solvers.spectrum import spectrum_costs, spectrum_of

MOST_COMPONENTS = 50
_ROUNDING = 1e-6  # of the largest eigenvalue of a Gram matrix that is summed in single precision
_EXHAUSTED = 1e-12  # a share of squared length that is left by rounding alone


class _Components(NamedTuple):
    """Orthonormal within each inner training set. One that a set lacks is all zero."""

    scores: Floats  # (n_sets, n_components, n_subjects), of held-out subjects too
    rotations: Floats  # (n_components, rank): the whole training set's scores are rotations @ Fᵀ


class _ComponentModel(Model):
    tunes = "the number of components"
    uses_gram = True

    @abstractmethod
    def _components(self, training: TrainingSet, centred: Floats) -> _Components:
        """centred: (n_sets, n_subjects), the target less each set's mean, and 0 outside the set"""

    def fit(self, training: TrainingSet, targets: Targets) -> Predictor:
        design, folds, masks = training.design, training.folds, training.inner.masks
        features, subjects = design.cached(_principal_scores), np.arange(len(design))
        counts = np.arange(1, _n_components(features) + 1)
        chosen, rotated = (
            np.zeros(len(targets), np.int64),
            np.zeros((len(targets), features.shape[1])),
        )
        for row, target in enumerate(targets.centred):
            y = _centred(training.target_by_set(target), masks)
            scores, rotations = self._components(training, y * masks)
            slopes = np.matvec(scores, y * masks)
            held_out = np.cumsum(slopes[folds] * scores[folds, :, subjects], axis=1).T
            chosen[row] = first_minimum(pooled_loss(held_out, y[folds, subjects], binary=False))
            rotated[row] = slopes[-1, : chosen[row] + 1] @ rotations[: chosen[row] + 1]
        dual = rotated / np.vecdot(features.T, features.T) @ features.T
        tuning = Tuning.of("n_components", counts, chosen, len(counts))
        train_scores = targets.means + rotated @ features.T
        return Predictor(DualMaps(design, dual), design, targets.means, train_scores, tuning)


class PLS(_ComponentModel):
    """Partial least squares"""

    def _components(self, training: TrainingSet, centred: Floats) -> _Components:
        """PLS1: each is F Fᵀ times the residual so far, made orthogonal to the earlier ones."""
        features, inner = training.design.cached(_principal_scores), training.inner
        count, masks, residuals = _n_components(features), inner.masks, centred.copy()
        scores = np.zeros((len(masks), count, len(features)))
        rotations = np.zeros((count, features.shape[1]))
        for k in range(count):
            weights = inner.transposed_by_set(residuals) @ features
            sizes = np.vecdot(weights, weights)
            if not k:
                first_sizes = sizes
            new = _centred(inner.residuals_by_set(weights @ features.T), masks)
            before, rotation = np.vecdot(new * masks, new), weights[-1]
            for _ in range(2):  # the second time removes the first's rounding errors
                overlaps = np.matvec(scores[:, :k], new * masks)
                new -= np.vecmat(overlaps, scores[:, :k])
                rotation = rotation - overlaps[-1] @ rotations[:k]
            squares = np.vecdot(new * masks, new)
            is_real = (squares > _EXHAUSTED * before) & (sizes > _EXHAUSTED**1.5 * first_sizes)
            if not is_real.any():
                break
            scales = np.where(is_real, squares, np.inf) ** -0.5
            scores[:, k], rotations[k] = new * scales[:, None], rotation * scales[-1]
            residuals -= masks * scores[:, k] * np.vecdot(scores[:, k], residuals)[:, None]
        return _Components(scores, rotations)

    def words(self) -> str:
        return f"partial least squares regression with 1 to {MOST_COMPONENTS} components"

    def costs(self, work: Workload) -> Costs:
        n, sets = work.n_train, work.n_folds + 1
        each = min(MOST_COMPONENTS, work.rank) * (1e-4 + sets * n * (10 * FLOP * work.rank + 5e-8))
        return spectrum_costs(work) | {self: Cost(work.n_targets * each, _bytes(work))}


class PCR(_ComponentModel):
    """Regression on principal components"""

    def _components(self, training: TrainingSet, centred: Floats) -> _Components:
        return training.cached(_principal_components)

    def words(self) -> str:
        return f"least squares on 1 to {MOST_COMPONENTS} principal components"

    def costs(self, work: Workload) -> Costs:
        n, sets = work.n_train, work.n_folds + 1
        rank = work.rank
        decomposing = sets * (
            4e-4 + 0.35 * eigh_seconds(rank) + n * rank * (1e-8 + 3 * FLOP * rank)
        )
        return spectrum_costs(work) | {
            self: Cost(decomposing + 3e-4 * work.n_targets, _bytes(work))
        }


def _bytes(work: Workload) -> float:
    return work.n_train * (800 * (work.n_folds + 1) + 60 * work.rank)


def _principal_scores(design: Design) -> Floats:
    spectrum = spectrum_of(design)
    noise = _ROUNDING * spectrum.values.max(initial=0) if len(design) <= design.n_features else 0
    kept = spectrum.values > noise
    return spectrum.vectors[:, kept] * np.sqrt(spectrum.values[kept])


def _principal_components(training: TrainingSet) -> _Components:
    """Each inner training set finds its own."""
    features, inner = training.design.cached(_principal_scores), training.inner
    count, rank = _n_components(features), features.shape[1]
    scores, rotations = np.zeros((len(inner.masks), count, len(features))), np.zeros((count, rank))
    whole = np.vecdot(features.T, features.T)  # the diagonal of the half's covariance
    for set_, mask in enumerate(inner.masks if rank else ()):
        if len(held_out := features[mask == 0]):
            # Its covariance is the half's, less the fold's and what its own covariates explain.
            with_basis = (inner.basis.T * mask) @ features
            effects = inner.inverses_with_mean[set_] @ with_basis
            covariance = np.vstack([held_out, with_basis]).T @ -np.vstack([held_out, effects])
            covariance.flat[:: rank + 1] += whole
            values, vectors = leading_eigenpairs(covariance, count)
        else:  # they are its components already
            values, vectors = whole[::-1][:count], np.eye(rank)[::-1][:count]
        is_real = values > _EXHAUSTED * whole.max()
        rotations = vectors * np.where(is_real, values, np.inf)[:, None] ** -0.5
        scores[set_] = _centred(inner.residuals(rotations @ features.T, set_), mask)
    return _Components(scores, rotations)


def _n_components(features: Floats) -> int:
    return max(1, min(MOST_COMPONENTS, features.shape[1]))


def _centred(values: Floats, masks: Floats) -> Floats:
    """Less their mean within the mask, along the last axis."""
    return np.asarray(values - (np.vecdot(values, masks) / masks.sum(axis=-1))[..., None])
