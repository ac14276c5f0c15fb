"""How well the maps of two independent halves agree."""

import numpy as np

from relab_engine.arrays import Floats, Floats32
from relab_engine.models.maps import Maps, agreement
from relab_engine.stats.icc import ICC_OF
from relab_engine.studies.training import Metrics


def icc_metrics(weights: str, first: Maps, second: Maps) -> Metrics:
    sums, name = agreement(first, second), ICC_OF[weights]
    return {name: sums.icc, f"{name}_unscaled": sums.icc_unscaled}


def dice(first: Floats32, second: Floats32) -> Floats:
    """0 if one set of edges is empty, undefined if both are."""
    sizes = np.count_nonzero(first, axis=1) + np.count_nonzero(second, axis=1)
    overlap: Floats = 2 * np.count_nonzero(first * second, axis=1) / np.where(sizes, sizes, np.nan)
    return overlap


def consistency(a: list[Floats32], b: list[Floats32]) -> Floats:
    """Two models' ICC in the same half and in opposite halves: 2 draws x targets x 2 scopes."""
    return np.array(
        [np.c_[agreement(a[h], b[h]).icc, agreement(a[h], b[1 - h]).icc] for h in (0, 1)]
    )
