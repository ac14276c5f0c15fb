"""Where each pair of nodes lies in a vector of edges."""

from functools import lru_cache
from math import isqrt

import numpy as np

from relab_engine.arrays import Floats, Ints


def triangle_side(length: int) -> int | None:
    """The number of nodes with that many edges."""
    side = (1 + isqrt(1 + 8 * length)) // 2
    return side if side * (side - 1) // 2 == length else None


@lru_cache(maxsize=8)
def node_pairs(n_nodes: int) -> tuple[Ints, Ints]:
    first, second = np.triu_indices(n_nodes, 1)
    return first, second


def stored_places(n_nodes: int, order: str, diagonal: bool) -> Ints:
    """For each pair of nodes, its place in a stored vector."""
    places = np.full((n_nodes, n_nodes), -1)
    pairs = (
        np.triu_indices(n_nodes, 1 - diagonal)
        if order == "row"
        else np.tril_indices(n_nodes, diagonal - 1)
    )
    places[pairs] = np.arange(len(pairs[0]))
    return np.asarray(np.maximum(places, places.T))


def as_matrix(edges: Floats, n_nodes: int, kept: Ints | slice = slice(None)) -> Floats:
    """Symmetric, from the kept edges in row order. The other cells are NaN."""
    first, second = (nodes[kept] for nodes in node_pairs(n_nodes))
    matrix = np.full((n_nodes, n_nodes), np.nan)
    matrix[first, second] = matrix[second, first] = edges
    return matrix
