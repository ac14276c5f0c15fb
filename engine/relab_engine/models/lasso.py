"""The lasso: minimise mean loss + alpha ‖w‖₁. The loss is half the squared error, or log loss."""

from itertools import batched

import numpy as np

from relab_engine.fitting import Cost, Costs, Model, Predictor, Targets, TrainingSet, Workload
from relab_engine.fitting.tuning import GRID_SIZE, Tuning
from relab_engine.method_changes import Change
from relab_engine.models.solvers.lasso_path import solve_paths
from relab_engine.models.solvers.packed import PackedFeatures, packing_costs
from relab_engine.models.solvers.penalty_search import PATIENCE, RISE, PenaltySearch
from relab_engine.models.solvers.primal_dual import Problem

_GRID = 10 ** (-2 * np.arange(1, GRID_SIZE + 1) / GRID_SIZE)  # of the alpha that empties the model
_PATHS_IN_STEP, _VALUES_AT_ONCE = 128, 5_000_000
_ON_NOISE, _ON_STRONG_SIGNAL = 0.45, 1.4  # a path's work, beside that on a usual target

EARLY_STOP = Change(
    4,
    "the paths of the lasso and the elastic net now stop early",
    f"Its path of penalties stopped once the held-out loss was {RISE - 1:.0%} above its minimum "
    f"and {PATIENCE} values past it.",
    if_published=False,
)


class Lasso(Model):
    """Sparse regression that keeps few features"""

    tunes = "the penalty"
    logistic = takes_published_grid = True
    changes = (EARLY_STOP,)

    def fit(self, training: TrainingSet, targets: Targets) -> Predictor:
        design, n_sets = training.design, len(training.inner.masks)
        features = design.cached(PackedFeatures)
        largest = np.abs(features.products(targets.centred)).max(axis=1)
        grids = np.outer(largest, _GRID / len(design) / self._l1_share)
        if training.published_grid is not None:
            grids = np.tile(training.published_grid / len(design), (len(targets), 1))
        known = targets.places_in(grids)
        # A large mean would drown the residuals.
        offsets = np.zeros_like(targets.means) if targets.binary else targets.means

        weights = np.zeros((len(targets), design.n_features), np.float32)
        intercepts = targets.means.copy()
        train_scores = np.zeros_like(targets.values) + targets.means
        chosen, reached = np.zeros(len(targets), np.int64), np.full(len(targets), grids.shape[1])
        # Targets go in step too, as one large product with X beats several small ones.
        largest_array = max(design.n_features, min(len(design), design.n_features) ** 2 // 8)
        step = min(_PATHS_IN_STEP, _VALUES_AT_ONCE // largest_array) // n_sets
        for batch in batched(np.flatnonzero(largest > 0).tolist(), max(1, step), strict=False):
            searches = {}
            for row in batch:
                by_set = training.target_by_set(targets.values[row] - offsets[row])
                problem = Problem(
                    features, by_set, training.inner, targets.binary, self._ridge_ratio
                )
                searches[row] = PenaltySearch(
                    problem,
                    grids[row] * self._l1_share,
                    stops_early=training.published_grid is None,
                    known=None if known is None else int(known[row]),
                )
            while going := [search for search in searches.values() if not search.is_over]:
                solve_paths(features, [path for search in going for path in search.paths])
                for search in going:
                    search.look()
            for row, search in searches.items():
                chosen[row], reached[row], whole = search.chosen, search.reached, search.paths[-1]
                if reached[row]:
                    places, coefficients = whole.solutions[chosen[row]]
                    intercepts[row] = offsets[row] + coefficients[0]
                    weights[row, places[1:]] = coefficients[1:]
                    train_scores[row] = offsets[row] + whole.scores[chosen[row], : len(design)]
        tuning = Tuning.of("alpha", grids, chosen, reached)
        return Predictor(weights, design, intercepts, train_scores, tuning)

    @property
    def _l1_share(self) -> float:
        return 1.0

    @property
    def _ridge_ratio(self) -> float:
        return 1 / self._l1_share - 1

    def words(self) -> str:
        return "the lasso"

    def costs(self, work: Workload) -> Costs:
        n, p, sets = work.n_train, work.n_features, work.n_folds + 1
        usual = work.n_targets * max(sets, 2) * self._path_seconds(work)
        most = usual * (work.shuffled * _ON_NOISE + (1 - work.shuffled) * _ON_STRONG_SIGNAL)
        in_step = min(max(sets, _VALUES_AT_ONCE / p), sets * work.n_targets)
        size = in_step * (16 * p + 1600 * n) + self._working_bytes(work) + 16 * work.rank**2
        return packing_costs(work) | {self: Cost(most, size, spared=most - usual * _ON_NOISE)}

    def _working_bytes(self, work: Workload) -> float:
        return 30 * work.n_train * min(work.n_features, 5 * work.n_train)

    def _path_seconds(self, work: Workload) -> float:
        n, p = work.n_train, work.n_features
        active = n * p / (n + p)  # at the smallest penalty
        solving = 4e-4 + 3.2e-8 * n * active * (1 + p / 1e5)
        return solving * (2.3 if work.binary else 1) + p * (2e-8 + 4e-10 * n)
