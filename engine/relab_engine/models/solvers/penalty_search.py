"""The search along a lasso path for the penalty with the lowest held-out loss."""

from functools import partial

import numpy as np

from relab_engine.arrays import Floats
from relab_engine.fitting.tuning import first_minimum, pooled_loss
from relab_engine.models.solvers.elastic_path import ElasticPath
from relab_engine.models.solvers.lasso_path import LassoPath
from relab_engine.models.solvers.lockstep_path import lockstep_losses
from relab_engine.models.solvers.primal_dual import Problem
from relab_engine.models.solvers.routes import lockstep_from

RISE, PATIENCE = 1.03, 20  # a path stops this far above its lowest loss, and this far past it
_FEWEST_MORE = 4  # penalties to solve between two looks at the loss


class PenaltySearch:
    """For one target's best penalty. Its paths are solved from outside, between two looks."""

    def __init__(
        self, problem: Problem, grid: Floats, stops_early: bool, known: int | None
    ) -> None:
        features, targets, inner, logistic, ridge_ratio = self._problem = problem
        self._grid, self._stop = grid, _early_stop if stops_early else lambda losses: None
        kind = partial(ElasticPath, ridge_ratio=ridge_ratio) if ridge_ratio else LassoPath
        sets = range(0 if known is None else len(targets) - 1, len(targets))
        self.paths = [kind(features, targets[s], inner, s, logistic, grid) for s in sets]
        self.chosen, self.reached, self.is_over = 0, 0, False
        shape = targets.shape[1], features.count, len(inner.members)
        self._handover = lockstep_from(*shape, has_l2=ridge_ratio > 0)
        if known is None:
            self._want(1 + PATIENCE if stops_early else len(grid))
        else:
            self._settle(known, len(grid))

    def _settle(self, chosen: int, reached: int) -> None:
        """It leaves only the whole set to solve."""
        self.chosen, self.reached, self.paths = chosen, reached, self.paths[-1:]
        self.paths[0].wanted = chosen + 1

    def look(self) -> None:
        solved = min(len(path.solutions) for path in self.paths)
        if len(self.paths) == 1:
            if solved <= self.chosen:  # it did not converge
                self.chosen, self.reached = max(solved - 1, 0), solved
            self.is_over = True
            return
        folds, subjects = self._problem.inner.folds, np.arange(self._problem.targets.shape[1])
        scores = np.array([path.scores[:solved] for path in self.paths])
        held_out, observed = scores[folds, :, subjects].T, self._problem.targets[folds, subjects]
        losses = pooled_loss(held_out, observed, self._problem.logistic)
        end, whole = self._stop(losses), self.paths[-1]
        self.is_over = end is not None or solved < whole.wanted or solved == len(self._grid)
        if solved:
            self.chosen, self.reached = int(first_minimum(losses[:end])), len(losses[:end])
        if not self.is_over and whole.n_active > self._handover:
            try:
                losses = lockstep_losses(self._problem, self._grid, self.paths, losses, self._stop)
                self._settle(int(first_minimum(losses)), len(losses))
                return
            except np.linalg.LinAlgError:  # the exact paths go on instead
                self._handover = np.inf
        self._want(max(solved + _FEWEST_MORE, self.chosen + 1 + PATIENCE))

    def _want(self, count: int) -> None:
        if np.isfinite(self._handover):
            # The nearer the handover, the sooner the next look.
            solved, active = len(self.paths[-1].solutions), self.paths[-1].n_active
            count = min(count, solved + _FEWEST_MORE * (1 if 4 * active > self._handover else 2))
        for path in self.paths:
            path.wanted = count


def _early_stop(losses: Floats) -> int | None:
    """How many of the penalties count, if the path stops among them."""
    best = 0
    for place, loss in enumerate(values := losses.tolist()):
        if loss < values[best]:
            best = place
        if place - best >= PATIENCE and loss >= RISE * values[best]:
            return place + 1
    return None
