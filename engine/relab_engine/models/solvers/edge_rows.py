"""A training half copied edge by edge, for the models that pass over it many times."""

from weakref import WeakKeyDictionary

import numpy as np

from relab_engine.arrays import Floats, Floats32
from relab_engine.models.design import Design
from relab_engine.models.solvers.layout import aligned_zeros, padded, transpose_into
from relab_engine.models.solvers.rounded import RoundedEdges


class EdgeRows:
    """The centred training half, with a row for each edge and a last one for the intercept."""

    def __init__(self, design: Design) -> None:
        self._n_subjects, self.count = len(design.train), design.n_edges
        self.rows = aligned_zeros(self.count + 1, padded(self._n_subjects))
        self.rows[-1, : self._n_subjects] = 1
        self.rounded = RoundedEdges(self._n_subjects, self.count)
        for edges, block in design.blocks():
            transpose_into(block, self.rows[edges])
            self.rounded.fill(edges, block)
        self.norms = self.rounded.norms[: self.count]

    def products(self, vectors: Floats) -> Floats32:
        """Each vector over the subjects, times every edge."""
        return vectors.astype(np.float32) @ self.rows[:-1, : self._n_subjects].T


_latest: WeakKeyDictionary[Design, EdgeRows] = WeakKeyDictionary()


def edge_rows(design: Design) -> EdgeRows:
    """Models share the copy, but it is large, so only one design's is kept."""
    if design not in _latest:
        _latest.clear()
        _latest[design] = EdgeRows(design)
    return _latest[design]
