"""Held-out losses along a lasso path, each as exact as it takes to tell which is lowest.

Every other penalty is first solved roughly, and the rest are interpolated. Those whose loss could
then be the lowest are solved ever more finely, until one is left. After each stretch of
penalties, a product with all of X shows that no feature outside the working set was needed.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from relab_engine.arrays import Floats, Floats32, Ints
from relab_engine.fitting.compiled import kernel
from relab_engine.models.solvers.lasso_path import LassoPath
from relab_engine.models.solvers.primal_dual import PrimalDual, Problem, State

_ROUGHEST, _ROUGH, _FINEST = 8e-3, 2.4e-3, 2e-6  # tolerances, as shares of the loss
_SAFETY = 1.5  # on a doubt, before a penalty is ruled out
_KINKS = 0.1  # over √n: the doubt of an interpolated loss, as features enter and leave on the way
_FINER = 12  # at most, from one tolerance to the next
_STRETCH, _STRIDE = 4, 2  # penalties on one working set, and from one rough solution to the next
_LIKELY, _ALL_BUT_ACTIVE = 0.97, 0.985  # gradients, as shares of the penalty
_OVERLOOKED = 15  # tolerances. A gradient so far past the penalty must be in the working set
_FEWEST = 200  # features in a working set


def lockstep_losses(
    problem: Problem,
    grid: Floats,
    exact: list[LassoPath],
    losses: Floats,
    stop: Callable[[Floats], int | None],
) -> Floats:
    """Goes on from the sets' `exact` paths and their `losses`, of which there are at least two.

    `grid` holds l1 for each subject. `stop` tells how many losses count, once that is known.
    """
    path = _Path(problem, grid, exact, losses)
    while (end := stop(path.losses)) is None and len(path.losses) < len(grid):
        path.advance()
    while path.refine(end):
        pass
    return path.losses[:end]


class _Stretch(NamedTuple):
    places: range  # in the grid
    working: Ints  # all the features that finer solutions could need
    shares: Floats32
    components: Floats


class _Path:
    def __init__(
        self, problem: Problem, grid: Floats, exact: list[LassoPath], losses: Floats
    ) -> None:
        self._problem, self._grid, self.losses = problem, grid, losses
        places = len(losses) - 2, len(losses) - 1
        self._states = {place: _state_of(exact, place, problem) for place in places}
        self._earlier, self._latest = map(self._gradients, self._states.values())
        self._span = 1  # the penalties from the earlier gradients to the latest
        self._stretches: list[_Stretch] = []
        self._near = _above(_largest(self._latest, self._latest, 0.0, grid[places[1]])[0], _LIKELY)

    def advance(self) -> None:
        done, grid = len(self.losses), self._grid
        # Enough to tell the loss from the lowest, or from what is to come if it goes on falling.
        excess = self.losses[-1] / self.losses.min() - 1
        lead = max(excess / (2 * _SAFETY), _STRIDE * (self.losses[-2] / self.losses[-1] - 1))
        tolerance = np.clip(lead, _ROUGH, _ROUGHEST)
        end = min(done + _STRETCH, len(grid))
        # Gradients are nearly linear in the penalty.
        onward = (grid[done - 1] - grid[end - 1]) / (grid[done - 1 - self._span] - grid[done - 1])
        sizes, shares = _largest(self._latest, self._earlier, onward, grid[end - 1])
        working = np.union1d(self._states[done - 1].active, _above(sizes, _LIKELY))
        places = [*range(done - 1, end - 1, _STRIDE), end - 1]
        while True:
            solver = PrimalDual(self._problem, working, shares[working])
            self._solve_roughly(solver, places, tolerance)
            gradients = self._gradients(self._states[end - 1])
            sizes, shares = _largest(gradients, gradients, 0.0, grid[end - 1])
            near = _above(sizes, _LIKELY)
            if np.isin(np.flatnonzero(sizes > 1 + _OVERLOOKED * tolerance), working).all():
                break
            working = np.union1d(working, near)
        needed = np.unique(
            np.r_[self._near, near, *(self._states[p].active for p in range(done, end))]
        )
        self._stretches.append(
            _Stretch(range(done, end), needed, shares[needed], solver.components)
        )
        self._near = near
        self._earlier, self._latest, self._span = self._latest, gradients, end - done
        self.losses = np.r_[
            self.losses, [self._problem.loss(self._states[p].scores) for p in range(done, end)]
        ]

    def refine(self, end: int | None) -> bool:
        """The stretch of the roughest contender for the lowest loss. False once all is settled."""
        doubts = {p: self._states[p].doubt for p in self._contenders(end) if p in self._states}
        roughest = max(doubts.values(), default=0)
        if len(self._contenders(end)) == 1 or roughest <= _FINEST:
            return False
        best = min((p for p in doubts if doubts[p] > roughest / 2), key=self.losses.__getitem__)
        stretch = next(stretch for stretch in self._stretches if best in stretch.places)
        solver = PrimalDual(self._problem, stretch.working, stretch.shares, stretch.components)
        for place in sorted(doubts.keys() & stretch.places, key=self.losses.__getitem__):
            if doubts[place] > roughest / 2 and place in self._contenders(end):
                lead = self.losses[place] / self.losses[:end].min() - 1
                tolerance = np.clip(lead / (2 * _SAFETY), roughest / _FINER, roughest / 3)
                state = solver.solve(self._states[place], self._grid[place], tolerance)
                self._states[place], self.losses[place] = state, self._problem.loss(state.scores)
        return True

    def _contenders(self, end: int | None) -> list[int]:
        doubt = np.zeros(len(self.losses))
        doubt[list(self._states)] = [_SAFETY * state.doubt for state in self._states.values()]
        low, high = ((self.losses * (1 + side * doubt))[:end] for side in (-1, 1))
        return np.flatnonzero(low <= high.min()).tolist()

    def _solve_roughly(self, solver: PrimalDual, places: list[int], tolerance: float) -> None:
        states, working = self._states, solver.working
        kinks = _KINKS / np.sqrt(self._problem.targets.shape[1])
        for last, place in pairwise(places):
            start = _on_line(states[last - 1], states[last], place - last, working)
            states[place] = solver.solve(start, self._grid[place], tolerance)
            for between in range(last + 1, place):
                onward = (between - place) / (place - last)
                states[between] = _on_line(states[last], states[place], onward, working)
                states[between] = states[between]._replace(doubt=max(tolerance, kinks))

    def _gradients(self, state: State) -> Floats32:
        """Of all features, for each subject of a set: (n_sets, n_features)."""
        features, inner = self._problem.features, self._problem.inner
        residuals = self._problem.residuals(state.scores) / inner.masks.sum(axis=1, keepdims=True)
        return np.ascontiguousarray(features.rounded.times(inner.transposed_by_set(residuals)))


def _state_of(paths: list[LassoPath], place: int, problem: Problem) -> State:
    solutions = [path.solutions[place] for path in paths]
    working = np.unique(np.concatenate([rows[1:] for rows, _ in solutions]))
    weights = np.zeros((len(paths), len(working)), np.float32)
    for own, (rows, coefficients) in zip(weights, solutions, strict=True):
        own[np.searchsorted(working, rows[1:])] = (
            coefficients[1:] * problem.features.norms[rows[1:]]
        )
    scores = np.array([path.scores[place, : problem.targets.shape[1]] for path in paths])
    return State(working, weights, scores, doubt=0)


def _above(sizes: Floats32, floor: float) -> Ints:
    if len(sizes) > _FEWEST:
        return np.flatnonzero(sizes >= min(floor, np.partition(sizes, -_FEWEST)[-_FEWEST]))
    return np.arange(len(sizes))


def _on_line(before: State, last: State, onward: float, working: Ints) -> State:
    """Beyond the last by that share of the way between the two, or short of it if negative."""
    weights = last.weights_on(working)
    moved = weights + np.float32(onward) * (weights - before.weights_on(working))
    if onward > 0:
        moved[moved * weights <= 0] = 0
    return State(working, moved, last.scores + onward * (last.scores - before.scores))


@kernel
def _largest(
    latest: Floats32, earlier: Floats32, onward: float, penalty: float
) -> tuple[Floats32, Floats32]:
    """Each feature's largest gradient over the sets, and the share in which it is all but active.

    Gradients are first carried `onward` along their line, and divided by the penalty.
    """
    sizes, shares = np.zeros(latest.shape[1], np.float32), np.zeros(latest.shape[1], np.float32)
    further = np.float32(onward)
    scale, each = np.float32(1 / penalty), np.float32(1 / len(latest))
    so_far = sizes.copy()  # a maximum that is stored in place would not vectorise well
    for set_ in range(len(latest)):
        so_far, sizes = sizes, so_far
        for j in range(len(sizes)):
            size = abs(latest[set_, j] + further * (latest[set_, j] - earlier[set_, j])) * scale
            sizes[j] = size if size > so_far[j] else so_far[j]
            shares[j] += each if size > np.float32(_ALL_BUT_ACTIVE) else np.float32(0)
    return sizes, shares
