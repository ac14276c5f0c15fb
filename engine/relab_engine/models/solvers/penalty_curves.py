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
    few, poles = _greedy_points(penalties, float(lowest), float(highest))
    return Curves(few, _mix(penalties, few, poles))


@kernel
def _greedy_points(penalties: Floats, lowest: float, highest: float) -> tuple[Floats, Floats]:
    least, steps = penalties.min(), np.linspace(0, 1, _EIGENVALUES_TRIED)
    ratios = np.exp(np.log((highest + least) / (lowest + least)) * steps)
    eigenvalues = np.maximum((lowest + least) * ratios - least, 0)
    few, poles, count = np.full(len(penalties), least), np.empty(len(penalties)), 1
    by_penalty, by_eigenvalue = penalties - least, 1 / (eigenvalues + least)
    while np.abs(by_penalty).max() * np.abs(by_eigenvalue).max() > _EXACT:
        pole = poles[count - 1] = eigenvalues[np.abs(by_eigenvalue).argmax()]
        by_penalty /= penalties + pole
        penalty = few[count] = penalties[np.abs(by_penalty).argmax()]
        by_penalty *= penalties - penalty
        by_eigenvalue *= (eigenvalues - pole) / (eigenvalues + penalty)
        count += 1
    return few[:count], poles[: count - 1]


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
