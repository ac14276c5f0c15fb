"""Where the nodes lie: from an atlas, from CIFTI data, or from the node table."""

from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path

import numpy as np

from relab_engine.atlas import NO_NODE, SIDES, Atlas
from relab_engine.data.connectomes.nodes import Nodes
from relab_engine.data.connectomes.parcel_matching import check_sides, match_parcels
from relab_engine.data.connectomes.parcellation import Parcellation, read_label_volume
from relab_engine.data.connectomes.source import Connectomes
from relab_engine.data.ids import folded
from relab_engine.errors import InputError, blaming, reading
from relab_engine.pictures import anatomy


@dataclass(frozen=True)
class Positions:
    atlas: Atlas
    origin: str  # in words
    cifti: str = ""  # the data's own parcels, as XML


def read_positions(source: Connectomes) -> Positions | None:
    spec, nodes = source.spec, source.nodes
    if nodes is None:
        return None
    positions = Positions(Atlas(np.full((len(nodes.names), 3), np.nan)), "")
    if found := _parcels(source, nodes):
        parcels, origin, xml = found
        positions = Positions(placed(parcels, len(nodes.names)), origin, xml)
        with blaming("surfaces"):
            atlas = _on_surfaces(positions.atlas, parcels, spec.surfaces)
        if parcels.vertices and not atlas.vertices:
            origin += "; no cortex is drawn until you set surfaces, as the mesh is not fs_LR 32k"
        positions = Positions(atlas, origin, xml)
    if nodes.centres is not None:
        with blaming("nodes"):
            check_sides(nodes.names, nodes.centres, str(spec.nodes), most_wrong=0.9)
        atlas = replace(positions.atlas, centres=nodes.centres)
        return Positions(atlas, positions.origin or "x, y and z", positions.cifti)
    return positions if found else None


def placed(parcels: Parcellation, n_nodes: int) -> Atlas:
    """From parcels that are numbered as the nodes are. It keeps what the usual meshes can draw."""
    known = {s: v for s, v in parcels.vertices.items() if len(v) == anatomy.FS_LR_VERTICES}
    located = [(v, anatomy.fs_lr_surface(side, "midthickness")[0]) for side, v in known.items()]
    if parcels.voxels is not None and parcels.affine is not None:
        owners, points = anatomy.labelled_points(parcels.voxels, parcels.affine)
        if anatomy.is_mni(points):
            located.append((owners, points))
    sums = np.zeros((4, n_nodes + 1))
    for owners, points in located:
        sums += [np.bincount(owners + 1, own, n_nodes + 1) for own in (*points.T, None)]
    centres = sums[:3, 1:] / np.where(sums[3, 1:] > 0, sums[3, 1:], np.nan)
    voxels = None if parcels.voxels is None else parcels.voxels.astype(np.int16)
    return Atlas(centres.T, known, {}, {}, voxels, parcels.affine, parcels.volume_space)


def _parcels(source: Connectomes, nodes: Nodes) -> tuple[Parcellation, str, str] | None:
    spec, first, xml = source.spec, source.stored.files[0], ""
    paths = list(map(Path, spec.atlas))
    if first.suffix.casefold() == ".nii":
        from relab_engine.data.connectomes import cifti

        xml = cifti.parcels_xml(first, spec, nodes.names)
        if not paths or cifti.is_dense(first):
            with reading(first, cifti.FORM):  # which may list vertices that its mesh lacks
                return cifti.parcellation_of(xml), "the data's parcels", xml
    is_named_by_it = not paths and Path(spec.nodes or "").suffix.casefold() == ".nii"
    if is_named_by_it:
        paths = [Path(str(spec.nodes))]
    if not paths:
        return None
    from relab_engine.data.connectomes.cifti import is_cifti, read_dlabel

    count, name = len(nodes.names), " with ".join(path.name for path in paths)
    with blaming("nodes" if is_named_by_it else "atlas"):
        each = [
            read_dlabel(path, spec.atlas_map, count if len(paths) == 1 else None)
            if is_cifti(path)
            else read_label_volume(path)
            for path in paths
        ]
        parcels = reduce(Parcellation.joined, each)
        if is_named_by_it:
            place_of = {folded(parcel): place for place, parcel in enumerate(parcels.names)}
            pairs = {node: place_of.get(folded(own)) for node, own in enumerate(nodes.names)}
            how = "name"
        else:
            places, how = match_parcels(nodes, parcels, name, _is_reordered(source, nodes))
            pairs = dict(enumerate(places.tolist()))
        node_at = {place: node for node, place in pairs.items()}
        numbers = [node_at.get(place, NO_NODE) for place in range(len(parcels.labels))]
        parcels = parcels.renumbered(np.array(numbers))
        if how != "name":
            check_sides(nodes.names, placed(parcels, count).centres, name, most_wrong=0.25)
    return parcels, f"{name}, by {how}", xml


def _is_reordered(source: Connectomes, nodes: Nodes) -> bool:
    in_files = source.stored.names[0]
    if not in_files or source.stored.content == "edge_list":
        return False
    names, stored = (list(map(folded, each)) for each in (nodes.names, in_files))
    return names != stored and sorted(names) == sorted(stored)


def _on_surfaces(atlas: Atlas, parcels: Parcellation, paths: list[str]) -> Atlas:
    if not paths:
        return atlas
    if len(paths) != len(SIDES) or not parcels.vertices:
        raise InputError("surfaces takes two files, left and then right, for a dlabel's cortex.")
    points, triangles = {}, {}
    for side, path in zip(SIDES, map(Path, paths), strict=True):
        with reading(path, "a GIFTI surface"):
            points[side], triangles[side] = anatomy.read_surface(path)
            points[side][triangles[side]].reshape(-1, 3, 3)  # which fails for anything else
        if side in parcels.vertices and len(points[side]) != len(parcels.vertices[side]):
            raise InputError(
                f"{path} has {len(points[side]):,} vertices, but the atlas has "
                f"{len(parcels.vertices[side]):,} on the {side}."
            )
    if points["left"][:, 0].mean() > points["right"][:, 0].mean() + 20:
        raise InputError("surfaces lists the right hemisphere first. List the left one first.")
    return replace(atlas, vertices=parcels.vertices, points=points, triangles=triangles)
