"""One subject's values, before and after conversion."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from relab_engine.errors import InputError

Content = Literal["timeseries", "matrix", "vector", "edge_list"]


@dataclass(frozen=True)
class Scan:
    """What one file, or one slice of a file, holds for a subject."""

    path: Path
    values: np.ndarray
    column_names: list[str] | None = None
    row_names: list[str] | None = None
    content: Content | None = None  # where the format says
    labels: list[list[str]] | None = None  # each row's cells of text, in a text file


@dataclass(frozen=True)
class Converted:
    values: np.ndarray  # in row order, but a vector as stored; empty if the subject has no use
    content: str
    names: list[str] | None = None  # of the nodes
    frames: int = 0
    label: str = ""  # the subject's ID, where a file of many subjects gives it


def other_nodes(first: Scan, other: Scan) -> InputError:
    return InputError(
        f"{first.path} and {other.path} have different nodes, so the pattern in path matches "
        "several atlases. Narrow it."
    )
