"""Halves, folds and test sets that keep every family on one side."""

import heapq

import numpy as np

from relab_engine.arrays import Bools, Floats, Ints
from relab_engine.stats.kinship import Kinship


def draw_halves(kinship: Kinship, size: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Sorted rows of two halves that add up to `size`, which is at most `largest_sample`."""
    wanted = ((size + 1) // 2, size // 2)
    families = rng.permutation(len(kinship.sizes))
    subjects = rng.permutation(len(kinship.family))
    if size <= len(families):
        _, first_seen = np.unique(kinship.family[subjects], return_index=True)
        drawn = subjects[first_seen][families[:size]]
        return np.sort(drawn[: wanted[0]]), np.sort(drawn[wanted[0] :])

    needed = int(np.searchsorted(np.cumsum(kinship.sizes[families]), size)) + 1
    for count in range(needed, len(families) + 1):  # more than needed only if they divide badly
        sides = _divide(kinship.sizes, families[:count])
        # Trimming takes from the last families drawn, so that the others stay whole.
        by_draw = subjects[
            np.argsort(np.argsort(families)[kinship.family[subjects]], kind="stable")
        ]
        first, second = (by_draw[np.isin(kinship.family[by_draw], side)] for side in sides)
        if len(first) >= wanted[0] and len(second) >= wanted[1]:
            return np.sort(first[: wanted[0]]), np.sort(second[: wanted[1]])
    raise ValueError(f"{size} subjects do not fit in two halves")


def largest_sample(kinship: Kinship) -> int:
    """The largest even sample size whose halves the families can fill."""
    _, smaller = _divide(kinship.sizes, np.arange(len(kinship.sizes)))
    return 2 * int(kinship.sizes[smaller].sum())


def draw_folds(kinship: Kinship, count: int, labels: Floats, rng: np.random.Generator) -> Ints:
    """Each subject's fold, from 0. `labels` has a 0/1 row for each binary target to spread."""
    rare = labels == (labels.mean(axis=1, keepdims=True) <= 0.5)
    rare = rare[np.argsort(-rare.sum(axis=1), kind="stable")]  # the rarest sorts last: first key
    carriers = [np.bincount(kinship.family, row) for row in rare]
    by_size = (rng.random(len(kinship.sizes)), *(-row for row in carriers), -kinship.sizes)
    # Size first gives the most even folds. If that strands a class, its carriers go first.
    for keys in (by_size, (*by_size, *(row == 0 for row in carriers))):
        order = np.lexsort(keys)
        fold_of_family = np.empty(len(order), np.int64)
        fold_of_family[order] = _deal(kinship.sizes[order], count)
        folds = fold_of_family[kinship.family]
        if classes_reach_training_sets(labels, folds).all():
            break
    return folds


def classes_reach_training_sets(labels: Floats, folds: Ints) -> Bools:
    """For each row of labels, whether both classes remain when any one fold is left out."""
    return np.array(
        [all(len(np.unique(folds[row == label])) > 1 for label in (0, 1)) for row in labels], bool
    )


def hold_out(kinship: Kinship, share: float, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Training rows in random order, family by family, and sorted test rows."""
    place = rng.permutation(len(kinship.sizes))[kinship.family]
    order = np.argsort(place, kind="stable")
    last_tested = place[order[max(1, round(share * len(order))) - 1]]
    return order[place[order] > last_tested], np.flatnonzero(place <= last_tested)


def _divide(sizes: Ints, families: Ints) -> tuple[Ints, Ints]:
    """Two sets of families with nearly as many members, the larger first."""
    families = families[np.argsort(-sizes[families], kind="stable")]
    side = _deal(sizes[families], 2)
    first, second = families[side == 0], families[side == 1]
    return (first, second) if sizes[first].sum() >= sizes[second].sum() else (second, first)


def _deal(sizes: Ints, n_piles: int) -> Ints:
    """Each family in turn joins the smallest pile; among equals, the one that waited longest."""
    piles = [(0, pile - n_piles, pile) for pile in range(n_piles)]
    dealt = []
    for turn, size in enumerate(sizes.tolist()):
        members, _, pile = piles[0]
        heapq.heapreplace(piles, (members + size, turn, pile))
        dealt.append(pile)
    return np.array(dealt, np.int64)
