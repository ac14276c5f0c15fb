"""Edge maps summed by node and by pair of networks, and sums of maps over many fits."""

from functools import cached_property

import numpy as np

from relab_engine.arrays import Floats, Floats32, Ints
from relab_engine.data.cohort import EdgeSet
from relab_engine.data.connectomes.triangle import node_pairs
from relab_engine.models.solvers.compiled import kernel
from relab_engine.part import EDGE_ONE, Part, SumKey

_FEWEST_NETWORKS = 3


class Anatomy:
    def __init__(self, edges: EdgeSet) -> None:
        assert edges.nodes is not None
        first, second = node_pairs(len(edges.nodes.names))
        self.pairs = first[edges.kept], second[edges.kept]
        networks, self._network_of = np.unique(edges.nodes.networks, return_inverse=True)
        self._n_networks = len(networks)

    def levels(self, maps: Floats32) -> tuple[Floats, dict[str, Floats]]:
        """Positive and negative sums (maps x 2 x nodes), and the maps at each coarser level."""
        signed, by_pair = _regional_sums(maps, *self.pairs, self._network_of, self._n_networks)
        edges_of_node, edges_of_pair = self._edge_counts
        levels = {"nodes": signed.sum(axis=1)[:, edges_of_node > 0]}
        if self._n_networks >= _FEWEST_NETWORKS:
            levels["networks"] = by_pair[:, edges_of_pair > 0] / edges_of_pair[edges_of_pair > 0]
        return signed, levels

    @cached_property
    def _edge_counts(self) -> tuple[Floats, Floats]:
        ones = np.ones((1, len(self.pairs[0])), np.float32)
        signed, by_pair = _regional_sums(ones, *self.pairs, self._network_of, self._n_networks)
        return signed[0, 0], by_pair[0]


def add_maps(part: Part, key: SumKey, maps: list[Floats32], signed: list[Floats] | None) -> None:
    """Adds one target's maps, each scaled to unit norm, to the sums behind the reports.

    An empty map has no direction, so it counts only towards how often an edge is selected.
    """
    sums, nonempty = np.zeros((3, len(maps[0])), np.int64), 0
    for half, weights in enumerate(maps):
        norm = _add_scaled(weights, sums)
        nonempty += norm > 0
        if signed is not None:
            part.add_mean(("regions", *key), signed[half] / (norm or np.nan))
    for name, values in zip(("sum", "squares", "selected"), sums, strict=True):
        part.add_sum(("edges", *key, name), values)
    part.add_sum(("edges", *key, "maps"), np.array([len(maps), nonempty]))


@kernel
def _add_scaled(weights: Floats32, sums: Ints) -> float:
    squares = 0.0
    for j in range(len(weights)):
        squares += np.float64(weights[j]) ** 2
    scale = np.sqrt(len(weights) / squares) if squares else 0.0
    for j in range(len(weights)):
        value = weights[j] * scale
        sums[0, j] += np.int64(np.rint(value * EDGE_ONE))
        sums[1, j] += np.int64(np.rint(value * value * EDGE_ONE))
        sums[2, j] += value != 0
    return float(np.sqrt(squares))


@kernel
def _regional_sums(
    maps: Floats32, first: Ints, second: Ints, network_of: Ints, n_networks: int
) -> tuple[Floats, Floats]:
    """Edges come in row order, so each node's edges to later nodes are one run."""
    n_nodes = len(network_of)
    signed, by_pair = np.zeros((len(maps), 2, n_nodes)), np.zeros((len(maps), n_networks**2))
    starts = np.searchsorted(first, np.arange(n_nodes + 1))
    spread = np.zeros(n_nodes, np.float32)
    for m in range(len(maps)):
        by_network = np.zeros((n_networks, n_nodes))
        for node in range(n_nodes):
            run = maps[m, starts[node] : starts[node + 1]]
            if len(run) < n_nodes - node - 1:  # some edges were dropped
                spread[:] = 0
                for j in range(len(run)):
                    spread[second[starts[node] + j]] = run[j]
                run = spread[node + 1 :]
            above, below = signed[m, 0, node + 1 :], signed[m, 1, node + 1 :]
            net, positive, negative = by_network[network_of[node], node + 1 :], 0.0, 0.0
            for j in range(len(run)):
                high = np.float64(run[j]) if run[j] > 0 else 0.0
                above[j] += high
                below[j] += run[j] - high
                net[j] += run[j]
                positive += high
                negative += run[j] - high
            signed[m, 0, node] += positive
            signed[m, 1, node] += negative
        for a in range(n_networks):
            for node in range(n_nodes):
                b = network_of[node]
                by_pair[m, min(a, b) * n_networks + max(a, b)] += by_network[a, node]
    return signed, by_pair
