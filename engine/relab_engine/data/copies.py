"""One scan under two IDs, which lets a model "predict" a test subject by recognising them.

Copies may differ by rounding. They are far closer to each other than to their next neighbours,
which twins are not.
"""

import hashlib
from collections.abc import Iterator
from itertools import islice
from typing import Protocol

import numpy as np
from scipy.spatial import KDTree

from relab_engine.arrays import Floats, Floats32, Ints
from relab_engine.data.connectomes.source import Connectomes
from relab_engine.errors import InputError

_NEIGHBOURS = 8
_GAP = 0.1  # the most that a copy's distance can be, as a share of the next neighbour's
_PROJECTED_GAP = 0.3  # the same with room for the projections' error
_IDENTICAL = 1e-6  # of the values
_FALSE_ALARMS = 1e-5  # in a cohort, which binds only when there are very few edges
_MOST_LISTED, _AT_ONCE = 100, 250


class Scans(Protocol):
    @property
    def projections(self) -> Floats32: ...

    def read(self, subjects: Ints) -> Floats32: ...


def refuse_copies(
    source: Connectomes, rows: Ints, kept: Ints, subjects: list[str], family: Ints
) -> None:
    """`rows` are the subjects' places in `source`, and `kept` the edges that they all have."""
    checked = hashlib.sha256(np.r_[len(rows), rows, family, kept]).digest()
    if checked in source.without_copies:
        return
    found: set[tuple[int, int]] = set()
    for a, b in copies(source, rows, kept, family):
        found.add((min(a, b), max(a, b)))
        if len(found) > _MOST_LISTED:
            break
    if found:
        pairs = (f"{subjects[a]} = {subjects[b]}" for a, b in islice(sorted(found), _MOST_LISTED))
        more = ", and more" if len(found) > _MOST_LISTED else ""
        raise InputError(
            f"{source.spec.path} holds the same scan under different IDs, so a model would be "
            "tested on what it was trained on. Remove one of each pair from the tables, or give "
            f"both the same ID in a family column. The pairs: {', '.join(pairs)}{more}."
        )
    source.without_copies.add(checked)


def copies(source: Scans, rows: Ints, kept: Ints, family: Ints) -> Iterator[tuple[int, int]]:
    """Pairs of copies in different families. Projections nominate them, and the edges decide."""
    projections = source.projections[rows].astype(np.float64)
    tree, count = KDTree(projections), min(1 + _NEIGHBOURS, len(rows))
    typical = np.median(np.linalg.norm(projections - np.median(projections, axis=0), axis=1))
    rounding = _IDENTICAL * np.linalg.norm(projections, axis=1)
    # The search is exhaustive within a third of the reach, and so takes next to no time.
    reach = _PROJECTED_GAP * typical + np.median(rounding)
    distances, near = tree.query(projections, count, eps=2, distance_upper_bound=reach)
    strangers = np.isfinite(distances) & (family.take(near, mode="clip") != family[:, None])
    suspects = np.flatnonzero(strangers.any(axis=1))
    gap = min(_GAP, (_FALSE_ALARMS / len(rows)) ** (1 / len(kept)))
    for subject, near in _beside_a_gap(tree, suspects, count, rounding):
        edges = source.read(rows[np.r_[subject, near]])[:, kept].astype(np.float64)
        for other in near[_copies_of_first(edges, gap)].tolist():
            if family[other] != family[subject]:
                yield subject, other


def _beside_a_gap(
    tree: KDTree, suspects: Ints, count: int, rounding: Floats
) -> Iterator[tuple[int, Ints]]:
    """Suspects whose projection has a far closer neighbour than the next, with their neighbours."""
    for start in range(0, len(suspects), _AT_ONCE):
        batch = suspects[start : start + _AT_ONCE]
        distances, near = tree.query(tree.data[batch], count)
        leaps = (distances[:, 1:-1] < _PROJECTED_GAP * distances[:, 2:]).any(axis=1)
        for i in np.flatnonzero(leaps | (distances[:, 1] <= rounding[batch])):
            yield int(batch[i]), near[i][near[i] != batch[i]]


def _copies_of_first(edges: Floats, gap: float) -> Ints:
    """The places, among the other rows, of the first row's copies."""
    differences, spread = np.abs(edges[1:] - edges[0]), np.ptp(edges, axis=0)
    # Each edge counts by its own spread, or a few large counts would decide.
    distances = differences @ (1 / np.where(spread > 0, spread, np.inf))
    order = np.argsort(distances)
    leaps = np.flatnonzero(distances[order[:-1]] < gap * distances[order[1:]])
    close = distances <= (distances[order[leaps[-1]]] if len(leaps) else -1)
    # Failed scans that are all near zero lie close together too, but do not look alike.
    alike = differences.mean(axis=1) < _GAP * np.abs(edges[0] - edges[0].mean()).mean()
    identical = (differences <= _IDENTICAL * np.abs(edges[0])).all(axis=1)
    return np.flatnonzero(identical | (close & alike))
