"""The network-based statistic. Weights are the signs of the edges in significant components."""

import numpy as np

from relab_engine.arrays import Floats, Floats32, Ints
from relab_engine.models.problem import Fit, Problem
from relab_engine.models.solvers.compiled import kernel
from relab_engine.models.univariate import RESOLUTION, freedom, unit_residuals
from relab_engine.stats.significance import ALPHA

_FIRST_BATCH, _BATCH = 256, 768  # permutations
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
        for tile, (edges, block) in zip(self._tiles, design.blocks(_TILE), strict=True):
            block -= basis @ (basis.T @ block)
            left = np.einsum("ij,ij->j", block, block) * design.inverse_sd[edges] ** 2
            scale = design.inverse_sd[edges] / np.sqrt(
                np.where(left > RESOLUTION * n_subjects, left, np.inf)
            )
            np.multiply(block, scale, out=tile[:, : len(scale)])

    def significant(self, target: Floats, rng: np.random.Generator) -> Floats32:
        residual = unit_residuals(self._confounds, target)
        (observed,) = self._correlations(residual[None].astype(np.float32))
        sizes = _component_sizes(observed, self._critical, *self._pairs)
        distinct = np.unique(sizes[sizes > 0])
        total = self._inference.permutations
        allowed = int(ALPHA * (1 + total) + 1e-9) - 1  # null values that may be as large
        as_large, done = np.zeros(len(distinct), np.int64), 0
        # A size is settled once the remaining permutations cannot change its verdict.
        while (unsettled := (as_large <= allowed) & (as_large + total - done > allowed)).any():
            count = min(_BATCH if done > _FIRST_BATCH else _FIRST_BATCH, total - done)
            shuffled = residual[self._inference.kinship.shuffles(count, rng)]
            nulls = unit_residuals(self._confounds, shuffled).astype(np.float32)
            largest = self._largest(nulls, distinct[unsettled][0], screen=done > 0)
            as_large += (largest[:, None] >= distinct).sum(axis=0)
            done += count
        signs: Floats32 = np.sign(observed[: self._n_edges]) * np.isin(
            sizes, distinct[as_large <= allowed]
        )
        return signs

    def _largest(self, nulls: Floats32, of_interest: int, screen: bool) -> Ints:
        """Largest component sizes, less those that are surely below `of_interest`."""
        if screen:  # no component has more edges than pass the threshold
            counts, products = (
                np.zeros((len(nulls), 2), np.int64),
                np.empty((len(nulls), _TILE), np.float32),
            )
            for tile in self._tiles:
                _count_beyond(np.matmul(nulls, tile, out=products), self._critical, counts)
            nulls = nulls[counts.max(axis=1) >= of_interest]
        sizes = (
            _component_sizes(r, self._critical, *self._pairs) for r in self._correlations(nulls)
        )
        return np.array([row.max() for row in sizes], np.int64)

    def _correlations(self, targets: Floats32) -> Floats32:
        products = np.empty((len(targets), len(self._tiles), _TILE), np.float32)
        np.matmul(targets, self._tiles, out=products.swapaxes(0, 1))
        return products.reshape(len(targets), len(self._tiles) * _TILE)


@kernel
def _count_beyond(products: Floats32, critical: np.float32, counts: Ints) -> None:
    for row in range(len(products)):
        above = below = np.float32(0)
        for j in range(products.shape[1]):
            above += np.float32(products[row, j] > critical)
            below += np.float32(products[row, j] < -critical)
        counts[row, 0] += int(above)
        counts[row, 1] += int(below)


@kernel
def _component_sizes(r: Floats32, critical: np.float32, first: Ints, second: Ints) -> np.ndarray:
    """For each edge, the number of edges in its component of like sign; 0 below the threshold."""
    passed, count = np.empty(len(first) + 1, np.int64), 0
    for j in range(len(first)):
        passed[count] = j
        count += abs(r[j]) > critical
    n_nodes = second[passed[:count]].max() + 1 if count else 0
    parents = np.arange(2 * n_nodes)  # a forest for each sign
    for j in passed[:count]:
        offset = n_nodes * (r[j] < 0)
        parents[_root(parents, offset + first[j])] = _root(parents, offset + second[j])
    totals, sizes = np.zeros(2 * n_nodes, np.int32), np.zeros(len(r), np.int32)
    for j in passed[:count]:
        sizes[j] = _root(parents, n_nodes * (r[j] < 0) + first[j])
        totals[sizes[j]] += 1
    for j in passed[:count]:
        sizes[j] = totals[sizes[j]]
    return sizes[: len(first)]


@kernel
def _root(parents: Ints, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node
