"""The design matrix X: a training set's features, preprocessed and centred."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from relab_engine.arrays import Floats, Floats32
from relab_engine.fitting.caching import Caching
from relab_engine.fitting.combat import ComBat
from relab_engine.fitting.combining import can_combine
from relab_engine.fitting.residuals import ConfoundRemoval
from relab_engine.fitting.rows import WIDE_BLOCK, Rows, Scaling, Step, reciprocal
from relab_engine.stats.confounds import ConfoundModel, Confounds


@dataclass(frozen=True, eq=False)
class Design(Caching):
    """X is (n_subjects, n_features). It is formed only block by block.

    Any other rows, such as a test set's, go through the preprocessing that was fitted on these.
    """

    rows: Rows  # as they leave the steps
    steps: tuple[Step, ...] = ()  # the preprocessing before the scaling
    zscore_subjects: bool = False
    zscore_features: bool = False  # after the subjects

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def n_features(self) -> int:
        return int(self.rows.matrix.shape[1])

    @property
    def block_width(self) -> int:
        return self.rows.block_width

    @property
    def has_cohort_gram(self) -> bool:
        """Whether X Xᵀ follows from a block of the cohort's Gram matrix."""
        return self.rows.gram is not None and not self.zscore_features

    @cached_property
    def scaling(self) -> Scaling:
        """The last step, which centres."""
        mean, sd = self._moments
        gain = reciprocal(sd) if self.zscore_features else np.ones_like(sd)
        return Scaling(self.zscore_subjects, mean, gain)

    @cached_property
    def inverse_sd(self) -> Floats32:
        """One over the SD of each column of X; 0 for a constant one."""
        sd = self._moments[1]
        return np.asarray(np.sign(sd) if self.zscore_features else reciprocal(sd))

    @property
    def with_zscored_subjects(self) -> Design:
        return self if self.zscore_subjects and not self.zscore_features else self._zscored_subjects

    def harmonized(self, confounds: Confounds) -> Design:
        return self._then(ComBat.fit(self.rows, confounds))

    def without_confounds(self, confounds: ConfoundModel) -> Design:
        return self._then(ConfoundRemoval(self.rows, confounds)) if confounds.basis.size else self

    def as_stored(self, coefficients: Floats) -> tuple[Rows, Floats]:
        """Rows to scale in place of `self.rows`, and the coefficients that give the same maps."""
        return (
            (self.rows, coefficients) if self.zscore_subjects else self.rows.as_stored(coefficients)
        )

    def blocks(self, width: int | None = None) -> Iterator[tuple[slice, Floats32]]:
        """X, some columns at a time. Each block overwrites the last."""
        return self.scaling.blocks(self.rows, width or self.block_width)

    def combine(self, coefficients: Floats) -> Floats32:
        """coefficients @ X: a map over the features for each row."""
        rows, coefficients = self.as_stored(coefficients)
        # Centred coefficients give the same maps however the features are shifted.
        single = (coefficients - coefficients.mean(axis=1, keepdims=True)).astype(np.float32, "C")
        unscaled = not (self.zscore_subjects or self.zscore_features)
        if unscaled and can_combine(len(single), self.n_features):
            return rows.combined(single)
        maps = np.empty((len(single), self.n_features), np.float32)
        for features, block in self.scaling.blocks(rows, self.block_width):
            np.matmul(single, block, out=maps[:, features])
        return maps

    def after_steps(self, rows: Rows) -> Rows:
        """Other subjects' rows, in the form of `self.rows`. Any copies stay with them."""
        for step in self.steps:
            rows = rows.cached(step.transform)
        return rows

    def values(self, rows: Rows | None = None) -> Floats:
        """The preprocessed features in full and uncentred: the training set's, or any others'."""
        rows = self.rows if rows is None else self.after_steps(rows)
        if not (self.steps or self.zscore_subjects or self.zscore_features):
            return rows.matrix[rows.index].astype(np.float64)
        values = self.scaling.apply(rows).astype(np.float64)
        return values if self.zscore_features else values + self.scaling.mean

    def scores(self, weights: Floats32, rows: Rows) -> Floats:
        """weights @ Zᵀ, where Z is `rows` preprocessed as X was: (n_maps, len(rows))."""
        scores = np.zeros((len(rows), len(weights)))
        for features, block in self.scaling.blocks(self.after_steps(rows), self.block_width):
            scores += block @ weights[:, features].T
        return scores.T

    def gram(self) -> Floats:
        """X Xᵀ."""
        if self.has_cohort_gram:
            gram = self.uncentred_gram(self.rows)
        else:
            gram = np.zeros((len(self), len(self)))
            for _, block in self.blocks(WIDE_BLOCK):
                gram += block @ block.T
        gram -= gram.mean(axis=0)
        gram -= gram.mean(axis=1, keepdims=True)
        return gram

    def shares_gram(self, rows: Rows) -> bool:
        return self.has_cohort_gram and rows.gram is self.rows.gram

    def gram_with(self, rows: Rows) -> Floats:
        """X Zᵀ, where Z is `rows` preprocessed as X was: (n_subjects, len(rows))."""
        if self.shares_gram(rows):
            gram = self.uncentred_gram(self.after_steps(rows))
            gram -= self._products_with_mean
            gram -= gram.mean(axis=0)
            return gram
        gram = np.zeros((len(self), len(rows)))
        other_blocks = self.scaling.blocks(self.after_steps(rows), WIDE_BLOCK)
        for (_, block), (_, other) in zip(self.blocks(WIDE_BLOCK), other_blocks, strict=True):
            gram += block @ other.T
        return gram

    def uncentred_gram(self, rows: Rows) -> Floats:
        """A block of the cohort's Gram matrix, which z-scoring changes by an outer product."""
        gram = self.rows.products(rows)
        if self.zscore_subjects:
            (shifts, gains), other = self.rows.shift_and_gain(True), rows.shift_and_gain(True)
            gram -= self.n_features * np.outer(shifts, other[0])
            gram *= np.outer(gains, other[1])
        return gram

    def forget_large(self, only: Callable[..., object] | None = None) -> None:
        super().forget_large(only)
        if "_zscored_subjects" in vars(self):
            self._zscored_subjects.forget_large(only)

    def _then(self, step: Step) -> Design:
        return Design(step.transform(self.rows), (*self.steps, step))

    @cached_property
    def _products_with_mean(self) -> Floats:
        return np.asarray(self.uncentred_gram(self.rows).mean(axis=1, keepdims=True))

    @cached_property
    def _zscored_subjects(self) -> Design:
        source = self._then(self.scaling) if self.zscore_features else self
        return replace(source, zscore_subjects=True)

    @cached_property
    def _moments(self) -> tuple[Floats32, Floats32]:
        return self.rows.feature_moments(self.zscore_subjects)
