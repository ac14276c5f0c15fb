"""vectors @ X in 16-bit integers, which takes under half the time of BLAS.

They are for screening. Each comes with a proven bound on its error, and callers compute exactly
whatever the bound leaves open.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from relab_engine.arrays import Floats, Floats32
from relab_engine.fitting.compiled import kernel
from relab_engine.fitting.layout import aligned_zeros
from relab_engine.models.solvers.tiles import (
    FEATURES,
    ONE,
    VECTORS,
    Shorts,
    multiply_half_tile,
    multiply_tile,
)
from relab_engine.models.solvers.unit_rows import UnitRows

Pairs = NDArray[np.int32]  # two shorts in each

_CHUNK = 256  # features that are rounded together
_CONSTANT = 1e-60  # a squared norm whose reciprocal root would overflow
_SINGLE_PRECISION = 1e-6  # allows for the scaling before and after


class RoundedFeatures:
    def __init__(self, n_subjects: int, n_features: int) -> None:
        n_tiles, n_pairs = -(-n_features // FEATURES), -(-n_subjects // 2)
        # A subject and the next lie side by side, since one instruction multiplies and adds both.
        self._tiles = aligned_zeros(n_tiles, n_pairs, FEATURES).view(np.int32)
        self.norms = np.zeros(n_tiles * FEATURES, np.float32)
        self._n_subjects, self._n_features, self._error = n_subjects, n_features, 0.0

    @classmethod
    def of_rows(cls, rows: UnitRows, norms: Floats32 | float = 1) -> RoundedFeatures:
        rounded = cls(rows.n_subjects, rows.count)
        _lay_out(rows.panels.view(np.int32), rounded._tiles)
        rounded.norms[: rows.count], rounded._error = norms, rows.error
        return rounded

    def times(self, vectors: Floats | Floats32) -> Floats32:
        """vectors @ X to three or four digits, for work that corrects its own errors."""
        _, ((_, products),) = self.products(vectors, self._n_features)
        return products[:, : self._n_features]

    def fill(self, features: slice, block: Floats32) -> None:
        """From subjects x features. A block starts at a multiple of 32 features."""
        tiles, norms = self._tiles[features.start // FEATURES :], self.norms[features.start :]
        self._error = max(self._error, _round_features(block, tiles, norms))

    def products(
        self, vectors: Floats | Floats32, width: int
    ) -> tuple[Floats32, Iterator[tuple[slice, Floats32]]]:
        """Each vector's error bound, and vectors @ X in blocks that overwrite each other.

        No product is further from the truth than that bound times the feature's norm.
        """
        shorts = np.zeros(
            (-(-len(vectors) // VECTORS) * VECTORS, 2 * self._tiles.shape[1]), np.int16
        )
        without_padding = np.ascontiguousarray(vectors[:, : self._n_subjects], np.float64)
        norms, errors = _round_vectors(without_padding, shorts)
        error_bound = norms * (errors + self._error + errors * self._error + _SINGLE_PRECISION)
        scales = (norms / ONE**2).astype(np.float32)
        return error_bound.astype(np.float32), self._blocks(shorts, scales, -(-width // FEATURES))

    def _blocks(
        self, shorts: Shorts, scales: Floats32, n_tiles: int
    ) -> Iterator[tuple[slice, Floats32]]:
        buffer = np.empty(len(scales) * n_tiles * FEATURES, np.float32)
        for first in range(0, len(self._tiles), n_tiles):
            tiles, start = self._tiles[first : first + n_tiles], first * FEATURES
            out = buffer[: len(scales) * len(tiles) * FEATURES].reshape(len(scales), -1)
            _multiply(shorts, scales, tiles, self.norms[start:], out)
            yield slice(start, start + out.shape[1]), out


@kernel
def _round_features(block: Floats32, tiles: Pairs, norms: Floats32) -> float:
    """Also fills `norms`. Returns the largest norm of the rounding error of a unit feature."""
    n_subjects, largest_error = len(block), 0.0
    both = np.empty(_CHUNK, np.int32)
    for start in range(0, block.shape[1], _CHUNK):
        width = min(_CHUNK, block.shape[1] - start)
        squares, errors = np.zeros(width), np.zeros(width, np.float32)
        for i in range(n_subjects):
            row = block[i, start:]
            for j in range(width):
                squares[j] += np.float64(row[j]) ** 2
        norms[start : start + width] = np.sqrt(squares)
        gains = np.where(squares > _CONSTANT, ONE / np.sqrt(squares), 0).astype(np.float32)
        both[:] = 0
        for pair in range(tiles.shape[1]):
            first, second = (
                block[2 * pair, start:],
                block[min(2 * pair + 1, n_subjects - 1), start:],
            )
            has_second = np.float32(2 * pair + 1 < n_subjects)
            for j in range(width):
                a, b = first[j] * gains[j], second[j] * gains[j] * has_second
                errors[j] += (np.rint(a) - a) * (np.rint(a) - a) + (np.rint(b) - b) * (
                    np.rint(b) - b
                )
                both[j] = (np.int32(np.rint(a)) & 0xFFFF) | (np.int32(np.rint(b)) << 16)
            for left in range(0, width, FEATURES):
                tile, values = tiles[(start + left) // FEATURES, pair], both[left:]
                for j in range(FEATURES):
                    tile[j] = values[j]
        largest_error = max(largest_error, errors.max())
    return float(np.sqrt(largest_error) / ONE)


@kernel
def _lay_out(panels: Pairs, tiles: Pairs) -> None:
    _, _, height, width = panels.shape
    for tile in range(len(tiles)):
        top, first = divmod(tile * FEATURES, height)
        for left in range(0, tiles.shape[1], width):
            rows, own = panels[top, left // width, first:], tiles[tile, left : left + width]
            for pair in range(len(own)):
                for j in range(FEATURES):
                    own[pair, j] = rows[j, pair]


@kernel
def _round_vectors(vectors: Floats, shorts: Shorts) -> tuple[Floats, Floats]:
    """Returns their norms, and those of their rounding errors at unit length."""
    norms, errors = np.empty(len(vectors)), np.empty(len(vectors))
    for v in range(len(vectors)):
        squares = missed = 0.0
        for i in range(vectors.shape[1]):
            squares += vectors[v, i] ** 2
        gain = ONE / np.sqrt(squares) if squares > 0 else 0.0
        for i in range(vectors.shape[1]):
            value = vectors[v, i] * gain
            shorts[v, i] = np.int32(np.rint(value))
            missed += (np.rint(value) - value) ** 2
        norms[v], errors[v] = np.sqrt(squares), np.sqrt(missed) / ONE
    return norms, errors


@kernel
def _multiply(
    vectors: Shorts, scales: Floats32, tiles: Pairs, norms: Floats32, out: Floats32
) -> None:
    sums = np.empty((VECTORS, FEATURES), np.int32)
    pace = -(-FEATURES * VECTORS // len(vectors))
    for tile in range(len(tiles)):
        features, norm = tiles[tile], norms[tile * FEATURES :]
        for top in range(0, len(out), VECTORS):
            # Each pass over this tile fetches its share of the next one from memory.
            ahead = features.size + top // VECTORS * len(features) * pace
            if len(out) - top > VECTORS // 2:
                multiply_tile(vectors[top:], features, sums, ahead, pace)
            else:
                multiply_half_tile(vectors[top:], features, sums, ahead, pace)
            for v in range(min(VECTORS, len(out) - top)):
                row, scale = out[top + v, tile * FEATURES :], scales[top + v]
                for j in range(FEATURES):
                    row[j] = np.float32(sums[v, j]) * scale * norm[j]
