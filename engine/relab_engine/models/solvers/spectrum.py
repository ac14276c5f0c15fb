"""The eigendecomposition that serves every penalty and target of a training half."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from relab_engine.arrays import Floats
from relab_engine.models.design import Design

_NEGLIGIBLE = 1e-12  # of the largest eigenvalue


@dataclass(frozen=True)
class Spectrum:
    """The Gram matrix of a centred design is vectors @ diag(values) @ vectors.T."""

    vectors: Floats  # subjects x rank
    values: Floats


def decompose(symmetric: Floats) -> Spectrum:
    values, vectors = eigh(symmetric, driver="evd", overwrite_a=True, check_finite=False)
    kept = values > _NEGLIGIBLE * values.max(initial=0)
    return Spectrum(np.ascontiguousarray(vectors[:, kept]), values[kept])


def spectrum_of(design: Design) -> Spectrum:
    """Decomposes on the side of subjects or of edges, whichever is smaller."""
    if len(design.train) <= design.n_edges:
        return decompose(design.gram())
    ((_, block),) = design.blocks(design.n_edges)
    rows = block - block.mean(axis=0, dtype=np.float64)
    by_edge = decompose(rows.T @ rows)
    return Spectrum(rows @ (by_edge.vectors / np.sqrt(by_edge.values)), by_edge.values)
