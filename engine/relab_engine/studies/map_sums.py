"""Sums of maps over many fits, from which the tables by feature and by node come."""

import numpy as np

from relab_engine.arrays import Floats, Floats32
from relab_engine.fitting.compiled import kernel
from relab_engine.part import Part
from relab_engine.records import (
    MAP_COUNTS,
    MAP_ONE,
    MAP_SELECTIONS,
    MAP_SQUARES,
    MAP_SUMS,
    NODE_MEANS,
    MapKey,
)

_SHIFT = 1.5 * 2**52


def add_maps(part: Part, key: MapKey, maps: list[Floats32], signed: list[Floats]) -> None:
    """Adds two maps of one target, each at unit norm. `signed` are their sums by node, if any.

    An empty map has no direction, so it counts only towards how often a feature is selected.
    """
    first, second = maps
    norms = _norm(first), _norm(second)
    sums = _sums(first, second, *(np.sqrt(len(first)) / (norm or np.inf) for norm in norms))
    if signed:
        part.add_means(NODE_MEANS, key, np.divide(signed, [[[n or np.nan]] for n in norms]))
    for stored, values in zip((MAP_SUMS, MAP_SQUARES, MAP_SELECTIONS), sums, strict=True):
        part.add_sum(stored, key, values)
    part.add_sum(MAP_COUNTS, key, np.array([len(maps), np.count_nonzero(norms)]))


@kernel
def _norm(weights: Floats32) -> float:
    squares = 0.0
    for j in range(len(weights)):
        squares += np.float64(weights[j]) ** 2
    return float(np.sqrt(squares))


@kernel
def _sums(
    first: Floats32, second: Floats32, first_scale: float, second_scale: float
) -> tuple[np.ndarray, ...]:
    """Of the values, of their squares, and of whether they are selected."""
    count = len(first)
    sums, squares = np.empty(count, np.int64), np.empty(count, np.int64)
    selections = np.empty(count, np.int8)
    for j in range(count):
        a, b = first[j] * first_scale, second[j] * second_scale
        sums[j] = _rounded(a * MAP_ONE) + _rounded(b * MAP_ONE)
        squares[j] = _rounded(a * a * MAP_ONE) + _rounded(b * b * MAP_ONE)
    for j in range(count):
        selections[j] = np.int8(first[j] != 0) + np.int8(second[j] != 0)
    return sums, squares, selections


@kernel
def _rounded(value: float) -> int:
    """The shift leaves the nearest whole number in the low bits. A cast would not vectorise."""
    return int(np.float64(value + _SHIFT).view(np.int64) - np.float64(_SHIFT).view(np.int64))
