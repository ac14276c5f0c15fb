"""Exact k-fold errors of ridge regression, for all penalties and targets at once.

    minimise  ‖y - Qb - Xw‖² + penalty ‖w‖²

Q holds the intercept and any confounds, which are not penalised. With U diag(s) Uᵀ the Gram matrix
of what Q leaves of X, the hat matrix is H = QQᵀ + U diag(s / (s + penalty)) Uᵀ. The residuals of a
fold f under the fit that leaves it out are (I - H_ff)⁻¹ ((I - H) y)_f, so no fold needs a refit.
"""

from functools import cache

import numpy as np

from relab_engine.arrays import Floats, Ints
from relab_engine.fitting.compiled import kernel
from relab_engine.models.solvers.penalty_curves import curves_over
from relab_engine.models.solvers.routes import SMALL_FOLD, RidgeRoute, route_on_spectrum
from relab_engine.models.solvers.spectrum import Spectrum
from relab_engine.stats.inner_sets import InnerSets

_VALUES_AT_ONCE, _FEWEST_AT_ONCE = 2_000_000, 16  # residuals, and targets


def held_out_errors(
    spectrum: Spectrum,
    centred: Floats,
    inner: InnerSets,
    penalties: Floats,
    offsets: Floats | None = None,
) -> Floats:
    """Squared errors summed over all held-out subjects: (n_targets, n_penalties).

    centred, offsets: (n_targets, n_subjects). The offsets are added to the held-out residuals.
    """
    if inner.removes_confounds:
        spectrum = spectrum.beyond(inner.basis)
        centred = centred - centred @ inner.basis @ inner.basis.T
    n_subjects, rank = spectrum.vectors.shape
    route = route_on_spectrum(n_subjects, rank, len(centred), max(map(len, inner.members)))
    projected = spectrum.vectors.T @ centred.T
    if route is RidgeRoute.REFITTING:
        by_fold = [
            _by_refitting(spectrum, projected, centred, inner, fold, penalties, offsets)
            for fold in range(len(inner.members))
        ]
        return np.asarray(np.sum(by_fold, axis=0))
    if route is RidgeRoute.FEW_PENALTIES:
        folds = spectrum.cached(_LeftOut, inner, tuple(penalties.tolist()))
        return folds.errors(projected.T, centred, offsets)

    shrinkage = spectrum.values[:, None] / (spectrum.values[:, None] + penalties)
    errors = np.zeros((len(centred), len(penalties)))
    fitted = (projected[:, :, None] * shrinkage[:, None, :]).reshape(rank, errors.size)
    for fold, rows in enumerate(inner.members):
        in_sample = (spectrum.vectors[rows] @ fitted).reshape(len(rows), *errors.shape)
        residuals = centred.T[rows, :, None] - in_sample
        _solve_in_step(_small_blocks(spectrum, inner, [fold], shrinkage), residuals)
        if offsets is not None:
            residuals += offsets.T[rows, :, None]
        errors += np.einsum("itp,itp->tp", residuals, residuals)
    return errors


@cache
def _lower_triangle(size: int) -> tuple[Ints, Ints]:
    row, column = np.tril_indices(size)
    return row, column


