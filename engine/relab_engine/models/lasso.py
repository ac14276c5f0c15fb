"""The lasso, linear or logistic."""

import numpy as np

from relab_engine.models.problem import (
    GRID_SIZE,
    Fit,
    Problem,
    Tuning,
    first_minimum,
    pooled_loss,
    training_masks,
)
from relab_engine.models.solvers.edge_rows import edge_rows
from relab_engine.models.solvers.lasso_path import Path, follow

_GRID = 10 ** (-2 * np.arange(1, GRID_SIZE + 1) / GRID_SIZE)
_PATHS_IN_STEP, _PULLS_AT_ONCE = 128, 5_000_000


def fit(problem: Problem) -> Fit:
    design, targets = problem.design, problem.targets
    edges = edge_rows(design)
    masks, subjects = training_masks(problem.folds), np.arange(len(problem.folds))
    intercepts = targets.mean(axis=1, keepdims=True)
    largest = np.abs(edges.products(targets - intercepts)).max(axis=1)
    grids = np.outer(largest, _GRID / len(subjects))
    if problem.published_grid is not None:
        grids = np.tile(problem.published_grid / len(subjects), (len(targets), 1))

    weights = np.zeros((len(targets), design.n_edges), np.float32)
    train_scores = np.zeros_like(targets) + intercepts
    chosen = np.zeros(len(targets), np.int64)
    varying = np.flatnonzero(largest > 0)
    # Targets go in step too, as one large product with the edges beats several small ones.
    step = max(1, min(_PATHS_IN_STEP, _PULLS_AT_ONCE // design.n_edges) // len(masks))
    for batch in np.split(varying, range(step, len(varying), step)) if len(varying) else ():
        paths = {
            i: [Path(edges, targets[i], mask, problem.binary, grids[i]) for mask in masks]
            for i in batch
        }
        follow(edges, [path for own in paths.values() for path in own])
        for index, own in paths.items():
            held_out = np.array([path.scores for path in own])[problem.folds, :, subjects].T
            chosen[index] = first_minimum(pooled_loss(held_out, targets[index], problem.binary))
            rows, coefficients = own[-1].solutions[chosen[index]]
            intercepts[index], weights[index, rows[1:]] = coefficients[0], coefficients[1:]
            train_scores[index] = own[-1].scores[chosen[index], subjects]
    test_scores = intercepts + design.test_scores(weights)
    return Fit(weights, Tuning.of(grids, chosen), test_scores, train_scores)
