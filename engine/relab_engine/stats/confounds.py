"""Confounds: coded and fitted on the training half, then applied to anyone."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from relab_engine.arrays import Floats, Ints

_NEGLIGIBLE = 1e-10


@dataclass(frozen=True)
class Confound:
    """A value for each subject of the cohort; for a categorical confound, the category's code."""

    name: str
    values: Floats
    categorical: bool


class ConfoundModel:
    """Least squares on an intercept and the confounds, over the training rows."""

    def __init__(self, confounds: tuple[Confound, ...], train: Ints) -> None:
        self._confounds = confounds
        self._train = train
        coded = self._centred_columns(train)
        # Unit columns make the rank independent of the confounds' units.
        norms = np.linalg.norm(coded, axis=0)
        norms[norms == 0] = 1
        _, singular, right = np.linalg.svd(coded / norms, full_matrices=False)
        kept = singular > _NEGLIGIBLE
        self._to_basis = right[kept].T / singular[kept] / norms[:, None]

    @cached_property
    def basis(self) -> Floats:
        """Orthonormal columns that span the centred confounds of the training rows."""
        return self.coordinates(self._train)

    def coordinates(self, rows: Ints) -> Floats:
        """Any subjects' confounds, in terms of `basis`."""
        coordinates: Floats = self._centred_columns(rows) @ self._to_basis
        return coordinates

    def residuals(self, train_values: Floats) -> Floats:
        """What the confounds leave of values over the training rows (the last axis)."""
        residuals = train_values - self.predict(train_values, self.basis)
        # Rounding noise must not pass for signal when the confounds explain everything.
        left = np.linalg.norm(residuals, axis=-1)
        residuals[left <= _NEGLIGIBLE * np.linalg.norm(train_values, axis=-1)] = 0
        return residuals

    def predict(self, train_values: Floats, coordinates: Floats) -> Floats:
        mean = train_values.mean(axis=-1, keepdims=True)
        predicted: Floats = mean + (train_values - mean) @ self.basis @ coordinates.T
        return predicted

    def _centred_columns(self, rows: Ints) -> Floats:
        columns = [np.empty((len(rows), 0))]
        for confound in self._confounds:
            seen, values = confound.values[self._train], confound.values[rows, None]
            if confound.categorical:
                levels, counts = np.unique(seen, return_counts=True)
                one_hot = values == levels
                # An unseen category becomes a row of zeros, which is the average effect.
                columns.append((one_hot - counts / len(seen)) * one_hot.any(axis=1, keepdims=True))
            elif np.ptp(seen) > 0:
                columns.append(values - seen.mean())
        return np.hstack(columns)
