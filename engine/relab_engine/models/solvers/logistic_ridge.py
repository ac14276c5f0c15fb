"""Logistic ridge in all inner folds in lockstep, and the penalty with their lowest held-out loss.

    minimise  Σᵢ maskᵢ log(1 + exp(-(2yᵢ - 1)(b + xᵢw))) + (penalty / 2) ‖w‖²

The solution is a smooth function of the log penalty. So the path is solved roughly at every few
penalties and interpolated between them, and then exactly around each possible minimum.
The weakest penalties cost the most, and need the least precision where their loss is far too high.
"""

from functools import cache
from math import prod
from typing import NamedTuple

import numpy as np

from relab_engine.arrays import Floats
from relab_engine.fitting.tuning import first_minimum, pooled_loss
from relab_engine.models.solvers.newton import Newton
from relab_engine.models.solvers.newton_dual import DualNewton
from relab_engine.models.solvers.newton_primal import PrimalNewton
from relab_engine.models.solvers.routes import is_logistic_on_gram
from relab_engine.models.solvers.spectrum import Gram, GramMatrix
from relab_engine.stats.inner_sets import InnerSets

_SCORE_TOLERANCE, _ROUGH_TOLERANCE = 1e-6, 1e-2  # log odds
_PER_EXCESS, _ROUGHEST = 2, 1.0  # log odds: for each unit of mean loss above the lowest; at most
_ROUGH_STEP = 1.2  # at most, in the log of the penalty
_MARGIN = 0.01  # of the lowest loss. The rough path errs by 0.0001, and on awkward data 0.003
_EXTRAPOLATED_FROM, _INTERPOLATED_FROM = 4, 6  # points


class Tuned(NamedTuple):
    chosen: int
    reached: int  # the grid ends before any penalty at which a set does not converge
    coefficients: Floats  # of the whole set: the intercept, and then the dual ones


def tuned_logistic(gram: Gram, labels: Floats, inner: InnerSets, penalties: Floats) -> Tuned:
    """Penalties fall in equal ratios."""
    solver = _solver(gram, labels, inner)
    places, rough, held_out = _rough_path(solver, labels, penalties)
    if not places:
        return Tuned(0, 0, solver.as_dual(solver.empty_model()[-1]))
    mix = _interpolation(tuple(places))
    losses = pooled_loss(mix @ held_out, labels, binary=True)
    exact, solutions = np.full(len(losses), np.inf), {}
    beside = np.r_[np.inf, losses, np.inf]
    is_minimum = (losses < beside[:-2]) & (losses <= beside[2:])
    for place in np.flatnonzero(is_minimum & (losses <= losses.min() * (1 + _MARGIN))).tolist():
        while around := [
            i for i in range(max(0, place - 1), min(len(losses), place + 2)) if i not in solutions
        ]:
            for i in around:
                start = np.tensordot(mix[i], rough, axes=1)
                solution = solver.minimise(start, penalties[i], _SCORE_TOLERANCE)
                solutions[i] = (solution[0] if solution else start)[-1]
                exact[i] = pooled_loss(solution[1], labels, binary=True) if solution else np.inf
            place = min([place, *around], key=exact.__getitem__)
    chosen = int(first_minimum(exact)) if np.isfinite(exact).any() else min(solutions)
    return Tuned(chosen, len(losses), solver.as_dual(solutions[chosen]))


def logistic_at_last(gram: Gram, labels: Floats, inner: InnerSets, penalties: Floats) -> Tuned:
    """The whole set alone, at the last of the penalties."""
    solver = _solver(gram, labels, inner.whole())
    start = [solver.empty_model(), *_rough_path(solver, labels, penalties)[1]][-1]
    solution = solver.minimise(start, penalties[-1], _SCORE_TOLERANCE)
    coefficients = solver.as_dual((solution[0] if solution else start)[-1])
    return Tuned(len(penalties) - 1, len(penalties), coefficients)


def _solver(gram: Gram, labels: Floats, inner: InnerSets) -> Newton:
    n_subjects, n_covariates = inner.basis.shape
    if isinstance(gram, GramMatrix) and is_logistic_on_gram(n_subjects, n_covariates - 1):
        return DualNewton(gram, labels, inner)
    return PrimalNewton(gram.spectrum, labels, inner)


def _rough_path(
    solver: Newton, labels: Floats, penalties: Floats
) -> tuple[list[int], Floats, Floats]:
    """Some places in the grid, with every set's coefficients and the held-out scores at each."""
    stride = (
        max(1, int(_ROUGH_STEP / np.log(penalties[0] / penalties[1]))) if len(penalties) > 1 else 1
    )
    last = len(penalties) - 1
    places: list[int] = []
    path: list[Floats] = []
    held_out: list[Floats] = []
    tolerance, lowest = _ROUGH_TOLERANCE, np.inf
    for place in (*range(0, last, stride), last):
        start = solver.empty_model()
        if recent := tuple(earlier - place for earlier in places[-_EXTRAPOLATED_FROM:]):
            start = np.tensordot(_lagrange(recent), path[-len(recent) :], axes=1)
        while solution := solver.minimise(start, penalties[place], tolerance):
            loss = float(pooled_loss(solution[1], labels, binary=True)) / len(labels)
            used, tolerance, start = tolerance, _tolerance(loss - lowest), solution[0]
            if used <= 2 * tolerance:  # or else the loss has come down again
                break
        if not solution:
            break
        lowest = min(lowest, loss)
        places.append(place)
        path.append(solution[0])
        held_out.append(solution[1])
    return places, np.array(path), np.array(held_out)


def _tolerance(excess_loss: float) -> float:
    return min(max(_ROUGH_TOLERANCE, _PER_EXCESS * excess_loss), _ROUGHEST)


@cache
def _lagrange(offsets: tuple[int, ...]) -> Floats:
    """The weights that give a polynomial's value at 0 from its values at these offsets."""
    return np.array([prod(b / (b - a) for b in offsets if b != a) for a in offsets])


@cache
def _interpolation(places: tuple[int, ...]) -> Floats:
    """Each place of the grid as a mix of the nearest of these: (n_penalties, n_places)."""
    mix = np.zeros((places[-1] + 1, len(places)))
    for place, row in enumerate(mix):
        nearest = np.argsort(np.abs(np.subtract(places, place)), kind="stable")[:_INTERPOLATED_FROM]
        row[nearest] = _lagrange(tuple(places[i] - place for i in nearest))
    return mix
