"""CIFTI-2 files: parcellated data, and dense series averaged over atlases."""

import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from nibabel import cifti2
from nibabel.arrayproxy import ArrayProxy

from relab_engine.arrays import Floats, Ints
from relab_engine.atlas import NO_NODE, SIDES
from relab_engine.data import limits
from relab_engine.data.connectomes.parcellation import Parcellation
from relab_engine.data.ids import numbered_repeats
from relab_engine.errors import InputError, reading, some
from relab_engine.spec import ConnectomeSpec

_CIFTI_EXTENSION = 32
FORM = "a CIFTI-2 file"
_CORTEX = {side: f"CIFTI_STRUCTURE_CORTEX_{side.upper()}" for side in SIDES}


@dataclass(frozen=True)
class _Cifti:
    path: Path
    xml: bytes
    values: Any  # read on demand

    @property
    def axes(self) -> tuple[Any, Any]:
        with reading(self.path, FORM):
            return _axes(self.xml)

    def read(self) -> np.ndarray:
        with reading(self.path, FORM):
            return np.asarray(self.values).reshape(self.values.shape[4:], order="F")


def read_parcellated(path: Path, spec: ConnectomeSpec) -> tuple[np.ndarray, list[str], bool]:
    """Values with a column for each parcel, the parcels' names, and whether it is a series."""
    file = _open(path)
    rows, columns = file.axes
    if isinstance(columns, cifti2.ParcelsAxis) and isinstance(rows, cifti2.ParcelsAxis):
        return file.read(), columns.name.tolist(), False
    if not isinstance(rows, cifti2.SeriesAxis):
        raise InputError(f"{path}: this is no dtseries, ptseries or pconn file, whatever its name.")
    limits.check(path, "frames", len(rows), limits.FRAMES)
    if isinstance(columns, cifti2.ParcelsAxis):
        return file.read(), columns.name.tolist(), True
    parcels = _parcels(file, spec)
    by_location = file.read().T
    series: Floats = np.array([by_location[p].mean(axis=0, dtype=float) for p in parcels.values()])
    return series.T, list(parcels), True


def label_names(path: Path, atlas_map: int | None, count: int | None) -> list[str]:
    atlas = _atlas(path, atlas_map)
    return [atlas.names[key] for key in atlas.node_keys(count)]


def read_dlabel(path: Path, atlas_map: int | None, count: int | None) -> Parcellation:
    atlas = _atlas(path, atlas_map)
    keys, locations = atlas.node_keys(count), atlas.locations
    parcels = np.full(len(locations), NO_NODE)
    for place, key in enumerate(keys):
        parcels[atlas.places.get(key, [])] = place
    vertices, voxels = {}, None
    with reading(path, FORM):  # it may list vertices that its mesh lacks
        for side, structure in _CORTEX.items():
            if (own := locations.name == structure).any() and structure in locations.nvertices:
                vertices[side] = np.full(locations.nvertices[structure], NO_NODE)
                vertices[side][locations.vertex[own]] = parcels[own]
        if (own := locations.volume_mask & (parcels != NO_NODE)).any():
            voxels = np.full(locations.volume_shape, NO_NODE, np.int32)
            voxels[tuple(locations.voxel[own].T)] = parcels[own]
    names = [atlas.names[key] for key in keys]
    return Parcellation(keys, names, vertices, voxels, locations.affine)


def parcellation_of(xml: str) -> Parcellation:
    """From what `parcels_xml` gave."""
    axis, voxels = _axes(xml.encode())[1], None
    meshes = {side: name for side, name in _CORTEX.items() if name in axis.nvertices}
    vertices = {side: np.full(axis.nvertices[name], NO_NODE) for side, name in meshes.items()}
    if any(len(own) for own in axis.voxels):
        voxels = np.full(axis.volume_shape, NO_NODE, np.int32)
    for place, (in_volume, on_surface) in enumerate(zip(axis.voxels, axis.vertices, strict=True)):
        for side, name in meshes.items():
            vertices[side][on_surface.get(name, [])] = place
        if voxels is not None and len(in_volume):
            voxels[tuple(in_volume.T)] = place
    keys = list(range(1, len(axis) + 1))
    return Parcellation(keys, axis.name.tolist(), vertices, voxels, axis.affine)


def is_cifti(path: Path) -> bool:
    with reading(path, "an atlas"), path.open("rb") as file:
        return bool(nib.Nifti2Header.may_contain_header(file.read(nib.Nifti2Header.sizeof_hdr)))


def parcels_xml(path: Path, spec: ConnectomeSpec, names: list[str]) -> str:
    """Where the named parcels lie, as a CIFTI header that `write_pscalar` takes."""
    file = _open(path)
    axis = file.axes[1]
    if isinstance(axis, cifti2.BrainModelAxis):
        models = [(name, axis[places]) for name, places in _parcels(file, spec).items()]
        axis = cifti2.ParcelsAxis.from_brain_models(models)
    folded = [name.casefold() for name in axis.name]
    axis = axis[[folded.index(name.casefold()) for name in names]]
    return str(cifti2.Cifti2Header.from_axes((cifti2.ScalarAxis(["0"]), axis)).to_xml().decode())


def is_dense(path: Path) -> bool:
    return isinstance(_open(path).axes[1], cifti2.BrainModelAxis)


def write_pscalar(path: Path, xml: str, maps: dict[str, Floats]) -> None:
    axes = (cifti2.ScalarAxis(list(maps)), _axes(xml.encode())[1])
    image = cifti2.Cifti2Image(np.array(list(maps.values()), np.float32), axes)
    image.nifti_header.set_intent("ConnParcelScalr", name="ConnParcelScalr")
    image.to_filename(path)


