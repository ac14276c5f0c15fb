"""The network-based statistic. Weights are the signs of the edges in significant components."""

import numpy as np

from relab_engine.arrays import Floats, Floats32, Ints
from relab_engine.models.problem import Fit, Problem
from relab_engine.models.solvers.compiled import kernel
from relab_engine.models.univariate import RESOLUTION, freedom, unit_residuals
from relab_engine.stats.significance import ALPHA

_SMALLEST_BATCH, _BATCH = 128, 512  # permutations
_TILE = 256  # edges


def fit(problem: Problem) -> Fit:
    assert problem.inference is not None
    graph = _Graph(problem)
    pairs = zip(problem.targets, problem.inference.generators, strict=True)
    return Fit(np.array([graph.significant(target, rng) for target, rng in pairs], np.float32))


class _Graph:
    """Each edge's unit residual, so that a product with a target's is a partial correlation."""

    def __init__(self, problem: Problem) -> None:
        assert problem.inference is not None and problem.inference.pairs is not None
        self._inference, self._confounds = problem.inference, problem.confounds
        self._pairs, design = problem.inference.pairs, problem.design
        self._n_edges, n_subjects = design.n_edges, len(design.train)
        t = problem.inference.threshold
        self._critical = np.float32(t / np.sqrt(t * t + freedom(problem)))
        basis = problem.confounds.basis.astype(np.float32)
        self._tiles = np.zeros((-(-design.n_edges // _TILE), n_subjects, _TILE), np.float32)
        self._signs = np.empty((len(self._tiles), _BATCH, _TILE), np.int8)
        for tile, (edges, block) in zip(self._tiles, design.blocks(_TILE), strict=True):
            block -= basis @ (basis.T @ block)
            left = np.einsum("ij,ij->j", block, block) * design.inverse_sd[edges] ** 2
            scale = design.inverse_sd[edges] / np.sqrt(
                np.where(left > RESOLUTION * n_subjects, left, np.inf)
            )
            np.multiply(block, scale, out=tile[:, : len(scale)])

    def significant(self, target: Floats, rng: np.random.Generator) -> Floats32:
        residual = unit_residuals(self._confounds, target)
        self._threshold(residual[None])
        signs = self._signs[:, 0].ravel()[: self._n_edges].copy()
        sizes = _component_sizes(signs, *self._pairs)
        distinct = np.unique(sizes[sizes > 0])
        total = self._inference.permutations
        allowed = int(ALPHA * (1 + total) + 1e-9) - 1  # null values that may be as large
        as_large, done = np.zeros(len(distinct), np.int64), 0
        # A size is settled once the remaining permutations cannot change its verdict.
        while (unsettled := (as_large <= allowed) & (as_large + total - done > allowed)).any():
            hits = as_large[unsettled]
            until_rejected = (allowed + 1 - hits[-1]) * max(done, 1) / max(hits[-1], 1)
            until_accepted = total - done - allowed + hits[0]
            count = int(np.clip(min(until_rejected, until_accepted), _SMALLEST_BATCH, _BATCH))
            count = min(count, total - done)
            shuffled = residual[self._inference.kinship.shuffles(count, rng)]
            passing = self._threshold(unit_residuals(self._confounds, shuffled))
            # No component has more edges than pass the threshold.
            for row in np.flatnonzero(passing.max(axis=1) >= distinct[unsettled][0]):
                as_large += (
                    _component_sizes(self._signs[:, row].ravel(), *self._pairs).max() >= distinct
                )
            done += count
        return (signs * np.isin(sizes, distinct[as_large <= allowed])).astype(np.float32)

    def _threshold(self, targets: Floats) -> Ints:
        """Fills `_signs`, and returns each target's numbers of positive and negative edges."""
        narrow, products = targets.astype(np.float32), np.empty((len(targets), _TILE), np.float32)
        counts = np.zeros((len(targets), 2), np.int64)
        for tile, signs in zip(self._tiles, self._signs, strict=True):
            _mark(np.matmul(narrow, tile, out=products), self._critical, signs, counts)
        return counts


@kernel
def _mark(products: Floats32, critical: np.float32, signs: np.ndarray, counts: Ints) -> None:
    for row in range(len(products)):
        above = below = np.float32(0)
        for j in range(products.shape[1]):
            high, low = products[row, j] > critical, products[row, j] < -critical
            signs[row, j] = np.int8(high) - np.int8(low)
            above += np.float32(high)
            below += np.float32(low)
        counts[row, 0] += int(above)
        counts[row, 1] += int(below)


@kernel
def _component_sizes(signs: np.ndarray, first: Ints, second: Ints) -> np.ndarray:
    """For each edge, the number of edges in its component of like sign; 0 below the threshold."""
    passed, count = np.empty(len(first) + 1, np.uint32), np.uint32(0)
    for j in range(len(first)):
        passed[count] = j
        count += np.uint32(signs[j] != 0)
    n_nodes = second[passed[:count]].max() + 1 if count else 0
    parents = np.arange(2 * n_nodes)  # a forest for each sign
    for j in passed[:count]:
        offset = n_nodes * (signs[j] < 0)
        parents[_root(parents, offset + first[j])] = _root(parents, offset + second[j])
    for node in range(2 * n_nodes):
        parents[node] = _root(parents, node)
    totals, sizes = np.zeros(2 * n_nodes, np.int32), np.zeros(len(first), np.int32)
    for j in passed[:count]:
        sizes[j] = parents[n_nodes * (signs[j] < 0) + first[j]]
        totals[sizes[j]] += 1
    for j in passed[:count]:
        sizes[j] = totals[sizes[j]]
    return sizes


@kernel
def _root(parents: Ints, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node
