"""Choosing a value from a grid by the loss of held-out subjects, pooled over the inner folds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from relab_engine.arrays import Bools, Floats, Ints

GRID_SIZE = 100


class Tuning(NamedTuple):
    """For each target, the chosen value."""

    name: str
    value: Floats
    at_grid_edge: Bools
    settings: Sequence[str] = ()  # in words, where one number may not say it all

    @classmethod
    def of(cls, name: str, grids: np.ndarray, chosen: Ints, reached: Ints | int) -> Tuning:
        """From one grid for all targets, or a row for each. A grid ends where its path did."""
        grids = np.broadcast_to(grids, (len(chosen), grids.shape[-1]))
        at_edge = (chosen == 0) | (chosen == reached - 1)
        return cls(name, grids[np.arange(len(chosen)), chosen], at_edge)


class PastTuning(NamedTuple):
    """What a `Tuning` left in the table of fits."""

    value: Floats
    settings: Sequence[str] = ()


def pooled_loss(held_out_scores: Floats, target: Floats, binary: bool) -> Floats:
    """Log loss or squared error, summed over subjects (the last axis)."""
    if binary:
        losses = np.logaddexp(0, (1 - 2 * target) * held_out_scores)
    else:
        losses = (held_out_scores - target) ** 2
    pooled: Floats = losses.sum(axis=-1)
    return pooled


def first_minimum(losses: Floats) -> Ints:
    """Grids start at the simplest model, so ties, and differences of rounding, go to it."""
    lowest = losses.min(axis=-1, keepdims=True)
    chosen: Ints = np.argmax(losses <= lowest + 1e-12 * np.abs(lowest), axis=-1)
    return chosen