def _small_blocks(
    spectrum: Spectrum, inner: InnerSets, folds: list[int], shrinkage: Floats
) -> Floats:
    """Lower triangles of I - H_ff, for folds of one size: (n_entries, n_folds x n_penalties)."""
    members = np.array([inner.members[fold] for fold in folds]).T
    (row, column), vectors = _lower_triangle(len(members)), spectrum.vectors[members]
    leverages = np.array([inner.leverages(fold)[row, column] for fold in folds]).T
    pairs = np.empty((len(row), *vectors.shape[1:]))
    for i, own in enumerate(vectors):
        np.multiply(own, vectors[: i + 1], out=pairs[i * (i + 1) // 2 :][: i + 1])
    pairs = pairs.reshape(leverages.size, len(shrinkage))
    blocks = ((row == column)[:, None] - leverages).reshape(-1, 1) - pairs @ shrinkage
    return np.asarray(blocks.reshape(len(row), -1))


class _LeftOut:
    """(I - H_ff)⁻¹ of each fold at a few penalties, which serves any targets that come."""

    def __init__(self, spectrum: Spectrum, inner: InnerSets, penalties: tuple[float, ...]) -> None:
        values, (n_subjects, rank) = spectrum.values, spectrum.vectors.shape
        # Leaving out subjects keeps the eigenvalues within their range, if the rank is full.
        full = n_subjects - inner.basis.shape[1]
        lowest = values[-full] if rank >= full > 0 else 0
        few, self._mix = curves_over(np.array(penalties), lowest, values.max())
        self._shrinkage = values / (values + few[:, None])
        self._order, self._inverses = np.concatenate(sorted(inner.members, key=len)), []
        self._vectors = spectrum.vectors[self._order]
        for size in sorted({len(rows) for rows in inner.members}):
            folds = [fold for fold, rows in enumerate(inner.members) if len(rows) == size]
            invert = _large_inverses if size > SMALL_FOLD else _small_inverses
            self._inverses.append(invert(spectrum, inner, folds, self._shrinkage))

    def errors(self, projected: Floats, centred: Floats, offsets: Floats | None) -> Floats:
        n_few, n_subjects, errors = len(self._shrinkage), len(self._order), []
        step = max(_FEWEST_AT_ONCE, _VALUES_AT_ONCE // (n_few * n_subjects))
        for start in range(0, len(centred), step):
            some = slice(start, start + step)
            shrunk = self._shrinkage[:, None] * projected[some]
            fitted = shrunk.reshape(-1, projected.shape[1]) @ self._vectors.T
            residuals = fitted.reshape(n_few, -1, n_subjects)
            np.subtract(centred[some, self._order], residuals, out=residuals)
            self._leave_out(residuals)
            if offsets is not None:
                residuals += offsets[some, self._order]
            errors.append(_squares_over(self._mix, residuals))
        return np.vstack(errors)

    def _leave_out(self, residuals: Floats) -> None:
        """From in-sample to held-out ones, in place: (n_few, n_targets, n_subjects)."""
        start = 0
        for inverses in self._inverses:
            n_few, n_folds, size, _ = inverses.shape
            own = residuals[..., start : (start := start + n_folds * size)]
            if size == 1:
                own *= inverses.reshape(n_few, 1, n_folds)
            else:
                by_fold = own.reshape(n_few, -1, n_folds, size, copy=False).swapaxes(1, 2)
                by_fold[:] = by_fold @ inverses


def _small_inverses(
    spectrum: Spectrum, inner: InnerSets, folds: list[int], shrinkage: Floats
) -> Floats:
    """Of I - H_ff, for folds of one size: (n_penalties, n_folds, size, size)."""
    lower, size = _small_blocks(spectrum, inner, folds, shrinkage.T), len(inner.members[folds[0]])
    inverses = np.repeat(np.eye(size)[..., None], lower.shape[1], axis=2)
    _solve_in_step(lower, inverses)
    return np.ascontiguousarray(inverses.reshape(size, size, len(folds), -1).T)


def _large_inverses(
    spectrum: Spectrum, inner: InnerSets, folds: list[int], shrinkage: Floats
) -> Floats:
    """The same, one penalty at a time to save memory."""
    vectors = spectrum.vectors[np.array([inner.members[fold] for fold in folds])]
    unpenalised = np.eye(vectors.shape[1]) - np.array([inner.leverages(fold) for fold in folds])
    inverses = np.empty((len(shrinkage), *unpenalised.shape))
    for inverse, own in zip(inverses, shrinkage, strict=True):
        rooted = vectors * np.sqrt(own)
        inverse[:] = np.linalg.inv(unpenalised - rooted @ rooted.mT)
    return inverses


def _squares_over(mix: Floats, residuals: Floats) -> Floats:
    """Sums of squares over the grid, from residuals (n_few, n_targets, n_subjects) at the few."""
    by_target = residuals.swapaxes(0, 1)
    return np.asarray(np.vecdot(mix @ (by_target @ by_target.mT), mix))


def _by_refitting(
    spectrum: Spectrum,
    projected: Floats,
    centred: Floats,
    inner: InnerSets,
    fold: int,
    penalties: Floats,
    offsets: Floats | None,
) -> Floats:
    """The errors of one fold that is large beside the rank."""
    rows, roots = inner.members[fold], np.sqrt(spectrum.values)
    features, observed, basis = spectrum.vectors[rows] * roots, centred.T[rows], inner.basis[rows]
    # Sums over the training set are the whole half's less the fold's, and along the covariates the
    # whole half's are zero. `inverse` is that of the training set's products of the covariates.
    inverse = inner.inverses_with_mean[fold]
    effects = -inverse @ basis.T @ features
    training = spectrum.without(rows, -features.T @ basis @ effects)
    cross = roots[:, None] * projected - (features - basis @ effects).T @ observed
    cross = training.vectors.T @ cross
    features = (features - basis @ effects) @ training.vectors
    observed = observed + basis @ (inverse @ (basis.T @ observed))
    if offsets is not None:
        observed += offsets.T[rows]
    highest = training.values.max(initial=0)
    few, mix = curves_over(penalties, training.values.min(initial=highest), highest)
    residuals = np.empty((len(few), *observed.T.shape))
    for own, penalty in zip(residuals, few, strict=True):
        np.subtract(cross.T / (training.values + penalty) @ features.T, observed.T, out=own)
    return _squares_over(mix, residuals)


@kernel
def _solve_in_step(lower: Floats, sides: Floats) -> None:
    """Gaussian elimination of small positive definite systems, one for each last index.

    `lower` holds their lower triangles row by row; `sides` becomes the solutions.
    """
    size, n_sides, n_systems = sides.shape
    ratio = np.empty(n_systems)
    for pivot in range(size):
        diagonal = pivot * (pivot + 3) // 2
        for row in range(pivot + 1, size):
            start = row * (row + 1) // 2
            for s in range(n_systems):
                ratio[s] = lower[start + pivot, s] / lower[diagonal, s]
            for column in range(pivot + 1, row + 1):
                source = column * (column + 1) // 2 + pivot
                for s in range(n_systems):
                    lower[start + column, s] -= ratio[s] * lower[source, s]
            for side in range(n_sides):
                for s in range(n_systems):
                    sides[row, side, s] -= ratio[s] * sides[pivot, side, s]
    for pivot in range(size - 1, -1, -1):
        start = pivot * (pivot + 1) // 2
        for side in range(n_sides):
            for s in range(n_systems):
                ratio[s] = sides[pivot, side, s] / lower[start + pivot, s]
                sides[pivot, side, s] = ratio[s]
            for row in range(pivot):
                for s in range(n_systems):
                    sides[row, side, s] -= lower[start + row, s] * ratio[s]
