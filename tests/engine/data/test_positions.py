"""Which parcel each node is."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nibabel import cifti2

import relab_engine
from relab_engine.data.inputs import load_inputs
from relab_engine.errors import InputError
from tests import layouts
from tests.atlases import FLIPPED, PLACES, TURNED, UPRIGHT, save_volume

AAL = [2001 + 10 * (i // 2) + i % 2 for i in range(14)]


@pytest.fixture
def nodes(files):
    return files.cohort.nodes[["name", "network"]]


def centres(files, nodes=None, **keys):
    if nodes is not None:
        nodes.to_csv(files / "nodes.csv", index=False)
    spec = relab_engine.load_spec(files.spec(connectome=keys))
    return load_inputs(spec).positions["fc"].atlas.centres


@pytest.mark.parametrize("affine", [FLIPPED, UPRIGHT, TURNED])
def test_node_k_is_the_kth_label(files, nodes, affine):
    name = save_volume(files / "aal.nii.gz", AAL, affine)
    assert centres(files, nodes, atlas=name) == pytest.approx(PLACES, abs=1.5)


@pytest.mark.parametrize("heading", ["label", "Index"])
def test_unless_the_table_gives_labels(files, nodes, heading):
    name = save_volume(files / "aal.nii", [*AAL[::-1], 9000], places=[*PLACES, (0, -60, -30)])
    found = centres(files, nodes.assign(**{heading: AAL[::-1]}), atlas=name)
    assert found == pytest.approx(PLACES, abs=1.5)


@pytest.mark.parametrize("start", [0, 1])
def test_row_numbers_are_no_labels(files, nodes, start):
    name = save_volume(files / "aal.nii", AAL)
    found = centres(files, nodes.assign(index=range(start, start + 14)), atlas=name)
    assert found == pytest.approx(PLACES, abs=1.5)


def test_two_volumes_follow_each_other(files, nodes):
    names = [save_volume(files / f"{k}.nii", range(1, 9), places=PLACES[k : k + 8]) for k in (0, 8)]
    assert centres(files, nodes, atlas=names) == pytest.approx(PLACES, abs=1.5)


@pytest.mark.parametrize("axes", ["x y z", "R A S", "MNI_X MNI_Y MNI_Z"])
def test_coordinates_follow_their_nodes_by_name(files, nodes, axes):
    names = nodes["name"].tolist()
    for subject, matrix in zip(files.ids, files.matrices(), strict=True):
        pd.DataFrame(matrix, names, names).to_csv(files / f"m{subject}.csv")
    table = nodes.join(pd.DataFrame(PLACES + 0.125, columns=axes.split()))[::-1]
    table.to_csv(files / "nodes.csv", index=False, sep=";", decimal=",")
    keys = {"path": "m{subject}.csv", "subjects": None, "edge_order": None}
    assert centres(files, **keys) == pytest.approx(PLACES[::-1] + 0.125)
    with pytest.raises(InputError, match="in different orders"):
        centres(files, **keys, atlas=save_volume(files / "a.nii"))


@pytest.mark.parametrize(
    ("volume", "columns", "message"),
    [
        ({"labels": range(1, 14)}, {}, "has 13 parcels, but the data have 14 nodes"),
        (
            {"labels": range(1, 16), "places": [*PLACES, (0, -60, -30)]},
            {"index": range(1, 15)},
            "has 15",
        ),
        ({"labels": np.arange(14) + 0.5}, {}, "not all whole"),
        ({"places": PLACES * (-1, 1, 1)}, {}, "14 nodes lie in the other hemisphere"),
        ({"places": [*PLACES[::2], *PLACES[1::2]]}, {}, "in the other hemisphere"),
        ({}, {"label": range(2, 16)}, "has no label 15"),
        ({}, {"label": [*range(1, 14), 1.4]}, "has no label 1.4"),
        ({}, {"label": [1] * 14}, "stands twice"),
        ({}, dict(zip("xyz", PLACES.T + 100, strict=True)), "outside the brain"),
        ({}, dict(zip("xyz", (PLACES.T + 100) // 2, strict=True)), "voxel numbers"),
        ({}, dict(zip("xyz", PLACES.T * [[-1], [1], [1]], strict=True)), "flipped"),
        ({}, {"x": "left", "y": 0, "z": 0}, "node 1 are no numbers"),
    ],
)
def test_a_mismatch_is_refused(files, nodes, volume, columns, message):
    with pytest.raises(InputError, match=message) as caught:
        centres(files, nodes.assign(**columns), atlas=save_volume(files / "a.nii.gz", **volume))
    assert caught.value.key == ("connectomes", "fc", "nodes" if "x" in columns else "atlas")


def test_a_file_that_is_no_label_volume_is_refused(files, nodes):
    nib.Nifti1Image(np.ones((4, 4, 4, 14)), UPRIGHT).to_filename(files / "maps.nii")
    nib.Nifti1Image(np.ones((4, 4, 4)), None).to_filename(files / "nowhere.nii")
    (files / "cut.nii.gz").write_bytes((files / save_volume(files / "a.nii.gz")).read_bytes()[:900])
    for name, message in {
        "maps.nii": "probabilistic",
        "nowhere.nii": "left from right",
        "cut.nii.gz": "cut short",
        "nodes.csv": "cannot be read as a NIfTI",
        "gone.nii": "no such file",
    }.items():
        with pytest.raises(InputError, match=message):
            centres(files, nodes, atlas=name)


def test_positions_can_be_added_to_a_finished_run(files, nodes, monkeypatch):
    nodes.to_csv(files / "nodes.csv", index=False)
    run = files.run()
    assert (
        run.reporter.chart(next(v for v in run.reporter.views() if v.name == "Brain"), {}).picture
        == "circle"
    )
    monkeypatch.setattr("relab_engine.pipeline.compute", None)
    spec = files.spec(connectome={"atlas": save_volume(files / "a.nii")})
    again = relab_engine.run(relab_engine.load_spec(spec), run.folder.path, 1, html=False)
    assert again.atlases["fc"].centres == pytest.approx(PLACES, abs=1.5)


@pytest.mark.parametrize("form", ["pconn", "dlabel"])
def test_vertices_beyond_their_mesh_are_refused(files, form):
    names, beyond = files.cohort.nodes["name"].tolist(), layouts.surface(range(14), size=5)
    if form == "pconn":
        models = [(name, beyond[[i]]) for i, name in enumerate(names)]
        axis = cifti2.ParcelsAxis.from_brain_models(models)
        for subject, matrix in zip(files.ids, files.matrices(), strict=True):
            layouts.save_cifti(files / f"{subject}.pconn.nii", matrix, axis, axis)
        keys = {"path": "{subject}.pconn.nii", "subjects": None, "edge_order": None, "nodes": None}
    else:
        labels = {key: (name, (0, 0, 0, 1)) for key, name in enumerate(["???", *names])}
        axis = cifti2.LabelAxis(["parcels"], [labels])
        layouts.save_cifti(files / "a.dlabel.nii", np.arange(1.0, 15)[None], axis, beyond)
        keys = {"atlas": "a.dlabel.nii"}
    with pytest.raises(InputError, match=rf"{form}.nii.* CIFTI-2 file.*out of bounds"):
        files.plan(connectome=keys)
