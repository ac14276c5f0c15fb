"""The network-based statistic. Weights are the signs of the edges in significant components.

Edges of one sign with |t| above the threshold form components. One is significant if
(1 + b) / (1 + B) ≤ 0.05, where b of B permutations give a component with as many edges.

A permutation counts only if that many edges pass at all. Most fall so far short on a random sample
of the edges that the rest need not be looked at.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from relab_engine.arrays import Floats, Floats32, Ints
from relab_engine.fitting import Cost, Costs, Fit, Model, Targets, TrainingSet, Workload
from relab_engine.fitting.compiled import kernel
from relab_engine.fitting.costs import FLOP
from relab_engine.models.solvers.packed import PackedFeatures, packing_costs
from relab_engine.models.solvers.rounded import RoundedFeatures
from relab_engine.models.univariate import RESOLUTION, degrees_of_freedom, unit_residuals
from relab_engine.stats.significance import ALPHA

Marks = NDArray[np.int8]  # an edge's sign: twice if it surely passes, once if it may, or else 0

_SMALLEST_BATCH, _BATCH = 126, 252  # permutations
_BLOCK = 256  # edges
_SAMPLES = (1 / 16, 1 / 8, 1 / 4)  # shares of the edges, each of which holds the one before
_FEWEST_TO_SAMPLE, _SMALLEST_SAMPLED = 8000, 700  # edges in all, and in the component
_CERTAINTY = 23  # a permutation that counts is overlooked with a chance below exp(-this)


@dataclass(frozen=True)
class NBS(Model):
    """Significant components of edges"""

    nbs_threshold: float = 2.0
    nbs_permutations: int = 5000

    gives = "detections"
    references = ("Zalesky A, Fornito A, Bullmore ET (2010). NeuroImage 53, 1197-1207.",)
    needs_pairs = True

    def fit(self, training: TrainingSet, targets: Targets) -> Fit:
        graph = _Graph(training, self.nbs_threshold)
        signs = [
            graph.significant(target, self.nbs_permutations, training.rng("nbs", name))
            for name, target in zip(targets.names, targets.values, strict=True)
        ]
        return Fit(np.array(signs))

    def words(self) -> str:
        return (
            f"the network-based statistic (Zalesky et al. 2010) at |t| > {self.nbs_threshold:g} "
            f"with {self.nbs_permutations:,} permutations"
        )

    def costs(self, work: Workload) -> Costs:
        each = 6e-8 * work.n_train + work.n_features * (0.7 * FLOP * work.n_train + 3e-10)
        return packing_costs(work) | {
            self: Cost(0.6 * work.n_targets * self.nbs_permutations * each)
        }


class _Edges(NamedTuple):
    rounded: RoundedFeatures
    limits: Floats

    def screen(self, targets: Floats, marks: Marks) -> Ints:
        """Fills `marks`. Returns how many edges of each sign may pass: (n_targets, 2)."""
        counts = np.zeros((len(targets), 2), np.int64)
        if len(targets):
            error_bounds, blocks = self.rounded.products(targets, _BLOCK)
            margins = error_bounds.max() * self.rounded.norms[: len(self.limits)]
            possibly, surely = ((self.limits + s * margins).astype(np.float32) for s in (-1, 1))
            for edges, products in blocks:
                _mark(products, possibly[edges], surely[edges], marks, edges.start, counts)
        return counts


class _Graph:
    """An edge passes where its product with a target's unit residual is beyond its limit."""

    def __init__(self, training: TrainingSet, t: float) -> None:
        self._exchangeable, self._confounds = training.exchangeable, training.confounds
        self._pairs, self._edges = training.space.ends, training.design.cached(PackedFeatures)
        squares = self._edges.norms.astype(np.float64) ** 2
        left = squares - np.sum(self._edges.products(self._confounds.basis.T) ** 2, axis=0)
        critical_r = t / np.sqrt(t * t + degrees_of_freedom(self._confounds))
        self._limits = critical_r * np.sqrt(np.where(left > RESOLUTION * squares, left, np.inf))
        self._marks = np.empty((_BATCH, self._edges.count), np.int8)
        self._all = _Edges(self._edges.rounded, self._limits)
        self._samples: list[_Edges] = []
        if (count := self._edges.count) >= _FEWEST_TO_SAMPLE:
            order = training.rng("nbs edges").permutation(count)
            for start, stop in pairwise([0, *(int(share * count) for share in _SAMPLES)]):
                own = np.sort(order[start:stop])
                rounded = RoundedFeatures.of_rows(self._edges.unit(own), self._edges.norms[own])
                self._samples.append(_Edges(rounded, self._limits[own]))

    def significant(self, target: Floats, total: int, rng: np.random.Generator) -> Floats32:
        residual = unit_residuals(self._confounds, target)
        self._all.screen(residual[None], self._marks)
        passed, signs, sizes = self._components(0, residual)
        distinct = np.unique(sizes)
        allowed = int(ALPHA * (1 + total) + 1e-9) - 1  # null values that may be as large
        as_large, done = np.zeros(len(distinct), np.int64), 0
        # A size is settled once the remaining permutations cannot change its verdict.
        while (unsettled := (as_large <= allowed) & (as_large + total - done > allowed)).any():
            hits = as_large[unsettled]
            until_rejected = (allowed + 1 - hits[-1]) * max(done, 1) / max(hits[-1], 1)
            until_accepted = total - done - allowed + hits[0]
            count = int(np.clip(min(until_rejected, until_accepted), _SMALLEST_BATCH, _BATCH))
            count = min(count, total - done)
            shuffled = residual[self._exchangeable.shuffles(count, rng)]
            shuffled = unit_residuals(self._confounds, shuffled)
            # No component has more edges than may pass the threshold.
            shuffled = self._could_reach(shuffled, size := distinct[unsettled][0])
            passing = self._all.screen(shuffled, self._marks).max(axis=1)
            for row in np.flatnonzero(passing >= size).tolist():
                as_large += self._components(row, shuffled[row])[2].max(initial=0) >= distinct
            done += count
        weights = np.zeros(self._edges.count, np.float32)
        weights[passed] = signs * np.isin(sizes, distinct[as_large <= allowed])
        return weights

    def _could_reach(self, targets: Floats, size: int) -> Floats:
        """Those for which so many edges of one sign could pass, by Chernoff's bound on samples."""
        counts, seen = np.zeros((len(targets), 2), np.int64), 0
        for sample in self._samples if size > _SMALLEST_SAMPLED else ():
            seen += len(sample.limits)
            expected = size * seen / self._edges.count
            counts += sample.screen(targets, self._marks)
            kept = counts.max(axis=1) >= expected - np.sqrt(2 * _CERTAINTY * expected)
            targets, counts = targets[kept], counts[kept]
        return targets

    def _components(self, row: int, target: Floats) -> tuple[Ints, Marks, Ints]:
        """The edges that pass for a screened target, their signs, and their components' sizes."""
        passed, signs = _settle(self._marks[row], self._edges.rows, self._limits, target)
        component = components(passed, signs, *self._pairs)
        return passed, signs, np.bincount(component)[component]


