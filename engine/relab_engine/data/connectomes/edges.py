"""From one subject's matrix, vector or time series to a vector of edges."""

from functools import lru_cache
from math import isqrt

import numpy as np

from relab_engine.arrays import Ints
from relab_engine.data import limits
from relab_engine.data.connectomes.forms import Content, Converted, Scan
from relab_engine.data.connectomes.series import correlate
from relab_engine.data.connectomes.triangle import node_pairs, triangle_side
from relab_engine.errors import InputError
from relab_engine.spec import ConnectomeSpec

_ASYMMETRY = 1e-4  # of the largest value: rounding, not direction


def convert(scans: list[Scan], spec: ConnectomeSpec) -> Converted:
    scan = scans[0]
    content = content_of(scan, spec)
    if content == "timeseries":
        return correlate(scans, spec)
    if len(scans) > 1:
        raise InputError(
            f"{scan.path} and {scans[1].path} are both connectomes of one subject. Narrow the "
            "pattern in path, or choose with runs."
        )
    if content == "vector":
        if scan.values.ndim > 1 and min(scan.values.shape) > 1:
            raise InputError(
                f'{scan.path}: content = "vector", but the shape is {scan.values.shape}.'
            )
        limits.check(scan.path, "edges", scan.values.size, limits.EDGES)
        return Converted(scan.values.ravel(), content)
    return Converted(_from_matrix(scan), content, scan.column_names or scan.row_names)


def content_of(scan: Scan, spec: ConnectomeSpec) -> Content:
    if stated := scan.content or spec.content:
        return stated
    values = scan.values
    side = isqrt(values.size)
    if values.ndim == 1 or 1 in values.shape:
        if side < 3 or side * side != values.size:
            return "vector"
        # Some lengths, such as 1,225, fit a triangle too. Symmetry tells.
        symmetric = undirected(values.reshape(side, side)) is not None
        return "matrix" if symmetric or not triangle_side(values.size) else "vector"
    if set(scan.column_names or ()) & set(scan.row_names or ()):
        return "matrix"
    if values.shape == (side, side) and (not spec.layout or undirected(values) is not None):
        return "matrix"
    return "timeseries"


def _from_matrix(scan: Scan) -> np.ndarray:
    values, side = scan.values, isqrt(scan.values.size)
    if side * side != values.size or (
        values.ndim > 1 and values.shape[0] not in (1, side, side**2)
    ):
        raise InputError(
            f"{scan.path}: a matrix of shape {values.shape} is not square. Is it cut short?"
        )
    limits.check(scan.path, "nodes", side, limits.NODES)
    values = values.reshape(side, side)
    if scan.column_names and scan.row_names and set(scan.column_names) == set(scan.row_names):
        values = values[[scan.row_names.index(name) for name in scan.column_names]]
    edges = undirected(values)
    if edges is None:
        raise InputError(
            f"{scan.path}: the {side} x {side} matrix is not symmetric, and relab reads undirected "
            'connectomes. If these are time series, set content = "timeseries" and layout.'
        )
    return edges


def undirected(matrix: np.ndarray) -> np.ndarray | None:
    """The edges of a matrix that is symmetric, or has one triangle empty."""
    above, below = _triangles(len(matrix))
    upper, lower = matrix.take(above), matrix.take(below)
    if np.array_equal(upper, lower):
        return upper
    upper, lower = (np.where(np.isfinite(half), half, np.nan) for half in (upper, lower))
    for kept, other in ((upper, lower), (lower, upper)):
        if not np.nan_to_num(other).any():
            return kept
    tolerance = _ASYMMETRY * np.nanmax(np.abs(upper))
    return upper if np.allclose(upper, lower, rtol=0, atol=tolerance, equal_nan=True) else None


@lru_cache(maxsize=2)
def _triangles(side: int) -> tuple[Ints, Ints]:
    first, second = node_pairs(side)
    return first * side + second, second * side + first
