"""Logistic ridge in the principal components of X, for small sets or few features.

All sets share one preconditioner, so the work is a few matrix products.
"""

import numpy as np
from scipy.linalg import lapack

from relab_engine.arrays import Floats, Floats32
from relab_engine.fitting.compiled import kernel
from relab_engine.models.solvers.dense import dot
from relab_engine.models.solvers.newton import Newton, Step
from relab_engine.models.solvers.spectrum import Spectrum
from relab_engine.stats.inner_sets import InnerSets

_REFRESH_AFTER = 24  # conjugate gradient iterations under one preconditioner
_STALE = 30  # the ratio of two penalties that need preconditioners of their own


class PrimalNewton(Newton):
    def __init__(self, spectrum: Spectrum, labels: Floats, inner: InnerSets) -> None:
        super().__init__(labels, inner, len(spectrum.values))
        self._spectrum = spectrum
        self._features = np.c_[np.ones(len(labels)), spectrum.vectors * np.sqrt(spectrum.values)]
        n_covariates = inner.basis.shape[1] if inner.removes_confounds else 0
        self._removal = (
            inner.basis[:, :n_covariates].astype(np.float32, order="C"),
            inner.inverses[:, :n_covariates, :n_covariates].astype(np.float32, order="C"),
            inner.masks.astype(np.float32),
        )
        self._iterations, self._preconditioned_for = _REFRESH_AFTER, np.inf

    def as_dual(self, coefficients: Floats) -> Floats:
        components = coefficients[1:] / np.sqrt(self._spectrum.values)
        return np.append(coefficients[0], self._spectrum.vectors @ components)

    def _scores(self, coefficients: Floats) -> Floats:
        # The intercept stays out of the removal, which would double it in an unseen category.
        of_features = coefficients[:, 1:] @ self._features[:, 1:].T
        return coefficients[:, :1] + self._inner.residuals_by_set(of_features)

    def _step(
        self,
        coefficients: Floats,
        residuals: Floats,
        curvature: Floats,
        penalty: float,
        relative_residual: float,
    ) -> Step:
        penalties = np.r_[0, np.full(self._size, penalty)]
        descent = self._inner.transposed_by_set(residuals) @ self._features
        descent -= penalties * coefficients
        is_stale = not 1 / _STALE < penalty / self._preconditioned_for < _STALE
        if is_stale or self._iterations >= _REFRESH_AFTER:
            self._precondition(curvature.mean(axis=0), penalties)
            self._preconditioned_for = penalty
        system = self._scaled_features, self._inverse, self._scale, curvature, penalties
        step, iterations = _conjugate_gradients(*system, descent, relative_residual, *self._removal)
        self._iterations += iterations
        change = self._scores(step)
        return Step(step, change, relative_residual * np.abs(change).max())

    def _precondition(self, curvature: Floats, penalty: Floats) -> None:
        """Invert the folds' mean Hessian, scaled to a unit diagonal to suit single precision."""
        rooted = self._features * np.sqrt(curvature)[:, None]
        self._scale = 1 / np.sqrt(np.einsum("ij,ij->j", rooted, rooted) + penalty)
        rooted = (rooted * self._scale).astype(np.float32)
        hessian = rooted.T @ rooted
        np.fill_diagonal(hessian, 1 + 1e-5)  # rounding must not make it indefinite
        factor, _ = lapack.spotrf(hessian.T, lower=True, overwrite_a=True)
        half_inverse, _ = lapack.strtri(factor, lower=True, overwrite_c=True)
        self._inverse = half_inverse.T @ half_inverse
        self._scaled_features = (self._features * self._scale).astype(np.float32)
        self._iterations = 0


@kernel
def _conjugate_gradients(
    features: Floats32,
    inverse: Floats32,
    scale: Floats,
    curvature: Floats,
    penalty: Floats,
    descent: Floats,
    relative_residual: float,
    basis: Floats32,
    inverses: Floats32,
    masks: Floats32,
) -> tuple[Floats, int]:
    """Each fold's Newton step, and the number of iterations. Works in scaled coordinates.

    `basis`, `inverses` and `masks` are those of `InnerSets`, with no column if nothing is removed.
    """
    n_folds, size = descent.shape
    weights, diagonal = curvature.astype(np.float32), (penalty * scale * scale).astype(np.float32)
    residual = (descent * scale).astype(np.float32)
    step, direction = np.zeros((n_folds, size)), np.zeros_like(residual)
    residual_norm, goal = np.ones(n_folds), np.zeros(n_folds)
    for iteration in range(size + 100):
        preconditioned = residual @ inverse
        done = True
        for fold in range(n_folds):
            now = dot(residual[fold], preconditioned[fold])
            if iteration == 0:
                goal[fold] = now * relative_residual**2
            done &= now <= goal[fold]
            keep = np.float32(now / residual_norm[fold] if residual_norm[fold] > 0 else 0.0)
            residual_norm[fold] = now
            for j in range(size):
                direction[fold, j] = preconditioned[fold, j] + keep * direction[fold, j]
        if done:
            break
        weighted_scores = direction @ features.T
        if basis.shape[1]:
            weighted_scores -= _confound_fit(weighted_scores * masks, basis, inverses)
        weighted_scores *= weights
        if basis.shape[1]:
            weighted_scores -= masks * _confound_fit(weighted_scores, basis, inverses)
        hessian_product = weighted_scores @ features
        for fold in range(n_folds):
            for j in range(size):
                hessian_product[fold, j] += diagonal[j] * direction[fold, j]
            curvature_along = dot(direction[fold], hessian_product[fold])
            length = np.float32(
                residual_norm[fold] / curvature_along if curvature_along > 0 else 0.0
            )
            for j in range(size):
                step[fold, j] += length * direction[fold, j] * scale[j]
                residual[fold, j] -= length * hessian_product[fold, j]
    return step, iteration


@kernel
def _confound_fit(values: Floats32, basis: Floats32, inverses: Floats32) -> Floats32:
    products, effects = values @ basis, np.empty((len(values), basis.shape[1]), np.float32)
    for fold in range(len(values)):
        for j in range(basis.shape[1]):
            effects[fold, j] = dot(inverses[fold, j], products[fold])
    return effects @ basis.T
