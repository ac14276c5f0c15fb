"""From one subject's matrix, vector or time series to a vector of edges."""

from dataclasses import dataclass
from functools import lru_cache
from math import isqrt
from pathlib import Path
from typing import Literal

import numpy as np

from relab_engine.arrays import Floats, Ints
from relab_engine.data import limits
from relab_engine.errors import InputError
from relab_engine.spec import ConnectomeSpec

Content = Literal["timeseries", "matrix", "vector"]

_ASYMMETRY = 1e-4  # of the largest value: rounding, not direction


@dataclass(frozen=True)
class Scan:
    """What one file, or one slice of a file, holds for a subject."""

    path: Path
    values: np.ndarray
    column_names: list[str] | None = None
    row_names: list[str] | None = None
    content: Content | None = None  # where the format says


@dataclass(frozen=True)
class Converted:
    values: np.ndarray  # in row order, but a vector as stored; empty if the subject has no use
    content: str
    names: list[str] | None = None  # of the nodes
    frames: int = 0
    label: str = ""  # the subject's ID, where a file of many subjects gives it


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


def convert(scans: list[Scan], spec: ConnectomeSpec) -> Converted:
    scan = scans[0]
    content = content_of(scan, spec)
    if content == "timeseries":
        return _correlate(scans, spec)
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
        symmetric = _undirected(values.reshape(side, side)) is not None
        return "matrix" if symmetric or not triangle_side(values.size) else "vector"
    if set(scan.column_names or ()) & set(scan.row_names or ()):
        return "matrix"
    if values.shape == (side, side) and (not spec.layout or _undirected(values) is not None):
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
    edges = _undirected(values)
    if edges is None:
        raise InputError(
            f"{scan.path}: the {side} x {side} matrix is not symmetric, and relab reads undirected "
            'connectomes. If these are time series, set content = "timeseries" and layout.'
        )
    return edges


def _undirected(matrix: np.ndarray) -> np.ndarray | None:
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


def _correlate(scans: list[Scan], spec: ConnectomeSpec) -> Converted:
    runs: list[Floats] = []
    names = None
    left = spec.frames or limits.FRAMES
    for scan in scans:
        series, own_names = _frames_by_nodes(scan, spec)
        names = names if runs else own_names
        if names and own_names and sorted(names) == sorted(own_names):
            series = series[:, [own_names.index(name) for name in names]]
        elif runs and (names != own_names or series.shape[1] != runs[0].shape[1]):
            raise InputError(
                f"{scans[0].path} and {scan.path} have different nodes, so the pattern in path "
                "matches several atlases. Narrow it."
            )
        series = series[np.isfinite(series).any(axis=1)][:left]  # censored frames are blank
        if len(series) > 2:
            runs.append(_standardised(series))
            left -= len(series)
        elif spec.frames and runs:  # too short a remainder to scale on its own
            left -= len(series)
    if not runs or (spec.frames and left):
        return Converted(np.empty(0), "timeseries")
    joined = np.concatenate(runs)
    usable = np.flatnonzero(np.isfinite(joined).all(axis=0))
    matrix = np.full((joined.shape[1],) * 2, np.nan)
    measure = _partial if spec.correlation == "partial" else _pearson
    if len(usable) > 1:
        matrix[np.ix_(usable, usable)] = np.clip(measure(joined[:, usable]), -1, 1)
    return Converted(matrix[node_pairs(len(matrix))], "timeseries", names, len(joined))


def _frames_by_nodes(scan: Scan, spec: ConnectomeSpec) -> tuple[Floats, list[str] | None]:
    layout = spec.layout
    if scan.content or (not layout and (scan.column_names or "node_timeseries" in scan.path.parts)):
        layout = "frames_by_nodes"
    elif not layout and scan.row_names:
        layout = "nodes_by_frames"
    if scan.values.ndim != 2:
        raise InputError(f"{scan.path}: a time series has two axes, not {scan.values.ndim}.")
    if not layout:
        rows, columns = scan.values.shape
        raise InputError(
            f"{scan.path}: {rows:,} x {columns:,} could be {rows:,} "
            f"frames of {columns:,} nodes, or "
            'the reverse. Set layout = "frames_by_nodes" or "nodes_by_frames". (If this should be '
            "a matrix, it is cut short.)"
        )
    by_frame = layout == "frames_by_nodes"
    series = scan.values if by_frame else scan.values.T
    limits.check(scan.path, "nodes (is layout right?)", series.shape[1], limits.NODES)
    return np.asarray(series, np.float64), scan.column_names if by_frame else scan.row_names


def _standardised(series: Floats) -> Floats:
    """NaN for a node that is constant, or has a gap."""
    series = np.where(np.isfinite(series), series, np.nan)
    series -= series[0].copy()
    series -= series.mean(axis=0)
    sd = np.sqrt(np.einsum("ij,ij->j", series, series) / len(series))
    series /= np.where(sd > 0, sd, np.nan)
    return series


def _pearson(series: Floats) -> Floats:
    return series.T @ series / len(series)


def _partial(series: Floats) -> Floats:
    from sklearn.covariance import ledoit_wolf

    precision = np.linalg.pinv(ledoit_wolf(series, assume_centered=True)[0], hermitian=True)
    scale = np.sqrt(np.diag(precision))
    partial: Floats = -precision / np.outer(scale, scale)
    return partial
