"""A model file: NumPy's .npz of plain arrays, one of which is JSON text. It holds no code."""

import io
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from relab_engine.data.connectomes.triangle import node_pairs
from relab_engine.errors import InputError, reading
from relab_engine.saved.model import About, SavedModel
from relab_engine.saved.overlap import sketch_length

FORMAT = 1
_FORMAT_KEY = "relab_model_format"
_LARGEST = 2e9  # bytes, unpacked


def as_bytes(model: SavedModel) -> bytes:
    about = np.frombuffer(model.about.model_dump_json(indent=1).encode(), np.uint8)
    arrays = {_FORMAT_KEY: np.array(FORMAT), "about": about, **model.arrays}
    np.savez_compressed(buffer := io.BytesIO(), allow_pickle=False, **arrays)
    return buffer.getvalue()


def load_model(path: str | Path) -> SavedModel:
    """Reads a file that kind = "final_model" wrote."""
    path = Path(path)
    with reading(path, "a model file"):
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > _LARGEST:
                raise InputError(
                    f"{path} holds over {_LARGEST / 1e9:g} GB, so it is no model file."
                )
        with np.load(path, allow_pickle=False) as stored:
            if _FORMAT_KEY not in stored:
                raise InputError(
                    f'{path} is no model file. kind = "final_model" writes them, in models/.'
                )
            if int(stored[_FORMAT_KEY]) > FORMAT:
                raise InputError(f"{path} was written by a newer relab. Upgrade to use it.")
            arrays = {name: stored[name] for name in stored if name != _FORMAT_KEY}
    try:
        model = SavedModel(About.model_validate_json(arrays.pop("about").tobytes()), arrays)
        fault = next(_faults(model), "")
    except KeyError as error:
        fault = f"it lacks {error}"
    except ValidationError as error:
        fault = f"its description is invalid at {error.errors()[0]['loc'] or 'the start'}"
    if fault:
        raise InputError(
            f"{path} is damaged: {fault}. Copy it again, or rerun the study that made it."
        )
    return model


def _faults(model: SavedModel) -> Iterator[str]:
    about, kept = model.about, model.arrays["kept"]
    count = len(about.nodes) if about.unit == "region" else len(node_pairs(len(about.nodes))[0])
    in_range = kept.dtype.kind == "i" and kept.ndim == 1 and len(kept) and kept.min() >= 0
    if not in_range or kept.max() >= about.n_stored or count not in (0, about.n_stored):
        yield "its features do not fit its nodes"
    if any(len(c.means) != (1 if c.levels is None else len(c.levels)) for c in about.confounds):
        yield "its confounds do not fit their levels"
    sketch, length = model.arrays.get("sketch"), sketch_length(about.n_subjects)
    if sketch is not None and (sketch.dtype.kind != "i" or sketch.shape != (length,)):
        yield "its sketch does not fit its cohort"
    n_columns = sum(len(confound.means) for confound in about.confounds)
    n_sites = sum(len(confound.means) for confound in about.confounds if confound.is_site)
    shapes = dict.fromkeys(("weights", "means", "sds"), kept.shape) | {
        "target_effects": (n_columns,)
    }
    for place, step in enumerate(about.steps):
        rows = {"scale": (), "add_confounds": (n_columns,), "harmonize": (n_sites,)}.get(step)
        if rows is not None:
            names = ["shift"] if step == "add_confounds" else ["shift", "gain"]
            shapes |= {f"step_{place}_{name}": (*rows, len(kept)) for name in names}
    for name, shape in shapes.items():
        array = model.arrays[name]
        if array.shape != shape or array.dtype.kind != "f" or not np.isfinite(array).all():
            yield f"{name} does not hold {' x '.join(map(str, shape))} numbers"
