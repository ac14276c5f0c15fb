import numpy as np
import pandas as pd
import pytest
from scipy import stats

from relab_engine import InputError
from relab_engine.stats.seeds import generator
from tests import references
from tests.cohorts import SCORE, Files, values

pytestmark = pytest.mark.usefixtures("unwritten")

ALL = [
    "ridge",
    "lasso",
    "kernel_ridge",
    "kernel_ridge_dual",
    "cpm_positive",
    "cpm_negative",
    "svr",
    "univariate",
]
STUDY = {"targets": [SCORE, "Gender"], "confounds": ["Age_in_Yrs", "Gender", "FD"], "models": ALL}


@pytest.mark.parametrize("options", [{}, {"standardize": "both", "confounds_from": "both"}])
def test_the_test_half_changes_no_weight(files, options):
    before = files.run(**STUDY, repeats=1, **options)
    rows = files.splits(before).query("half == 2")["row"].to_numpy()
    rng = np.random.default_rng(0)
    files.edges[rows] += rng.normal(3, 1, files.edges[rows].shape).astype(np.float32)
    np.save(files / "fc.npy", files.edges)
    moved = np.isin(np.arange(140), rows) * rng.normal(size=140)
    after = files.with_columns(
        **{SCORE: files.table[SCORE] + 30 * moved, "FD": files.table["FD"] + moved}
    ).run(**STUDY, repeats=1, **options)
    for key, weights in before.closing.sums.items():
        assert np.array_equal(weights, after.closing.sums[key]) == (key[-1] == 1), key
    assert np.array_equal(
        *(values(run, "fits", "hyperparameter", half=1) for run in (before, after)), equal_nan=True
    )


def test_other_models_sizes_and_row_orders_change_no_number(files):
    everything = files.run(**STUDY, sample_sizes=[60, 80], permutations=0).table("results")
    for name in ("unrestricted.csv", "restricted.csv"):
        pd.read_csv(files / name).sample(frac=1, random_state=0).to_csv(files / name, index=False)
    np.save(files / "fc.npy", files.edges[::-1])
    (files / "subjects.txt").write_text("\n".join(files.ids[::-1]))
    for model in ("lasso", "kernel_ridge", "cpm_negative"):
        alone = files.run(**STUDY | {"models": [model]}).table("results")
        assert alone.equals(
            everything.query("model == @model and sample_size == 80").reset_index(drop=True)
        )


@pytest.mark.parametrize("factor", [1e-4, 1e3])
def test_the_scale_of_the_connectomes_changes_nothing(files, factor):
    before = values(files.run(**STUDY))
    np.save(files / "fc.npy", files.edges * factor)
    assert values(files.run(**STUDY)) == pytest.approx(before, abs=1e-3, nan_ok=True)


def test_no_family_spans_halves_or_inner_folds(files):
    splits = files.splits(files.run(sample_sizes=[40, 130], repeats=5))
    splits["family"] = files.table["Family_ID"].to_numpy()[splits["row"]]
    assert set(splits.groupby(["sample_size", "repeat", "half"]).size()) == {20, 65}
    assert splits.groupby(["sample_size", "repeat", "family"])[
        ["half", "inner_fold"]
    ].nunique().max().tolist() == [1, 1]


def test_a_label_drawn_from_a_confound_is_not_predicted(tmp_path):
    files, rng = Files(tmp_path / "data", 400), np.random.default_rng(0)
    age = rng.normal(size=400)
    np.save(files / "fc.npy", files.edges + 0.2 * np.outer(age, rng.normal(size=91)))
    files.with_columns(years=age, old=(age + rng.normal(size=400) / 2 > 0).astype(int))
    with_age, without = (
        values(
            files.run(targets=["old"], confounds=c, sample_sizes=[400], repeats=4),
            metric="auc",
            condition="observed",
        ).mean()
        for c in (["years"], [])
    )
    assert without > 0.85
    assert abs(with_age - 0.5) < 0.1


def test_chance_shuffles_the_training_target_only(files):
    run = files.run(repeats=1)
    study = files.plan(repeats=1).study
    (train, test, folds, *_), _ = study.splitter.halves(80, 1)
    y = study.cohort.targets[0].values.copy()
    y[train] = y[train][
        study.cohort.exchangeable(study.cohort.targets[0])
        .of(train)
        .shuffles(1, generator(1, "chance", 80, 1, 1, SCORE))[0]
    ]
    _, expected = references.half(
        "ridge",
        files.edges[study.cohort.features["fc"].rows],
        y,
        np.empty((140, 0)),
        train,
        test,
        folds,
    )
    assert values(run, condition="chance", half=1, metric="r") == pytest.approx(
        [expected["r"]], abs=1e-4
    )


def test_differences_between_sizes(files):
    run = files.run(sample_sizes=[40, 120], repeats=6)
    rows = {row.metric: row for row in run.table("comparisons").itertuples()}
    for metric in ("icc", "r"):
        small, large = (
            values(run, metric=metric, condition="observed", sample_size=size).reshape(6, -1)
            for size in (40, 120)
        )
        differences = (large - small).mean(axis=1)
        assert rows[metric].difference == pytest.approx(differences.mean())
    assert (rows["r"].factor, rows["r"].a, rows["r"].b) == ("sample_size", "40", "120")
    t = differences.mean() / np.sqrt((1 / 6 + 1) * differences.var(ddof=1))
    assert rows["r"].p == pytest.approx(2 * stats.t.sf(abs(t), 5))
    icc = rows["icc"]
    change = f"From n = 40 to 120, Raw ICC changes by {icc.difference:+.2f}: not established"
    assert f"{change} (p = {icc.p:.2g})" in run.reporter.verdict({})[0]
    folds = files.run(kind="cross_validation", scope="cohort", folds=3, models=["ridge", "pls"])
    assert folds.table("comparisons")[["difference", "p"]].count().tolist() == [3, 0]


def test_vectors_of_unknown_order_get_no_result_by_node(files):
    run = files.run(connectome={"edge_order": None})
    assert run.table("regions").empty
    assert "icc_nodes" not in values(run, column="metric")
    assert "edge_order" in " ".join(run.table("audit")["finding"])
    with pytest.raises(InputError, match="edge_order"):
        files.plan(connectome={"edge_order": None}, models=["nbs"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sample_sizes": [142]}, "140 usable subjects"),
        ({"targets": ["rare"]}, "too rare"),
        ({"targets": ["flat"]}, "the same value for all"),
        ({"targets": ["Age"]}, "binned ages"),
        ({"targets": ["Subject"]}, "subject ID"),
        ({"targets": ["Mother_ID"]}, "holds IDs"),
        ({"targets": ["twice"], "confounds": ["FD"]}, "explain all"),
        ({"targets": ["PicVocab"]}, "Did you mean 'PicVocab_Unadj'"),
        ({"confounds": ["Family_ID"]}, "too many"),
    ],
)
def test_refused_before_any_work(files, settings, message):
    files.with_columns(rare=np.arange(140) < 2, flat=1, twice=2 * files.table["FD"])
    with pytest.raises(InputError, match=message):
        files.run(**settings)
    assert not (files / "run1").exists()


@pytest.mark.parametrize("size", [8, 11])
def test_the_smallest_studies_run(files, size):
    settings = {"targets": [SCORE], "confounds": ["FD"], "inner_folds": 20, "permutations": 9}
    run = files.run(models=[*ALL, "fdr", "nbs"], sample_sizes=[size], repeats=5, **settings)
    assert len(values(run, model="ridge", metric="r", condition="observed")) == 10
    assert np.nanmax(np.abs(values(run, metric="icc"))) <= 1