def _open(path: Path) -> _Cifti:
    # nibabel's loader checks the voxel sizes, which CIFTI does not use and some atlases leave 0.
    with reading(path, FORM), path.open("rb") as file:
        header = nib.Nifti2Header.from_fileobj(file, check=False)
        if header["sizeof_hdr"] != header.sizeof_hdr:
            raise ValueError("it has no NIfTI-2 header")
        (xml,) = (part.content for part in header.extensions if part.code == _CIFTI_EXTENSION)
        if re.search(rb'<CIFTI[^>]*Version="1', xml[:500]):
            raise InputError(
                f"{path}: this is CIFTI-1, an old version. Convert it with Workbench: "
                f"wb_command -file-convert -cifti-version-convert {path.name} 2 new.{path.name}"
            )
        values = ArrayProxy(str(path), header, mmap=False)
        size = values.dtype.itemsize * int(np.prod(values.shape, dtype=object))
        limits.check(path, "bytes of values", size, limits.ARRAY_BYTES)
        if path.stat().st_size < values.offset + size:
            raise ValueError("it ends before its data do")
        return _Cifti(path, xml.rstrip(b"\0"), values)


@lru_cache(maxsize=4)  # a study's files mostly share one header, which is slow to parse
def _axes(xml: bytes) -> tuple[Any, Any]:
    header = cifti2.Cifti2Extension.from_bytes(xml).get_object()
    return header.get_axis(0), header.get_axis(1)


@dataclass(frozen=True)
class _Atlas:
    locations: Any
    names: dict[int, str]  # by key
    unnamed: set[int]  # the keys that the file has no label for
    places: dict[int, Ints]  # among the locations, of each key that is used, in key order

    def node_keys(self, count: int | None) -> list[int]:
        """Programs differ on whether an unused label, or a key without a label, is a node."""
        used, named = self.places.keys(), self.names.keys() - self.unnamed
        readings = [sorted(keys) for keys in (used, used & named, named, used | named)]
        return next((keys for keys in readings if len(keys) == count), readings[0])


def _atlas(path: Path, atlas_map: int | None) -> _Atlas:
    file = _open(path)
    maps, locations = file.axes
    if not isinstance(maps, cifti2.LabelAxis) or not isinstance(locations, cifti2.BrainModelAxis):
        raise InputError(f"{path}: this is not a dlabel file.")
    if len(maps) > 1 and not 1 <= (atlas_map or 0) <= len(maps):
        listed = some((f"{i} {name}" for i, name in enumerate(maps.name, 1)), 8)
        raise InputError(
            f"{path}: several maps ({listed}). Choose one with atlas_map = 1 or so.", ("atlas_map",)
        )
    chosen = (atlas_map or 1) - 1 if len(maps) > 1 else 0
    keys = file.read()[chosen].astype(np.int64)
    labels = {key: name for key, (name, _) in maps.label[chosen].items() if name}
    used = set(np.unique(keys).tolist())
    unnamed = used - labels.keys() - {0}
    labels |= {key: f"{path.name.partition('.')[0]}_{key}" for key in unnamed}
    order = sorted(key for key, name in labels.items() if key and name != "???")
    # Only labels in use can make a name a repeat.
    in_use = [key for key in order if key in used]
    labels |= dict(zip(in_use, numbered_repeats([labels[key] for key in in_use]), strict=True))
    places = {key: np.flatnonzero(keys == key) for key in in_use}
    return _Atlas(locations, {key: labels[key] for key in order}, unnamed, places)


def _parcels(file: _Cifti, spec: ConnectomeSpec) -> dict[str, Ints]:
    if not spec.atlas:
        raise InputError(
            f'{file.path}: a dense series needs atlas = "NAME.dlabel.nii".', ("atlas",)
        )
    atlases = tuple((Path(path), _changed_at(Path(path))) for path in spec.atlas)
    return _matched(file.xml, atlases, spec.atlas_map)


def _changed_at(path: Path) -> int:
    with reading(path, FORM):
        return path.stat().st_ctime_ns


@lru_cache(maxsize=2)
def _matched(
    xml: bytes, atlases: tuple[tuple[Path, int], ...], atlas_map: int | None
) -> dict[str, Ints]:
    """Each parcel's columns in the data. A parcel that the data lack altogether is left out."""
    data = _axes(xml)[1]
    column_of = {location: column for column, location in enumerate(_locations(data))}
    parcels: dict[str, Ints] = {}
    for path, _ in atlases:
        atlas = _atlas(path, atlas_map)
        _check_same_space(path, atlas.locations, data)
        columns = np.array([column_of.get(place, -1) for place in _locations(atlas.locations)])
        found = {atlas.names[k]: columns[at][columns[at] >= 0] for k, at in atlas.places.items()}
        found = {name: places for name, places in found.items() if len(places)}
        if not found:
            raise InputError(f"{path}: the atlas labels no location that the data have.")
        if shared := found.keys() & parcels.keys():
            raise InputError(
                f"{path}: another atlas has the same parcels ({some(sorted(shared))})."
            )
        parcels |= found
    return parcels


def _locations(axis: Any) -> list[tuple[object, ...]]:
    rows = zip(axis.name.tolist(), axis.vertex.tolist(), axis.voxel.tolist(), strict=True)
    return [(name, vertex) if vertex >= 0 else tuple(voxel) for name, vertex, voxel in rows]


def _check_same_space(path: Path, atlas: Any, data: Any) -> None:
    meshes_differ = any(data.nvertices.get(name, n) != n for name, n in atlas.nvertices.items())
    volumes = atlas.affine is not None and data.affine is not None
    if meshes_differ or (volumes and not np.allclose(atlas.affine, data.affine, atol=1e-3)):
        raise InputError(f"{path}: the atlas is on another mesh or voxel grid than the data.")
