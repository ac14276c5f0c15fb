"""The files of one subject."""

from pathlib import Path

import numpy as np

from relab_engine.data.connectomes import arrays
from relab_engine.data.connectomes.edges import convert
from relab_engine.data.connectomes.forms import Converted, Scan
from relab_engine.data.connectomes.grid import is_row_count, read_grid
from relab_engine.errors import InputError
from relab_engine.spec import ConnectomeSpec

_HEAD_RADIUS = 50  # mm, as in Power et al. (2012)


def convert_files(spec: ConnectomeSpec, paths: tuple[Path, ...]) -> Converted:
    return convert([read_scan(path, spec) for path in paths], spec)


def mean_displacement(paths: tuple[Path, ...]) -> Converted:
    """Power's framewise displacement, averaged over the frame-to-frame steps of all runs."""
    steps = []
    for path in paths:
        values = _text_scan(path).values
        if values.shape[1] not in (6, 12) or len(values) < 2:
            raise InputError(
                f"{path}: expected HCP's Movement_Regressors.txt, with 12 columns. "
                "(Movement_RelativeRMS is another measure.)"
            )
        change = np.abs(np.diff(values[:, :6], axis=0))
        steps.append(
            change[:, :3].sum(axis=1) + _HEAD_RADIUS * np.radians(change[:, 3:]).sum(axis=1)
        )
    return Converted(np.concatenate(steps).mean(keepdims=True), "motion")


def read_scan(path: Path, spec: ConnectomeSpec) -> Scan:
    suffix = path.suffix.casefold()
    if suffix == ".nii":
        from relab_engine.data.connectomes.cifti import read_parcellated

        values, names, is_series = read_parcellated(path, spec)
        return Scan(path, values, names, content="timeseries" if is_series else "matrix")
    if suffix not in arrays.SUFFIXES:
        return _text_scan(path)
    values = arrays.read_array(path, spec.variable)[0].squeeze()
    if values.ndim not in (1, 2):
        raise InputError(f"{path}: an array of shape {values.shape} is not one subject's.")
    return Scan(path, values)


def _text_scan(path: Path) -> Scan:
    grid = read_grid(path)
    batches = list(grid.batches)
    labels = [row[0] for rows, _ in batches for row in rows if row]
    header, rows = (None if not n or is_row_count(n) else n for n in (grid.header, labels))
    if len(set(names := header or rows or ())) < len(names):
        raise InputError(f"{path}: two nodes have the same name.")
    return Scan(path, np.concatenate([values for _, values in batches]), header, rows)
