"""What each route to a tuned ridge takes."""

from relab_engine.fitting import Cost, Costs, Workload
from relab_engine.fitting.costs import DOUBLE, FLOP, eigh_seconds
from relab_engine.fitting.maps import stacked_gram_fits
from relab_engine.models.solvers.routes import RidgeRoute, is_logistic_on_gram, is_wide, ridge_route
from relab_engine.models.solvers.spectrum import gram_costs, spectrum_costs

_LANCZOS_STEPS, _FEW_PENALTIES = 65, 24  # as is usual


def ridge_costs(
    step: object, work: Workload, zscore_subjects: bool = False, iterations: float = 1
) -> Costs:
    """`iterations` scales those of the iterative solvers."""
    route = ridge_route(work.n_train, work.n_features, work.n_targets, work.n_folds)
    if work.binary:
        return gram_costs(work, zscore_subjects) | {step: _logistic(work, iterations)}
    if route is RidgeRoute.LANCZOS:
        return gram_costs(work, zscore_subjects) | {step: _lanczos(work, iterations)}
    return spectrum_costs(work, zscore_subjects) | {step: _on_spectrum(work, route)}


def _logistic(work: Workload, iterations: float) -> Cost:
    n, rank, sets = work.n_train, work.rank, work.n_folds + 1
    if is_wide(n, work.n_features) and is_logistic_on_gram(n, work.n_removed):
        each = 0.022 + sets * n * 7e-6 + iterations * n * n * (8e-8 + 9e-9 * sets)
    else:
        each = (
            0.01 + 4e-6 * sets * min(n, 400) + 2.2e-8 * (sets + 4) * n * rank + 8e-11 * n * rank**2
        )
    each *= 1 + 0.07 * work.n_removed**0.5
    return Cost(work.n_targets * each, (1500 * sets + (8 if rank == n else 24) * rank) * n)


def _lanczos(work: Workload, iterations: float) -> Cost:
    n, vectors = work.n_train, work.n_targets * work.n_folds
    steps = _LANCZOS_STEPS * iterations * (vectors > 0)
    step = 1e-4 + n * n * (3e-10 + 2.4 * FLOP * vectors) + 3e-8 * n * vectors
    solving = work.n_targets * (DOUBLE * n**3 / 3 + 5e-9 * n * n)
    return Cost(steps * step + solving, 16 * n * n + 4 * steps * n * vectors)


def _on_spectrum(work: Workload, route: RidgeRoute) -> Cost:
    n, k, rank, folds = work.n_train, work.n_targets, work.rank, work.n_folds
    seconds, size, once = 8 * DOUBLE * k * n * rank, 0.0, 0.0
    fold_size, few = n / max(folds, 1), _FEW_PENALTIES
    if not folds:
        return Cost(seconds)
    if route is RidgeRoute.REFITTING:
        seconds += folds * (2e-3 + eigh_seconds(rank)) + DOUBLE * n * rank * (
            6 * rank + 2.5 * k * few
        )
        size = 8 * few * k * fold_size + min(8 * rank**2 * folds, 1e8)
    elif route is RidgeRoute.FEW_PENALTIES:
        once = few * (
            1e-4 + n * rank * (1.3 * DOUBLE * fold_size + 2e-9) + 1.5e-10 * n * fold_size**2
        )
        seconds += once + k * few * n * (2.2 * DOUBLE * rank + 1.5e-10 * fold_size + 5e-9)
        size = 16 * n * (rank + few * fold_size) + 5e7
    else:
        seconds += 1e-4 * folds + 100 * DOUBLE * n * rank * (k + fold_size)
        seconds += 0.8e-8 * k * n * (20 + fold_size)
    if not work.writes_maps and work.is_half:  # the two halves' maps are compared
        seconds += min(
            2 * work.product(k), 1.5 * FLOP * n * n * work.n_features + 6 * DOUBLE * k * n * n
        )
        size += 150 * n * n * stacked_gram_fits(n, work.n_features)
    return Cost(seconds, size, reused=once)
