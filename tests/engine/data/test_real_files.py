"""Public data: ABIDE (Di Martino et al. 2014; Craddock et al. 2013), and HCP CIFTI files."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import relab_engine
from relab_engine import InputError
from relab_engine.data.connectomes.cifti import read_parcellated
from relab_engine.data.connectomes.nodes import read_nodes
from relab_engine.data.inputs import load_inputs
from relab_engine.facts import SAMPLE
from relab_engine.spec import ConnectomeSpec
from tests import references
from tests.cohorts import values

TABLE = "abide/Phenotypic_V1_0b_preprocessed1.csv"
STACK = {"path": "abide/connectomes.npy", "subjects": "abide/subject_ids.txt", "edge_order": "row"}
# Mean and SD over 30 splits, from a literal scikit-learn version of the methods.
ABIDE = {
    ("AGE_AT_SCAN", "ridge"): {"r": (0.60, 0.04), "icc": (0.27, 0.03), "icc_haufe": (0.56, 0.06)},
    ("AGE_AT_SCAN", "kernel_ridge"): {
        "r": (0.60, 0.04),
        "icc": (0.43, 0.04),
        "icc_haufe": (0.58, 0.07),
    },
    ("AGE_AT_SCAN", "univariate"): {"icc": (0.54, 0.06)},
    ("FIQ", "ridge"): {"r": (0.08, 0.09), "icc": (0.10, 0.06), "icc_haufe": (0.18, 0.40)},
    ("FIQ", "kernel_ridge"): {"r": (0.07, 0.09), "icc": (0.22, 0.25), "icc_haufe": (0.26, 0.37)},
    ("FIQ", "univariate"): {"icc": (0.15, 0.09)},
}


ABIDE_WITH_SITES = {  # over 20 splits
    ("AGE_AT_SCAN", "ridge"): {"r": (0.41, 0.05), "icc": (0.21, 0.04)},
    ("FIQ", "ridge"): {"r": (0.07, 0.07), "icc": (0.06, 0.05)},
}


def abide_run(data, folder, cohort=None, **experiment):
    experiment |= {"targets": ["AGE_AT_SCAN", "FIQ"], "confounds": ["SEX", "func_mean_fd"]}
    experiment |= {"sample_sizes": [400], "chance": False, "permutations": 0}
    cohort = {"tables": [TABLE]} | (cohort or {})
    spec = {"cohort": cohort, "connectomes": {"ho": STACK}, "experiment": experiment}
    run = relab_engine.run(relab_engine.parse_spec(spec).anchored(data), folder, 1, html=False)
    assert run.records(SAMPLE)[0]["subjects"] == 792
    return run


def test_abide_with_its_sites(reference_data, tmp_path):
    run = abide_run(reference_data, tmp_path / "run", repeats=40)
    for (target, model), metrics in ABIDE_WITH_SITES.items():
        for metric, (mean, sd) in metrics.items():
            found = values(run, "summary", "mean", target=target, model=model, metric=metric)
            assert found == pytest.approx([mean], abs=0.005 + 3 * sd * np.sqrt(1 / 20 + 1 / 40))

    ids = np.loadtxt(reference_data / STACK["subjects"], int)
    splits = pd.read_csv(run.folder.private / "splits.csv").query("repeat == 1")
    table = pd.read_csv(reference_data / TABLE, index_col="subject").loc[splits["subject"]]
    x = np.load(reference_data / STACK["path"])[pd.Index(ids).get_indexer(table.index)]
    x = x[:, run.spaces["ho"].kept].astype(float)
    x = np.linalg.qr(x.T, mode="r").T  # rotated into fewer columns, which ridge cannot tell
    confounds = np.c_[table[["SEX", "func_mean_fd"]], pd.get_dummies(table["SITE_ID"])].astype(
        float
    )
    train, test = (np.flatnonzero(splits["half"] == half) for half in (1, 2))
    sides = train, test, splits["inner_fold"].to_numpy()[train]
    age = table["AGE_AT_SCAN"].to_numpy()
    _, literal = references.half("ridge", x, age, confounds, *sides, confounds_from="both")
    found = values(run, target="AGE_AT_SCAN", metric="r", repeat=1, half=1)
    assert found == pytest.approx([literal["r"]], abs=1e-3)


def test_abide_reference_values(reference_data, tmp_path):
    models = ["ridge", "kernel_ridge", "univariate"]
    run = abide_run(reference_data, tmp_path / "run", {"site": False}, models=models, repeats=40)
    for (target, model), metrics in ABIDE.items():
        for metric, (mean, sd) in metrics.items():
            found = values(run, "summary", "mean", target=target, model=model, metric=metric)
            assert found == pytest.approx([mean], abs=0.005 + 3 * sd * np.sqrt(1 / 30 + 1 / 40))


@pytest.mark.parametrize("pattern", ["*_{subject}_rois_ho.1D", "{subject}_rois_ho.1D"])
def test_abide_series_reproduce_their_connectomes(reference_data, pattern):
    connectomes = {"stack": STACK, "series": {"path": f"abide/timeseries/{pattern}"}}
    spec = {"cohort": {"tables": [TABLE]}, "connectomes": connectomes}
    spec = relab_engine.parse_spec(spec | {"experiment": {"targets": ["FIQ"]}})
    inputs = load_inputs(spec.anchored(reference_data))
    both = inputs.rows["series"] >= 0
    assert both.sum() == 11
    ours, theirs = (
        inputs.connectomes[name].read(inputs.rows[name][both]) for name in ("series", "stack")
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_conte69_dense_series_reproduce_the_parcellated(reference_data):
    stem = reference_data / "formats/Conte69.MyelinAndCorrThickness.32k_fs_LR"
    atlas = reference_data / "formats/Conte69.parcellations_VGD11b.32k_fs_LR.dlabel.nii"
    spec = ConnectomeSpec(path="-", atlas=[str(atlas)], atlas_map=1)
    ours, names, _ = read_parcellated(stem.with_name(f"{stem.name}.dtseries.nii"), spec)
    theirs = nib.load(f"{stem}.ptseries.nii")
    places = [names.index(name) for name in theirs.header.get_axis(1).name]
    np.testing.assert_allclose(ours[:, places], theirs.get_fdata(), atol=1e-6)
    with pytest.raises(InputError, match="atlas_map"):
        read_nodes(atlas, None)


def test_atlases(reference_data):
    formats = reference_data / "formats"
    assert len(read_nodes(formats / "HCPpipelines_Glasser360.dlabel.nii", None).names) == 360
    listed = read_nodes(
        formats / "Schaefer2018_400Parcels_7Networks_order_Tian_Subcortex_S2_label.txt", None
    )
    assert (len(listed.names), listed.networks.count("Other"), len(set(listed.networks))) == (
        432,
        32,
        8,
    )
    assert len(read_nodes(formats / "Tian_Subcortex_S1_3T_label.txt", None).names) == 16
    assert (
        len(
            read_nodes(
                formats / "Schaefer2018_100Parcels_7Networks_order_Tian_Subcortex_S1.dlabel.nii",
                None,
            ).names
        )
        == 116
    )
    with pytest.raises(InputError, match=r"CIFTI-1.*wb_command -file-convert"):
        read_nodes(formats / "RSN-networks.32k_fs_LR.dlabel.nii", None)


def abide_spec(data, include, **experiment):
    cohort = {"tables": [TABLE], "include": include}
    spec = {"cohort": cohort, "connectomes": {"ho": STACK}, "experiment": experiment}
    return relab_engine.parse_spec(spec).anchored(data)


def test_a_model_from_nyu_in_abides_other_sites(reference_data, tmp_path):
    study = {"kind": "final_model", "targets": ["AGE_AT_SCAN"], "repeats": 1, "permutations": 0}
    spec = abide_spec(reference_data, ["SITE_ID = NYU"], **study)
    (path,) = relab_engine.run(spec, tmp_path / "nyu", 1, html=False).folder.path.glob("models/*")
    spec = abide_spec(reference_data, ["SITE_ID != NYU"], kind="apply", model=str(path))
    run = relab_engine.run(spec, tmp_path / "others", 1, html=False)

    ids = np.loadtxt(reference_data / STACK["subjects"], int)
    edges = pd.DataFrame(np.load(reference_data / STACK["path"]).astype(float), ids)
    table = pd.read_csv(reference_data / TABLE, index_col="subject").loc[ids]
    nyu = edges[table["SITE_ID"] == "NYU"]
    nyu = nyu.loc[:, nyu.isna().mean() <= 0.05].dropna()
    alpha = float(relab_engine.load_model(path).about.tuned.removeprefix("alpha = "))
    ridge = Ridge(alpha).fit(nyu.to_numpy(), table["AGE_AT_SCAN"][nyu.index])
    found = run.table("predictions").astype({"subject": int}).set_index("subject")
    others = edges.loc[found.index, nyu.columns].fillna(nyu.mean())
    by_hand = table.loc[found.index].assign(predicted=ridge.predict(others.to_numpy()))
    assert len(found) > 650 and found["predicted"].to_numpy() == pytest.approx(
        by_hand["predicted"], abs=0.01
    )
    within = by_hand.groupby("SITE_ID")[["AGE_AT_SCAN", "predicted"]].transform(
        lambda v: v - v.mean()
    )
    assert values(run, metric="r") == pytest.approx([within.corr().iloc[0, 1]], abs=1e-3)
    assert values(run, "summary", "standing", metric="r") == ["established"]


def test_age_replicates_between_two_groups_of_abides_sites(reference_data, tmp_path):
    sites = pd.read_csv(reference_data / TABLE)["SITE_ID"].unique()
    first, second = ([f"SITE_ID != {site}" for site in sites[start::2]] for start in (0, 1))
    study = {"targets": ["AGE_AT_SCAN"], "confounds": ["SEX", "func_mean_fd"], "repeats": 4}
    (tmp_path / "second.toml").write_text(abide_spec(reference_data, second, **study).as_toml())
    study |= {"kind": "replication", "other": str(tmp_path / "second.toml")}
    run = relab_engine.run(
        abide_spec(reference_data, first, **study), tmp_path / "run", 1, html=False
    )
    rows = run.table("summary").query("metric == 'r'")
    assert rows["scheme"].tolist() == ["across", "within_first", "within_second"]
    assert rows["mean"].between(0.15, 0.6).all() and set(rows["standing"]) == {"established"}


@pytest.mark.parametrize("kind", ["association", "lesion"])
def test_what_abide_can_report_of_age_and_diagnosis(reference_data, tmp_path, kind, monkeypatch):
    monkeypatch.setattr("relab_engine.kinds.lesion.study.N_RANDOM_SETS", 1)
    # The atlas has no networks, so these are arbitrary parts of it.
    nodes = pd.DataFrame({"name": [f"r{i}" for i in range(111)], "network": [*"AAB"] * 37})
    nodes.to_csv(tmp_path / "nodes.csv", index=False)
    study = {"kind": kind, "targets": ["AGE_AT_SCAN", "DX_GROUP"], "repeats": 1}
    study |= {"confounds": ["SEX", "func_mean_fd"]}
    if kind == "lesion":
        study |= {"sample_sizes": [500], "inner_folds": 3, "folds": 2, "permutations": 0}
    else:
        study |= {"repeats": 0, "permutations": 99}
    connectomes = {"ho": STACK | {"nodes": str(tmp_path / "nodes.csv")}}
    spec = {"cohort": {"tables": [TABLE]}, "connectomes": connectomes, "experiment": study}
    spec = relab_engine.parse_spec(spec).anchored(reference_data)
    run = relab_engine.run(spec, tmp_path / "run", 1, html=False)
    if kind == "association":
        lowest = run.table("associations").query("level == 'edge'").groupby("target")["p_fwe"].min()
        assert len(lowest) == 2 and lowest.max() <= 0.05
    else:
        accuracy = run.table("lesions").groupby(["target", "metric"])["value"].mean()
        assert accuracy["AGE_AT_SCAN", "r"] > 0.2 and accuracy["DX_GROUP", "auc"] > 0.55