@kernel
def _mark(
    products: Floats32, possibly: Floats32, surely: Floats32, marks: Marks, start: int, counts: Ints
) -> None:
    for row in range(len(products)):
        row_marks, above, below = marks[row, start:], np.float32(0), np.float32(0)
        for j in range(len(possibly)):
            product = products[row, j]
            high, low = product > possibly[j], product < -possibly[j]
            sign = np.int8(high) - np.int8(low)
            row_marks[j] = 2 * sign if abs(product) > surely[j] else sign
            above += np.float32(high)
            below += np.float32(low)
        counts[row, 0] += int(above)
        counts[row, 1] += int(below)


@kernel
def _settle(marks: Marks, rows: Floats32, limits: Floats, target: Floats) -> tuple[Ints, Marks]:
    """The edges that pass, and their signs. Exact products decide where the marks do not."""
    marked, n_marked = np.empty(len(marks) + 1, np.int64), np.uint64(0)
    for j in range(len(marks)):  # without a branch to miss
        marked[n_marked] = j
        n_marked += np.uint64(marks[j] != 0)
    signs, count = np.empty(n_marked, np.int8), 0
    for j in marked[:n_marked]:
        sign = marks[j] // 2
        if abs(marks[j]) == 1:
            product = 0.0
            for i in range(len(target)):
                product += rows[j, i] * target[i]
            if abs(product) <= limits[j]:
                continue
            sign = 1 if product > 0 else -1
        marked[count], signs[count] = j, sign
        count += 1
    return marked[:count], signs[:count]


@kernel
def components(passed: Ints, signs: Marks, first: Ints, second: Ints) -> Ints:
    """For each passing edge, a number that it shares with its component of like sign."""
    # Each node counts twice, once for each sign.
    ends = 2 * first[passed] + (signs < 0), 2 * second[passed] + (signs < 0)
    parents = np.arange(ends[1].max() + 1 if len(passed) else 0)
    for edge in range(len(passed)):
        a, b = _root(parents, ends[0][edge]), _root(parents, ends[1][edge])
        parents[max(a, b)] = min(a, b)
    for node in range(len(parents)):
        parents[node] = parents[parents[node]]
    return parents[ends[0]]


@kernel
def _root(parents: Ints, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node
