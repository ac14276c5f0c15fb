"""Subjects' features, and their scaling.

A cohort's matrix is read in blocks that fit the processor's cache, and is never written to.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from relab_engine.arrays import Floats, Floats32, Ints
from relab_engine.fitting.caching import Caching
from relab_engine.fitting.combining import combined
from relab_engine.fitting.compiled import kernel
from relab_engine.fitting.layout import aligned_zeros
from relab_engine.stats.confounds import Confounds

WIDE_BLOCK = 4096  # features, for products of rows with rows
_TILE = 64  # features; blocks are whole tiles wide
_CACHE_SIZED_BLOCK = 100_000  # values
_NARROWEST_BLOCK = 256  # features


@dataclass(frozen=True, eq=False)
class Rows(Caching):
    """Some rows of a matrix of subjects x features."""

    matrix: Floats32
    index: Ints
    gram: Floats | None = None  # matrix @ matrix.T, where it is at hand
    confounds: Confounds = ()  # of these subjects

    @classmethod
    def of(cls, values: np.ndarray, confounds: Confounds = ()) -> Rows:
        matrix = np.ascontiguousarray(values, np.float32).view()
        matrix.flags.writeable = False  # like a cohort's matrix, so that kernels compile once
        return cls(matrix, np.arange(len(matrix)), None, confounds)

    def __len__(self) -> int:
        return len(self.index)

    def some(self, rows: Ints | slice) -> Rows:
        confounds = tuple(confound.of(rows) for confound in self.confounds)
        return replace(self, index=self.index[rows], confounds=confounds)

    @property
    def block_width(self) -> int:
        return max(_NARROWEST_BLOCK, _CACHE_SIZED_BLOCK // len(self) // _TILE * _TILE)

    def shift_and_gain(self, zscore: bool) -> tuple[Floats, Floats]:
        """What is subtracted from each subject's vector, and what then multiplies it."""
        return self._zscoring if zscore else self._as_they_are

    @cached_property
    def _zscoring(self) -> tuple[Floats, Floats]:
        return self.moments[0], reciprocal(self.moments[1])

    @cached_property
    def _as_they_are(self) -> tuple[Floats, Floats]:
        return np.zeros(len(self)), np.ones(len(self))

    @cached_property
    def moments(self) -> tuple[Floats, Floats]:
        """Each subject's mean and SD over the features."""
        return _subject_moments(self.matrix, self.index)

    def feature_moments(self, zscore: bool) -> tuple[Floats32, Floats32]:
        """Each feature's mean and SD over the subjects."""
        if zscore not in self._measured:
            by_subject = self.shift_and_gain(zscore)
            self._measured[zscore] = _feature_moments(self.matrix, self.index, *by_subject)
        return self._measured[zscore]

    @cached_property
    def _measured(self) -> dict[bool, tuple[Floats32, Floats32]]:
        return {}

    def combined(self, centred: Floats32) -> Floats32:
        """centred @ the rows of `as_stored`. It measures the features on the way."""
        maps, (sums, squares) = combined(self.matrix, self.index, centred)
        _to_moments(self.matrix[self.index[0]], len(self), sums, squares)
        self._measured[False] = sums, squares
        return maps

    def as_stored(self, coefficients: Floats) -> tuple[Rows, Floats]:
        """Rows that are quicker to read, and their coefficients for the same centred sums."""
        return self, coefficients

    def products(self, other: Rows) -> Floats:
        """Of each row with each of the other's, from the Gram matrix that they share."""
        assert self.gram is not None
        return _block(self.gram, self.index, other.index)

    def fill(self, block: Floats32, start: int, scaling: Scaling) -> None:
        """With the scaled features from `start` on."""
        by_subject = self.shift_and_gain(scaling.zscore_subjects)
        _gather(self.matrix, self.index, *by_subject, scaling.mean, scaling.gain, start, block)


class Step(Protocol):
    """Preprocessing that has been fitted on a training set."""

    def transform(self, rows: Rows) -> Rows: ...


