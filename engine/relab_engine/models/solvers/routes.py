"""Which solver suits a problem's shape. Fits and estimates of their cost both ask here.

No choice rests on timing, or on what else a run holds, so a fit always gives the same numbers.
"""

from enum import Enum, auto
from math import inf

SMALL_FOLD, _LARGE_FOLD = 16, 32  # subjects
_FEW_VALUES = 800  # targets x subjects
_FEWEST_FOR_LANCZOS = 400  # subjects
_FEWEST_FOR_GRAM, _FEWEST_WITH_CONFOUNDS = 120, 300  # subjects
_MOST_SETS = 64  # for paths in lockstep, each of which holds gradients of all features
_FEWEST_FOR_LOCKSTEP = 350  # subjects, and features


class RidgeRoute(Enum):
    """To the held-out errors of a continuous target."""

    LANCZOS = auto()  # a few targets in a large set: no decomposition
    IN_STEP = auto()  # small folds and few targets: all penalties side by side
    FEW_PENALTIES = auto()  # large folds or many targets: the other penalties follow from some
    REFITTING = auto()  # folds that are large beside the rank: each is decomposed anew


def is_wide(n_subjects: int, n_features: int) -> bool:
    """Then solvers work on the subjects' Gram matrix, and otherwise on principal components."""
    return n_subjects <= n_features


def ridge_route(n_subjects: int, n_features: int, n_targets: int, n_folds: int) -> RidgeRoute:
    # A decomposition costs as much as Lanczos' method on a vector for every twelve subjects.
    few = n_subjects >= max(_FEWEST_FOR_LANCZOS, 12 * n_targets * n_folds)
    if few and is_wide(n_subjects, n_features):
        return RidgeRoute.LANCZOS
    rank = min(n_subjects, n_features)
    return route_on_spectrum(n_subjects, rank, n_targets, n_subjects / max(n_folds, 1))


def route_on_spectrum(n_subjects: int, rank: int, n_targets: int, fold_size: float) -> RidgeRoute:
    if fold_size > max(_LARGE_FOLD, rank / 3):
        return RidgeRoute.REFITTING
    many = n_targets > max(2, _FEW_VALUES // n_subjects)
    if rank and (fold_size > SMALL_FOLD or many):
        return RidgeRoute.FEW_PENALTIES
    return RidgeRoute.IN_STEP


def is_logistic_on_gram(n_subjects: int, n_confounds: int) -> bool:
    """For a wide design. A small one is quicker in principal components."""
    return n_subjects >= (_FEWEST_WITH_CONFOUNDS if n_confounds else _FEWEST_FOR_GRAM)


def is_svr_on_gram(n_subjects: int, rank: int) -> bool:
    return n_subjects <= 2 * rank


def lockstep_from(n_subjects: int, n_features: int, n_folds: int, has_l2: bool) -> float:
    """The number of active features from which the inner sets of a path go on in lockstep."""
    if n_folds > _MOST_SETS:
        return inf
    if has_l2:
        return 30 if min(n_subjects, n_features) >= 60 else inf
    return 100 if min(n_subjects, n_features) >= _FEWEST_FOR_LOCKSTEP else inf
