"""coefficients @ some rows of a matrix, in one pass that also measures each feature.

Fetching the rows from memory takes as long as multiplying them by a few coefficients. BLAS would do
one after the other; here the product of one block prefetches the next.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from relab_engine.arrays import Floats32, Ints
from relab_engine.fitting.compiled import arrays_among, kernel, prefetch
from relab_engine.fitting.layout import LINE, aligned_zeros

_MAPS, _LANES, _WIDTH = 4, 8, 24  # a tile of sums, which fills twelve registers
_COLUMNS, _INDEX = range(0, _WIDTH, _LANES), cgutils.intp_t
_REGISTER = ir.VectorType(ir.FloatType(), _LANES)
_FUSED = ["contract"]
_IN_CACHE = 50_000  # values that are fetched ahead
_MOST_MAPS = 100  # beyond it, BLAS is as quick


def can_combine(n_maps: int, n_features: int) -> bool:
    return 0 < n_maps <= _MOST_MAPS and n_features >= _WIDTH


def combined(matrix: Floats32, rows: Ints, coefficients: Floats32) -> tuple[Floats32, Floats32]:
    """The maps, and each feature's sum and sum of squares, all of the rows less the first."""
    (n_maps, n), n_features = coefficients.shape, matrix.shape[1]
    by_tile = np.pad(coefficients, ((0, -n_maps % _MAPS), (0, 0))).reshape(-1, _MAPS, n).mT.copy()
    maps = np.empty((len(by_tile) * _MAPS, n_features), np.float32)
    sums, starts = np.empty((2, n_features), np.float32), rows * n_features
    # The cache lines of the next few tiles, shared out over the steps of as many.
    n_tiles = max(2, _IN_CACHE // (n * _WIDTH))
    lines = np.add.outer(starts, n_tiles * _WIDTH + np.arange(0, n_tiles * _WIDTH + 1, LINE))
    n_steps = n_tiles * max(2, len(by_tile)) * n  # one group has too few, so it takes two turns
    ahead = lines.ravel()[np.arange(n_steps) * lines.size // n_steps].reshape(n_tiles, -1, n)
    _combine(matrix, starts, by_tile, ahead, aligned_zeros(n, _WIDTH), maps, sums)
    return maps[:n_maps], sums


@kernel
def _combine(
    matrix: Floats32,
    starts: Ints,
    by_tile: Floats32,
    ahead: Ints,
    panel: Floats32,
    maps: Floats32,
    sums: Floats32,
) -> None:
    for tile in range(-(-matrix.shape[1] // _WIDTH)):
        left, phase = min(tile * _WIDTH, matrix.shape[1] - _WIDTH), tile % len(ahead)
        _gather(matrix, starts, panel, sums, left)
        later = matrix[0, (tile - phase) * _WIDTH :]
        for turn in range(ahead.shape[1]):
            group = min(turn, len(by_tile) - 1)
            _multiply(by_tile[group], panel, later, ahead[phase, turn], maps[group * _MAPS :], left)


@intrinsic  # type: ignore[untyped-decorator]
def _gather(_: Any, matrix: Any, starts: Any, panel: Any, sums: Any, left: Any) -> Any:
    """The panel gets the rows from `left` on, less the first, and `sums` their two sums."""
    return types.void(matrix, starts, panel, sums, types.intp), _write_gather


@intrinsic  # type: ignore[untyped-decorator]
def _multiply(
    _: Any, coefficients: Any, panel: Any, later: Any, ahead: Any, maps: Any, left: Any
) -> Any:
    """maps[:, left:] = coefficients.T @ panel. Row i prefetches later[ahead[i]]."""
    return types.void(coefficients, panel, later, ahead, maps, types.intp), _write_multiply


class _Tile:
    """Writes the code for a few rows of sums, which Numba would not keep in registers."""

    def __init__(self, builder: Any, height: int) -> None:
        self._builder = builder
        self._sums = [
            [cgutils.alloca_once_value(builder, _REGISTER(None)) for _ in _COLUMNS]
            for _ in range(height)
        ]

    def pointers(self, array: Any, start: Any) -> list[Any]:
        """To a row's worth of the array."""
        places = (
            self._builder.gep(array.data, [self._builder.add(start, _INDEX(j))]) for j in _COLUMNS
        )
        return [self._builder.bitcast(place, _REGISTER.as_pointer()) for place in places]

    def load(self, array: Any, start: Any) -> list[Any]:
        return [self._builder.load(place, align=4) for place in self.pointers(array, start)]

    def store(self, values: Iterable[Any], array: Any, start: Any) -> None:
        for value, place in zip(values, self.pointers(array, start), strict=True):
            self._builder.store(value, place, align=4)

    def add(self, row: int, values: Iterable[Any]) -> None:
        for total, value in zip(self._sums[row], values, strict=True):
            self._builder.store(
                self._builder.fadd(self._builder.load(total), value, flags=_FUSED), total
            )

    def save(self, array: Any, left: Any) -> None:
        width = self._builder.extract_value(array.shape, 1)
        for row, totals in enumerate(self._sums):
            start = self._builder.add(left, self._builder.mul(width, _INDEX(row)))
            self.store(map(self._builder.load, totals), array, start)


def _write_gather(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    matrix, starts, panel, sums = arrays_among(context, builder, signature, arguments)
    tile, left = _Tile(builder, 2), arguments[-1]

    def row(i: Any) -> list[Any]:
        return tile.load(matrix, builder.add(left, builder.load(builder.gep(starts.data, [i]))))

    first = row(_INDEX(0))
    with cgutils.for_range(builder, starts.nitems) as loop:
        values = list(map(builder.fsub, row(loop.index), first, strict=True))
        tile.store(values, panel, builder.mul(loop.index, _INDEX(_WIDTH)))
        tile.add(0, values)
        tile.add(1, [builder.fmul(value, value, flags=_FUSED) for value in values])
    tile.save(sums, left)


def _write_multiply(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    coefficients, panel, later, ahead, maps = arrays_among(context, builder, signature, arguments)
    tile, everywhere = _Tile(builder, _MAPS), ir.VectorType(ir.IntType(32), _LANES)(None)
    with cgutils.for_range(builder, ahead.nitems) as loop:
        soon = builder.load(builder.gep(ahead.data, [loop.index]))
        prefetch(builder, builder.gep(later.data, [soon]))
        values = tile.load(panel, builder.mul(loop.index, _INDEX(_WIDTH)))
        for m in range(_MAPS):
            place = builder.add(builder.mul(loop.index, _INDEX(_MAPS)), _INDEX(m))
            coefficient = builder.load(builder.gep(coefficients.data, [place]))
            first = builder.insert_element(_REGISTER(None), coefficient, _INDEX(0))
            spread = builder.shuffle_vector(first, first, everywhere)
            tile.add(m, [builder.fmul(spread, value, flags=_FUSED) for value in values])
    tile.save(maps, arguments[-1])