@dataclass(frozen=True, eq=False)
class Scaling:
    """x -> (x - mean) * gain, where each subject's vector x may be z-scored first."""

    zscore_subjects: bool
    mean: Floats32
    gain: Floats32

    @classmethod
    def shifting(cls, by: Floats32, zscore_subjects: bool = False) -> Scaling:
        return cls(zscore_subjects, by, np.ones_like(by))

    def blocks(self, rows: Rows, width: int) -> Iterator[tuple[slice, Floats32]]:
        """The scaled rows, `width` features at a time. Each block overwrites the last."""
        for features, block in _empty_blocks(len(rows), len(self.mean), width):
            rows.fill(block, features.start, self)
            yield features, block

    def apply(self, rows: Rows) -> Floats32:
        ((_, whole),) = self.blocks(rows, len(self.mean))
        return whole

    def transform(self, rows: Rows) -> Rows:
        return Rows.of(self.apply(rows), rows.confounds)


def _empty_blocks(n_rows: int, n_features: int, width: int) -> Iterator[tuple[slice, Floats32]]:
    buffer = aligned_zeros(n_rows * min(width, n_features))
    for start in range(0, n_features, width):
        stop = min(start + width, n_features)
        yield slice(start, stop), buffer[: n_rows * (stop - start)].reshape(n_rows, -1)


def reciprocal(values: Any) -> Any:
    """0 in place of 1 / 0."""
    return np.divide(1, values, out=np.zeros_like(values), where=values > 0)


@kernel
def _gather(
    matrix: Floats32,
    rows: Ints,
    shift: Floats,
    scale: Floats,
    means: Floats32,
    gains: Floats32,
    start: int,
    block: Floats32,
) -> None:
    mean, gain = means[start:], gains[start:]
    for i in range(len(rows)):
        source = matrix[rows[i], start:]
        offset, factor = np.float32(shift[i]), np.float32(scale[i])
        for j in range(block.shape[1]):
            block[i, j] = ((source[j] - offset) * factor - mean[j]) * gain[j]


@kernel
def _feature_moments(
    matrix: Floats32, rows: Ints, shift: Floats, scale: Floats
) -> tuple[Floats32, Floats32]:
    # Differences from the first row keep the sums small, and a constant feature exactly constant.
    first = (matrix[rows[0]] - np.float32(shift[0])) * np.float32(scale[0])
    sums, squares = np.zeros_like(first), np.zeros_like(first)
    for i in range(1, len(rows)):
        source = matrix[rows[i]]
        offset, factor = np.float32(shift[i]), np.float32(scale[i])
        for j in range(len(first)):
            value = (source[j] - offset) * factor - first[j]
            sums[j] += value
            squares[j] += value * value
    _to_moments(first, len(rows), sums, squares)
    return sums, squares


@kernel
def _to_moments(first: Floats32, count: int, sums: Floats32, squares: Floats32) -> None:
    """Sums of the differences from the first row become means, and their squares become SDs."""
    for j in range(len(first)):
        mean = sums[j] / count
        sums[j] = first[j] + mean
        squares[j] = np.sqrt(max(squares[j] / count - mean * mean, 0.0))


@kernel
def _subject_moments(matrix: Floats32, rows: Ints) -> tuple[Floats, Floats]:
    means, sds = np.empty(len(rows)), np.empty(len(rows))
    for i in range(len(rows)):
        source = matrix[rows[i]]
        first, total, squares = np.float64(source[0]), 0.0, 0.0
        for j in range(len(source)):
            value = source[j] - first
            total += value
            squares += value * value
        mean = total / len(source)
        means[i] = first + mean
        sds[i] = np.sqrt(max(squares / len(source) - mean * mean, 0.0))
    return means, sds


@kernel
def _block(gram: Floats, rows: Ints, columns: Ints) -> Floats:
    block = np.empty((len(rows), len(columns)))
    for i in range(len(rows)):
        source = gram[rows[i]]
        for j in range(len(columns)):
            block[i, j] = source[np.uint64(columns[j])]
    return block
