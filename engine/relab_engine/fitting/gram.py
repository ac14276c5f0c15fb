"""The Gram matrix of a whole cohort, which serves every split."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from relab_engine.arrays import Floats, Floats32
from relab_engine.fitting.rows import WIDE_BLOCK
from relab_engine.workers import one_thread

_PANEL = 256  # subjects


def cohort_gram(matrix: Floats32, threads: int = 1) -> Floats:
    """matrix @ matrix.T in double precision, so that any half can centre its own block."""
    gram = np.zeros((len(matrix), len(matrix)))
    height = max(_PANEL, len(matrix) // 16)

    def add_panel(block: Floats, top: int) -> None:
        panel = block[top : top + height]
        gram[top : top + height, :top] += panel @ block[:top].T
        gram[top : top + height, top : top + height] += panel @ panel.T

    # Fixed panels, not BLAS's own threads, so that no sum depends on the number of cores.
    with one_thread(), ThreadPoolExecutor(threads) as executor:
        for start in range(0, matrix.shape[1], WIDE_BLOCK):
            block = matrix[:, start : start + WIDE_BLOCK].astype(np.float64)
            list(executor.map(partial(add_panel, block), range(0, len(matrix), height)[::-1]))
    for top in range(height, len(matrix), height):
        gram[:top, top : top + height] = gram[top : top + height, :top].T
    return gram
