"""From one subject's matrix, vector or time series to a vector of edges."""

from functools import lru_cache
from math import isqrt

import numpy as np

from relab_engine.arrays import Ints
from relab_engine.data import limits
from relab_engine.data.connectomes.edge_lists import all_nodes, as_square, seems_edge_list
from relab_engine.data.connectomes.forms import Content, Converted, Scan, other_nodes
from relab_engine.data.connectomes.series import correlate, could_be_series
from relab_engine.data.connectomes.triangle import (
    node_pairs,
    of_empty_nodes,
    places_of,
    triangle_side,
)
from relab_engine.data.ids import folded
from relab_engine.errors import InputError
from relab_engine.spec import ConnectomeSpec

_ASYMMETRY = 1e-4  # of the largest value: rounding, not direction


def convert(scans: list[Scan], spec: ConnectomeSpec) -> Converted:
    content = content_of(scans[0], spec)
    if content == "timeseries":
        return correlate(scans, spec)
    if len(scans) > 1 and not spec.average_runs:
        raise InputError(
            f"{scans[0].path} and {scans[1].path} are both connectomes of one subject. If they are "
            "runs, set average_runs = true. Otherwise narrow the pattern in path, or choose with "
            "runs.",
            ("average_runs",),
        )
    runs = [_one_run(scan, content, spec) for scan in scans]
    return runs[0] if len(runs) == 1 else _averaged(runs, scans)


def _one_run(scan: Scan, content: Content, spec: ConnectomeSpec) -> Converted:
    if content == "edge_list":
        matrix, names = as_square(scan)
        return Converted(_from_matrix(Scan(scan.path, matrix), spec), content, names)
    if content == "matrix":
        return Converted(_from_matrix(scan, spec), content, scan.column_names or scan.row_names)
    if scan.values.ndim > 1 and min(scan.values.shape) > 1:
        raise InputError(
            f'{scan.path}: content = "vector", but the shape is {scan.values.shape}.', ("content",)
        )
    limits.check(scan.path, "edges", scan.values.size, limits.EDGES)
    return Converted(scan.values.ravel(), content)


def _averaged(runs: list[Converted], scans: list[Scan]) -> Converted:
    """An edge that is missing in any run is missing."""
    first, names, aligned = runs[0], runs[0].names, list[np.ndarray]()
    if first.content == "edge_list":
        names = all_nodes({name for run in runs for name in run.names or ()}, None)
    for run, scan in zip(runs, scans, strict=True):
        values = run.values.astype(np.float64)
        if first.content == "edge_list" or sorted(run.names or ()) == sorted(names or ()):
            if names and run.names:
                wanted, own = ([folded(name) for name in listed] for listed in (names, run.names))
                values = np.r_[values, 0][places_of(wanted, own)]
        elif run.names != names:
            values = values[:0]
        if not len(values) or (aligned and len(values) != len(aligned[0])):
            raise other_nodes(scans[0], scan)
        values[of_empty_nodes(values, in_row_order=first.content != "vector")] = np.nan
        aligned.append(values)
    return Converted(np.mean(aligned, axis=0), first.content, names)


def content_of(scan: Scan, spec: ConnectomeSpec) -> Content:
    if stated := scan.content or spec.content:
        return stated
    if seems_edge_list(scan):
        raise InputError(
            f"{scan.path} looks like a list of edges: node, node and weight. If it is, set "
            'content = "edge_list".',
            ("content",),
        )
    values = scan.values
    side = isqrt(values.size)
    if values.ndim == 1 or 1 in values.shape:
        if side < 3 or side * side != values.size:
            return "vector"
        # Some lengths, such as 1,225, fit a triangle too. Symmetry tells.
        symmetric = spec.symmetrize or undirected(values.reshape(side, side)) is not None
        return "matrix" if symmetric or not triangle_side(values.size) else "vector"
    if set(scan.column_names or ()) & set(scan.row_names or ()):
        return "matrix"
    if values.shape == (side, side) and (not spec.layout or undirected(values) is not None):
        return "matrix"
    return "timeseries"


def _from_matrix(scan: Scan, spec: ConnectomeSpec) -> np.ndarray:
    values, side = scan.values, isqrt(scan.values.size)
    if side * side != values.size or (
        values.ndim > 1 and values.shape[0] not in (1, side, side**2)
    ):
        raise InputError(
            f"{scan.path}: a matrix of shape {values.shape} is not square. Is it cut short?"
        )
    limits.check(scan.path, "nodes", side, limits.NODES)
    values = values.reshape(side, side)
    rows, columns = scan.row_names or [], scan.column_names or []
    if rows != columns and set(rows) == set(columns):
        values = values[[rows.index(name) for name in columns]]
    if (edges := undirected(values)) is not None:
        return edges
    if spec.symmetrize:
        return np.asarray(sum(values.take(half) / 2 for half in _triangles(side)))
    advice = ""
    if scan.values.shape != values.shape:
        advice = f" If its {values.size:,} values are edges, some are lost or are no edges."
    elif could_be_series(values):
        advice = ' If these are time series, set content = "timeseries" and layout.'
    raise InputError(
        f"{scan.path}: the {side} x {side} matrix is not symmetric, and relab reads undirected "
        f"connectomes. To average its two triangles, set symmetrize = true.{advice}",
        ("symmetrize",),
    )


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
