"""X copied feature by feature, for the models that pass over it many times."""

import numpy as np

from relab_engine.arrays import Floats, Floats32, Ints
from relab_engine.fitting import Cost, Costs, Design, Workload
from relab_engine.fitting.layout import aligned_zeros, padded, transpose_into
from relab_engine.fitting.rows import reciprocal
from relab_engine.models.solvers.rounded import RoundedFeatures
from relab_engine.models.solvers.unit_rows import UnitRows


class PackedFeatures:
    """rows: (n_features + 1, n_subjects padded with zeros): Xᵀ, and last the intercept's ones"""

    is_large = True

    def __init__(self, design: Design) -> None:
        self._n_subjects, self.count = len(design), design.n_features
        self.rows = aligned_zeros(self.count + 1, padded(self._n_subjects))
        self.rows[-1, : self._n_subjects] = 1
        self.rounded = RoundedFeatures(self._n_subjects, self.count)
        for features, block in design.blocks():
            transpose_into(block, self.rows[features])
            self.rounded.fill(features, block)
        self.norms = self.rounded.norms[: self.count]

    def unit(self, features: Ints) -> UnitRows:
        return UnitRows(self.rows, features, reciprocal(self.norms[features]), self._n_subjects)

    def products(self, vectors: Floats) -> Floats32:
        """vectors @ X"""
        return vectors.astype(np.float32) @ self.rows[:-1, : self._n_subjects].T


def packing_costs(work: Workload) -> Costs:
    """It is held in 32 and in 16 bits."""
    return {PackedFeatures: Cost(3 * work.read, 6 * (work.n_train + 170) * work.n_features)}
