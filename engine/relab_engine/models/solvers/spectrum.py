"""X Xᵀ of a training set, and the eigendecomposition that serves every penalty and target."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.linalg import cho_factor, cho_solve, eigh

from relab_engine.arrays import Floats, Floats32, Ints
from relab_engine.fitting import Cost, Costs, Design, Workload
from relab_engine.fitting.caching import Caching
from relab_engine.fitting.costs import DOUBLE, FLOP, eigh_seconds
from relab_engine.models.solvers.routes import is_wide

_NEGLIGIBLE = 1e-12  # of the largest eigenvalue
_LARGE = 10_000_000  # values, from which a tall spectrum is not kept for later targets
_ROWS_AT_ONCE = 1024
_ROUNDING = 1e-6  # a share of the variance that single precision cannot tell from none


@dataclass(frozen=True, eq=False)
class Spectrum(Caching):
    """X Xᵀ = vectors @ diag(values) @ vectors.T."""

    vectors: Floats  # (n_subjects, rank)
    values: Floats
    _refits: dict[bytes, Spectrum] = field(default_factory=dict, repr=False)

    @property
    def spectrum(self) -> Spectrum:
        return self

    @property
    def is_large(self) -> bool:
        return self.vectors.size > _LARGE

    @cached_property
    def diagonal(self) -> Floats:
        return np.asarray(np.einsum("ij,ij,j->i", self.vectors, self.vectors, self.values))

    def times(self, dual: Floats) -> Floats:
        """dual @ X Xᵀ"""
        return np.asarray((dual @ self.vectors * self.values) @ self.vectors.T)

    def solve(self, sides: Floats, penalties: Floats | float) -> Floats:
        """sides @ (X Xᵀ + penalty I)⁻¹, without the part that gives no weights."""
        return np.asarray((sides @ self.vectors / (self.values + penalties)) @ self.vectors.T)

    def beyond(self, basis: Floats) -> Spectrum:
        """The spectrum of what is left of the design after a regression on orthonormal columns."""
        if (key := basis.tobytes()) not in self._refits:
            along = basis.T @ self.vectors
            left = self.vectors - basis @ along
            if (along**2 @ self.values).sum() <= _ROUNDING * self.values.sum():
                self._refits[key] = Spectrum(left, self.values)
            else:
                self._refits[key] = _of_rows(left * np.sqrt(self.values))
        return self._refits[key]

    def without(self, rows: Ints, explained: Floats) -> Spectrum:
        """The other rows' covariance over these components, less `explained`, decomposed."""
        if spectrum := self._refits.get(key := rows.tobytes()):
            return spectrum
        features = self.vectors[rows] * np.sqrt(self.values)
        spectrum = decompose(np.diag(self.values) - features.T @ features - explained)
        if not self.is_large:  # permutations come back to the same folds
            self._refits[key] = spectrum
        return spectrum

    def rotated(self, inner: Spectrum) -> Spectrum:
        """For the Gram matrix that is `inner` over these components. It overwrites this one."""
        return Spectrum(_times_in_place(self.vectors, inner.vectors), inner.values)


@dataclass(frozen=True, eq=False)
class GramMatrix(Caching):
    """X Xᵀ written out. It is decomposed only if a solver asks."""

    matrix: Floats

    @cached_property
    def spectrum(self) -> Spectrum:
        return decompose(self.matrix.copy())

    @property
    def diagonal(self) -> Floats:
        return self.matrix.diagonal()

    @cached_property
    def scale(self) -> float:
        return float(self.diagonal.mean()) or 1.0

    @cached_property
    def single(self) -> Floats32:
        """The matrix over `scale`, for products that need not be exact."""
        return np.divide(self.matrix, self.scale, out=np.empty_like(self.matrix, np.float32))

    def times(self, dual: Floats) -> Floats:
        return dual @ self.matrix

    def solve(self, side: Floats, penalty: float) -> Floats:
        shifted = self.matrix.copy()
        shifted.flat[:: len(shifted) + 1] += penalty
        factor = cho_factor(shifted.T, lower=True, overwrite_a=True, check_finite=False)
        return np.asarray(cho_solve(factor, side, check_finite=False))


type Gram = GramMatrix | Spectrum


def decompose(symmetric: Floats) -> Spectrum:
    """It overwrites the matrix."""
    values, vectors = eigh(symmetric.T, driver="evd", overwrite_a=True, check_finite=False)
    first = np.searchsorted(values, _NEGLIGIBLE * values.max(initial=0), side="right")
    return Spectrum(np.ascontiguousarray(vectors[:, first:]), values[first:])


def gram_of(design: Design) -> Gram:
    """Worked out on the side of subjects or of features, whichever is smaller."""
    if is_wide(len(design), design.n_features):
        return GramMatrix(design.gram())
    rows = np.empty((len(design), design.n_features))
    for features, block in design.blocks():
        rows[:, features] = block
    rows -= rows.mean(axis=0)
    return _of_rows(rows)


def spectrum_of(design: Design) -> Spectrum:
    return design.cached(gram_of).spectrum


def _of_rows(rows: Floats) -> Spectrum:
    """It overwrites them."""
    by_feature = decompose(rows.T @ rows)
    to_vectors = by_feature.vectors / np.sqrt(by_feature.values)
    return Spectrum(_times_in_place(rows, to_vectors), by_feature.values)


def _times_in_place(tall: Floats, matrix: Floats) -> Floats:
    """The matrix has no more columns than rows."""
    product = tall.reshape(-1)[: len(tall) * matrix.shape[1]].reshape(len(tall), matrix.shape[1])
    for start in range(0, len(tall), _ROWS_AT_ONCE):
        some = slice(start, start + _ROWS_AT_ONCE)
        product[some] = tall[some] @ matrix
    return product


def gram_costs(work: Workload, zscore_subjects: bool = False) -> Costs:
    n, p, rank = work.n_train, work.n_features, work.rank
    if not is_wide(n, p):
        seconds = 8 * work.read + 3 * DOUBLE * n * p * p + eigh_seconds(p)
        testing, is_large = work.product(work.n_targets), n * p > _LARGE
        size = 8 * n * p * (1 if is_large else 3) + 40 * p * p
        # A large one makes room for the next.
        step = Spectrum if is_large else (GramMatrix, zscore_subjects)
        cost = Cost(seconds + testing, reused=0 if is_large else seconds)
        return {(GramMatrix, zscore_subjects): cost} | {(step, "held"): Cost(0, size)}
    seconds, testing = 1.2e-8 * n * (n + work.n_test), 0.0
    if not work.has_gram:
        seconds += 2 * work.read + 1.3 * FLOP * rank * n * p
        testing = work.product(min(work.n_targets, work.n_test))
    size = 8 * n * (2 * n + work.n_test) * (1 + work.is_half)
    return {(GramMatrix, zscore_subjects): Cost(seconds + testing, size, reused=seconds)}


def spectrum_costs(work: Workload, zscore_subjects: bool = False) -> Costs:
    costs, n = gram_costs(work, zscore_subjects), work.n_train
    if is_wide(n, work.n_features):
        costs[Spectrum, zscore_subjects] = Cost(eigh_seconds(n), 32 * n * n, reused=eigh_seconds(n))
    return costs
