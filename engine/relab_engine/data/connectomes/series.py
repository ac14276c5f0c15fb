"""Edges from the time series of one subject's runs."""

import numpy as np

from relab_engine.arrays import Floats
from relab_engine.data import limits
from relab_engine.data.connectomes.forms import Converted, Scan, other_nodes
from relab_engine.data.connectomes.triangle import node_pairs
from relab_engine.errors import InputError
from relab_engine.spec import ConnectomeSpec


def correlate(scans: list[Scan], spec: ConnectomeSpec) -> Converted:
    runs: list[Floats] = []
    names = None
    left, n_frames = spec.frames or limits.FRAMES, 0
    for scan in scans:
        series, own_names = _frames_by_nodes(scan, spec)
        names = names if runs else own_names
        if names and own_names and sorted(names) == sorted(own_names):
            series = series[:, [own_names.index(name) for name in names]]
        elif runs and (names != own_names or series.shape[1] != runs[0].shape[1]):
            raise other_nodes(scans[0], scan)
        n_frames += len(series)
        used = min(n_frames, spec.frames or n_frames)
        limits.check(scan.path, "frames of one subject", used, limits.FRAMES)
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


def could_be_series(values: np.ndarray) -> bool:
    """Not if it is part of a symmetric matrix, or holds counts: in a square, or of every size."""
    finite = values[np.isfinite(values)]
    are_counts = (
        len(finite)
        and (finite % 1 == 0).all()
        and finite.min() >= 0
        and (len(set(values.shape)) == 1 or 10 * finite.min() <= finite.max())
    )
    return not (are_counts or _starts_symmetric(values))


def _starts_symmetric(values: np.ndarray) -> bool:
    square = values[: min(*values.shape, 30), : min(*values.shape, 30)]
    varies = len(square) > 2 and len(np.unique(square)) > 3
    return varies and np.allclose(square, square.T, equal_nan=True)


def _frames_by_nodes(scan: Scan, spec: ConnectomeSpec) -> tuple[Floats, list[str] | None]:
    layout = spec.layout
    if scan.content or (not layout and (scan.column_names or "node_timeseries" in scan.path.parts)):
        layout = "frames_by_nodes"
    elif not layout and scan.row_names:
        layout = "nodes_by_frames"
    if scan.values.ndim != 2:
        raise InputError(f"{scan.path}: a time series has two axes, not {scan.values.ndim}.")
    if not layout or (not (spec.content or scan.content) and _starts_symmetric(scan.values)):
        rows, columns = scan.values.shape
        if not could_be_series(scan.values):
            raise InputError(
                f"{scan.path}: a matrix of {rows:,} x {columns:,} is not square. It may be cut "
                "short, or hold rows or columns that are no nodes."
            )
        raise InputError(
            f"{scan.path}: {rows:,} x {columns:,} could be {rows:,} frames of {columns:,} nodes, "
            'or the reverse. Set layout = "frames_by_nodes" or "nodes_by_frames".',
            ("layout",),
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
