"""Some features at unit length in 16-bit integers, a row each, for sums of a few of them."""

import numpy as np
from numpy.typing import NDArray

from relab_engine.arrays import Floats, Floats32, Ints
from relab_engine.fitting.compiled import kernel
from relab_engine.fitting.layout import aligned_zeros
from relab_engine.fitting.rows import reciprocal
from relab_engine.models.solvers.tiles import ONE, PANEL_ROWS, PANEL_WIDTH, Shorts, add_rows

_ROOM = 1.9  # 32 bits hold twice the product of two unit vectors


class UnitRows:
    """panels: (some features, some subjects, PANEL_ROWS, PANEL_WIDTH), padded with zeros

    error: the largest norm of a row's rounding error
    """

    def __init__(self, rows: Floats32, places: Ints, scales: Floats32, n_subjects: int) -> None:
        """Of rows[places], which `scales` bring to unit length."""
        self.count, self.n_subjects = len(places), n_subjects
        shape = -(-self.count // PANEL_ROWS), -(-n_subjects // PANEL_WIDTH)
        self.panels = aligned_zeros(*shape, PANEL_ROWS, PANEL_WIDTH // 2).view(np.int16)
        squares = np.zeros(n_subjects, np.float32)
        self.error = _round(rows, places, scales, self.panels, squares)
        # Weights are rounded at this length, so that no subject's sum overflows.
        room = _ROOM * ONE**2 / max(float(np.sqrt(squares.max())), 1) - np.sqrt(self.count) / 2
        self._longest = float(np.clip(room, 1, ONE))

    def sums(self, weights: Floats | Floats32) -> Floats:
        """weights @ rows to about three digits. Weights of 0 take no time."""
        norms = np.sqrt(np.vecdot(weights, weights), dtype=float)[:, None]
        sums = _sums(
            self.panels, np.rint(weights * (self._longest * reciprocal(norms))).astype(np.int16)
        )
        by_vector = sums.transpose(1, 0, 2).reshape(len(weights), -1)[:, : self.n_subjects]
        return np.asarray(by_vector * (norms / (self._longest * ONE)))


@kernel
def _round(
    rows: Floats32, places: Ints, scales: Floats32, panels: Shorts, squares: Floats32
) -> float:
    """Also adds up each subject's squares."""
    largest_error, shorts = 0.0, np.zeros(panels.shape[1] * PANEL_WIDTH, np.int16)
    for j in range(len(places)):
        row, gain, error = rows[places[j]], scales[j] * np.float32(ONE), np.float32(0)
        for i in range(len(squares)):
            value = row[i] * gain
            shorts[i] = np.int32(np.rint(value))
            error += (np.rint(value) - value) * (np.rint(value) - value)
            squares[i] += value * value
        largest_error = max(largest_error, float(error))
        top, place = divmod(j, PANEL_ROWS)
        for panel in range(panels.shape[1]):
            for i in range(PANEL_WIDTH):
                panels[top, panel, place, i] = shorts[np.uint64(panel * PANEL_WIDTH + i)]
    return float(np.sqrt(largest_error) / ONE)


@kernel
def _sums(panels: Shorts, weights: Shorts) -> NDArray[np.int32]:
    """(some subjects, n_vectors, PANEL_WIDTH)"""
    sums = np.zeros((panels.shape[1], len(weights), PANEL_WIDTH), np.int32)
    chosen = np.zeros((len(weights), PANEL_ROWS + 2), np.int32)
    nonzero = np.zeros(chosen.shape, np.int16)
    for top in range(len(panels)):
        for v in range(len(weights)):
            own, count = weights[v, top * PANEL_ROWS : (top + 1) * PANEL_ROWS], np.uint64(0)
            for j in range(len(own)):
                chosen[v, count], nonzero[v, count] = j, own[j]
                count += np.uint64(own[j] != 0)
            nonzero[v, count], chosen[v, -1] = 0, count + count % np.uint64(2)
        for panel in range(panels.shape[1]):
            add_rows(panels[top, panel], chosen, nonzero, sums[panel])
    return sums
