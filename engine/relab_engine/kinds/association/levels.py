"""One target's association with the features of some subjects, at every level.

Each feature has the t of a linear model with the confounds, and a node or a network has the mean
of its features'. One set of permutations serves all levels. A level's family-wise p is the share of
permutations whose largest statistic is as large.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from relab_engine.arrays import Floats, Floats32, Ints
from relab_engine.fitting import FeatureSpace, Targets, TrainingSet
from relab_engine.fitting.compiled import kernel
from relab_engine.models.fdr import resampled_p, t_tests
from relab_engine.models.nbs import components
from relab_engine.models.univariate import t_statistics
from relab_engine.stats.significance import ALPHA, benjamini_hochberg
from relab_engine.studies.permutations import DRAWN_TOGETHER

_VALUES_AT_ONCE = 30_000_000
_TIE = 1e-5  # what single precision may put between equal statistics
_SIGNS = {"both": 0, "positive": 1, "negative": -1}


class Level(NamedTuple):
    statistic: Floats
    p: Floats
    q: Floats
    p_fwe: Floats


class Found(NamedTuple):
    levels: dict[str, Level]
    component_of: Ints  # each feature's, or -1
    component_signs: Ints


def level_names(space: FeatureSpace) -> dict[str, str]:
    """Of the features and of the space's coarser levels, as associations.csv has them."""
    if space.unit == "region":
        return {"features": "node", "networks": "network"}
    return {"features": "edge", "nodes": "node", "networks": "network_pair"}


def permutations_at_once(n_features: int) -> int:
    return DRAWN_TOGETHER * int(np.clip(_VALUES_AT_ONCE // n_features // DRAWN_TOGETHER, 1, 50))


@dataclass(frozen=True)
class AssociationTest:
    tail: str
    n_permutations: int
    threshold: float | None  # of components, if they are wanted

    def run(
        self, training: TrainingSet, binary: bool, versions: Callable[[range], Floats]
    ) -> Found:
        """`versions` gives the target and its permutations by number."""
        space, sign = training.space, _SIGNS[self.tail]
        threshold = self.threshold if space.unit == "edge" and space.nodes else None
        peaks: list[Floats] = []
        extents, means = [], []
        for t in self._t_values(training, binary, versions):
            if not peaks:
                observed = t[0].copy()
            peaks.append(_peaks(t, sign))
            means.append(space.means_by_level(t))
            if threshold:
                extents += [
                    np.bincount(self._components(row, space)[1]).max(initial=0) for row in t
                ]

        names = level_names(space)
        p = self._feature_p(training, Targets.of(versions(range(1)), binary))
        p_fwe = _share_as_large(np.concatenate(peaks), _directed(observed, sign))
        levels = {names["features"]: Level(observed.astype(float), p, benjamini_hochberg(p), p_fwe)}
        for level in means[0]:
            levels[names[level]] = _permutation_level(np.vstack([m[level] for m in means]), sign)
        if not threshold:
            return Found(levels, np.full(len(space), -1), np.empty(0, np.int64))

        passed, roots = self._components(observed, space)
        _, firsts, places, counts = np.unique(roots, True, True, True)
        order, component_of = np.argsort(-counts, kind="stable"), np.full(len(space), -1)
        component_of[passed] = np.argsort(order)[places]
        sizes, none = counts[order].astype(float), np.full(len(counts), np.nan)
        levels["component"] = Level(sizes, none, none, _share_as_large(np.array(extents), sizes))
        return Found(
            levels, component_of, np.sign(observed[passed[firsts[order]]]).astype(np.int64)
        )

    def _t_values(
        self, training: TrainingSet, binary: bool, versions: Callable[[range], Floats]
    ) -> Iterator[Floats32]:
        numbers, step = range(1 + self.n_permutations), permutations_at_once(len(training.space))
        for start in numbers[::step]:
            yield t_statistics(
                Targets.of(versions(numbers[start : start + step]), binary), training
            )

    def _components(self, t: Floats32, space: FeatureSpace) -> tuple[Ints, Ints]:
        """The edges beyond the threshold, and their components of like sign."""
        passed, signs = _beyond(t, np.float32(self.threshold or 0), _SIGNS[self.tail])
        return passed, components(passed, signs, *space.ends)

    def _feature_p(self, training: TrainingSet, target: Targets) -> Floats:
        """Features are too many for p-values by permutation, so they get those of `fdr`."""
        ((t, degrees),), sign = t_tests(training, target), _SIGNS[self.tail]
        p = 2 * stdtr(degrees, -np.abs(t))
        if (doubtful := p <= 2 * ALPHA).any():  # the others' would only rise further
            resampled = resampled_p(training, target, 0, doubtful).clip(max=1)
            p[doubtful] = np.maximum(p[doubtful], resampled)
        return np.asarray(np.where(sign * t > 0, p / 2, 1 - p / 2) if sign else p)


def _permutation_level(means: Floats, sign: int) -> Level:
    """means: (1 + n_permutations, n_entries), the observed ones first"""
    sds = means.std(axis=0)
    standardised = _directed((means - means.mean(axis=0)) / np.where(sds > 0, sds, np.inf), sign)
    p = np.mean(standardised >= standardised[0] - _TIE, axis=0)
    p_fwe = _share_as_large(standardised.max(axis=1), standardised[0])
    return Level(means[0], p, benjamini_hochberg(p), p_fwe)


def _directed(values: np.ndarray, sign: int) -> Floats:
    return np.asarray(sign * values if sign else np.abs(values), np.float64)


def _share_as_large(peaks: np.ndarray, observed: Floats) -> Floats:
    """The first of the peaks is the observed target's own."""
    return np.asarray((len(peaks) - np.searchsorted(np.sort(peaks), observed - _TIE)) / len(peaks))


def _peaks(t: Floats32, sign: int) -> Floats:
    highest, lowest = t.max(axis=1).astype(np.float64), t.min(axis=1).astype(np.float64)
    return np.asarray({1: highest, -1: -lowest, 0: np.maximum(highest, -lowest)}[sign])


@kernel
def _beyond(t: Floats32, threshold: np.float32, sign: int) -> tuple[Ints, np.ndarray]:
    passed, count = np.empty(len(t), np.int64), 0
    high = threshold if sign >= 0 else np.float32(np.inf)
    low = -threshold if sign <= 0 else np.float32(-np.inf)
    for j in range(len(t)):
        passed[count] = j  # kept only if it passes, which spares a branch
        count += (t[j] > high) | (t[j] < low)
    passed = passed[:count]
    return passed, np.sign(t[passed]).astype(np.int8)
