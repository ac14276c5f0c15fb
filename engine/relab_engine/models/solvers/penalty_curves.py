"""Ridge's predictions at every penalty of a grid, from those at a few of them.

Over the penalty a, a prediction is a constant plus terms c / (s + a), one for each eigenvalue s of
the training set. A rational function with poles at -s₁ … -sₘ that agrees with such a term at the
penalties a₀ … aₘ misses it by a share of exactly

    |∏ (a - aⱼ) / ∏ (a + sⱼ)| · |∏ (s - sⱼ) / ∏ (s + aⱼ)|

Each new penalty and pole goes where its factor is largest (Leja-Bagby points). Some 20 do for all.
"""

from typing import NamedTuple

import numpy as np

from relab_engine.arrays import Floats
from relab_engine.fitting.compiled import kernel

_EXACT = 1e-7  # the largest share that is missed
_EIGENVALUES_TRIED = 400


class Curves(NamedTuple):
    penalties: Floats  # the few
    mix: Floats  # (n_penalties, n_few): predictions over the grid are mix @ those at the few


def curves_over(penalties: Floats, lowest: float, highest: float) -> Curves:
    """For eigenvalues from `lowest` to `highest`."""
    eigenvalues = np.geomspace(
        lowest + penalties.min(), highest + penalties.min(), _EIGENVALUES_TRIED
    )
    eigenvalues = np.maximum(eigenvalues - penalties.min(), 0)
    few, poles = [penalties.min()], []
    by_penalty, by_eigenvalue = penalties - few[0], 1 / (eigenvalues + few[0])
    while np.abs(by_penalty).max() * np.abs(by_eigenvalue).max() > _EXACT:
        poles.append(eigenvalues[np.abs(by_eigenvalue).argmax()])
        by_penalty /= penalties + poles[-1]
        few.append(penalties[np.abs(by_penalty).argmax()])
        by_penalty *= penalties - few[-1]
        by_eigenvalue *= (eigenvalues - poles[-1]) / (eigenvalues + few[-1])
    chosen = np.array(few)
    return Curves(chosen, _mix(penalties, chosen, np.array(poles)))


@kernel
def _mix(penalties: Floats, few: Floats, poles: Floats) -> Floats:
    mix = np.ones((len(few), len(penalties)))
    for j, own in enumerate(few):
        for k, pole in enumerate(poles):
            other = few[k + (k >= j)]
            scale = (own + pole) / (own - other)
            for i, penalty in enumerate(penalties):
                mix[j, i] *= (penalty - other) / (penalty + pole) * scale
    return mix.T.copy()
