import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from relab_engine import InputError
from relab_engine.stats.icc import icc_agreement
from relab_engine.studies.noisy_targets import with_copies
from tests import references
from tests.cohorts import SCORE, values

pytestmark = pytest.mark.usefixtures("unwritten")

NONE = np.empty((140, 0))


def sides(rows):
    """Training rows, test rows and inner folds, from one split's part of splits.csv."""
    train = rows.dropna(subset="inner_fold")
    return (
        train["row"].to_numpy(),
        rows["row"][rows["inner_fold"].isna()].to_numpy(),
        train["inner_fold"].to_numpy(),
    )


@pytest.mark.parametrize("model", ["ridge", "kernel_ridge", "lasso"])
def test_folds_within_halves(files, model):
    run = files.run(kind="cross_validation", models=[model], sample_sizes=[100], folds=3, repeats=1)
    y, averages = files.table[SCORE].to_numpy(), []
    for half, own in files.splits(run).query("scheme == '3_fold'").groupby("half"):
        splits = [sides(rows) for _, rows in own.groupby("fold")]
        fits = [
            getattr(references, model)(
                files.edges[a].astype(float), y[a], folds, files.edges[b], False
            )
            for a, b, folds in splits
        ]
        maps = np.array([fit.weights for fit in fits])
        averages.append((maps / np.linalg.norm(maps, axis=1, keepdims=True)).mean(axis=0))
        z = stats.zscore(maps, axis=1)
        between, within = 3 * z.mean(axis=0).var(ddof=1), z.var(axis=0, ddof=1).mean()
        accuracy = np.mean(
            [
                stats.pearsonr(f.test_scores, y[b])[0]
                for f, (_, b, _) in zip(fits, splits, strict=True)
            ]
        )
        found = [
            values(run, scheme="3_fold", half=half, metric=name)[0] for name in ("r", "icc_within")
        ]
        assert found == pytest.approx(
            [accuracy, (between - within) / (between + 2 * within)], abs=1e-3
        )
    assert values(run, scheme="3_fold", metric="icc") == pytest.approx(
        [stats.pearsonr(*averages)[0]], abs=1e-3
    )
    half_split = files.run(models=[model], sample_sizes=[100], repeats=1, chance=False)
    assert values(run, scheme="half_split", metric="icc") == pytest.approx(
        values(half_split, metric="icc"), abs=1e-4
    )


@pytest.mark.parametrize("target", [SCORE, "Gender"])
def test_small_folds_are_pooled_on_a_common_scale(files, target):
    run = files.run(
        kind="cross_validation", targets=[target], sample_sizes=[100], folds=[3, 5], repeats=1
    )
    binary = target == "Gender"
    y = (files.table[target] == "M" if binary else files.table[target]).to_numpy(float)
    pairs = []
    for _, rows in files.splits(run).query("scheme == '5_fold' and half == 1").groupby("fold"):
        train, test, folds = sides(rows)
        x = files.edges.astype(float)
        fit = references.ridge(x[train], y[train], folds, x[test], binary)
        observed = y[test] if binary else y[test] - y[train].mean()
        pairs.append([observed, stats.zmap(fit.test_scores, fit.train_scores)])
    observed, scores = np.concatenate(pairs, axis=1)
    where = {"scheme": "5_fold", "half": 1, "condition": "observed"}
    expected = {"r": stats.pearsonr(observed, scores)[0]}
    expected |= {"auc": roc_auc_score(observed, scores)} if binary else {}
    for metric, value in expected.items():
        assert values(run, metric=metric, **where) == pytest.approx([value], abs=1e-3)

    assert set(values(run, column="scheme", condition="chance")) == {"5_fold"}
    headline = run.reporter.headline().set_index("scheme")
    shuffled = values(run, metric="r", condition="chance").mean()
    assert headline["chance r"]["5_fold"].startswith(f"{shuffled:z.2f}±")
    assert headline["chance r"]["3_fold"] == ""


def test_a_fold_that_lacks_a_class_is_pooled(files):
    labels = {"common": np.arange(140) % 2, "rare": np.arange(140) % 10 == 0}
    run = files.with_columns(**labels).run(
        kind="cross_validation", targets=list(labels), sample_sizes=[136], folds=5, repeats=8
    )
    splits = files.splits(run).query("scheme == '5_fold' and inner_fold.isna()")
    splits["rare"] = labels["rare"][splits["row"]]
    lacking = (splits.groupby(["repeat", "half", "fold"])["rare"].sum() == 0).groupby(level=[0, 1])
    shuffled = run.table("results").query("condition == 'chance' and metric == 'auc'")
    assert set(shuffled["target"]) == {"rare"}
    assert len(shuffled) == lacking.any().sum() > 0


@pytest.mark.parametrize(("binary", "count"), [(False, 60), (True, 6)])
def test_cross_validated_noise_is_at_chance(files, binary, count):
    rng = np.random.default_rng(0)
    noise = {f"y{i}": rng.permutation(140) % (2 if binary else 140) for i in range(count)}
    run = files.with_columns(**noise).run(
        kind="cross_validation", targets=list(noise), sample_sizes=[60], repeats=1, inner_folds=2
    )
    # Some three standard errors. Pooled as they come, AUC is under 0.3 and r near -0.2.
    metric, chance, tolerance = ("auc", 0.5, 0.1) if binary else ("r", 0, 0.06)
    for scheme in ("10_fold", "loo"):
        found = values(run, metric=metric, scheme=scheme)  # observed and shuffled
        assert found.mean() == pytest.approx(chance, abs=tolerance)


def test_leave_one_out_looks_reliable_and_is_not(files):
    run = files.run(kind="cross_validation", sample_sizes=[60], folds="loo", repeats=1)
    assert len(values(run, "fits", "n_edges", scheme="loo", condition="observed")) == 60
    assert (
        values(run, scheme="loo", metric="icc_within").min()
        > values(run, scheme="loo", metric="icc")[0] + 0.3
    )


@pytest.mark.parametrize("options", [{"folds": 4}, {"test_share": 0.3}])
def test_models_on_the_whole_cohort(files, options):
    models = ["ridge", "svr", "svr_squared"]
    run = files.run(
        kind="cross_validation", scope="cohort", models=models, standardize="both", **options
    )
    for (repeat, fold), rows in files.splits(run).groupby(["repeat", "fold"]):
        train, test, folds = sides(rows)
        assert len(rows) == 140
        assert not set(files.table["Family_ID"][train]) & set(files.table["Family_ID"][test])
        for model in models:
            _, expected = references.half(
                model, files.edges, files.table[SCORE].to_numpy(), NONE, train, test, folds, "both"
            )
            assert values(run, model=model, repeat=repeat, fold=fold, metric="r2") == pytest.approx(
                [expected["r2"]], abs=1e-3
            )
    assert (values(run, "timings", "median_seconds") > 0).tolist() == [True] * 3
    assert "icc_within" not in values(run, column="metric")


def test_target_noise(files):
    settings = {
        "kind": "target_noise",
        "reliabilities": [0.8, 0.2],
        "baseline_reliability": {SCORE: 0.8},
        "copies": 12,
        "folds": 3,
    }
    run, study = files.run(**settings, standardize="edges"), files.plan(**settings).study
    columns = with_copies(study.experiment, study.seed, study.cohort.targets)
    copies = columns.values[:, np.argsort(study.cohort.features["fc"].rows)]
    assert columns.labels[-1].items() >= {"target": SCORE, "reliability": 0.2, "copy": 12}.items()
    assert stats.pearsonr(copies[-1], files.table[SCORE])[0] == pytest.approx(0.5, abs=1e-10)
    splits = files.splits(run).query("repeat == 2")
    _, expected = references.half(
        "ridge", files.edges, copies[-1], NONE, *sides(splits.query("fold == 3")), "edges"
    )
    where = {"repeat": 2, "reliability": 0.2, "copy": 12}
    for metric, value in expected.items():
        assert values(run, fold=3, metric=metric, **where) == pytest.approx([value], abs=1e-3)
    maps = [
        references.half(
            "ridge",
            files.edges,
            copies[-1],
            NONE,
            rows["row"],
            rows["row"],
            rows["inner_fold"].to_numpy(),
            "edges",
        )[0]
        for _, rows in splits.groupby("half")
    ]
    assert values(run, metric="icc_haufe", **where) == pytest.approx(
        [stats.pearsonr(*(m["haufe"] for m in maps))[0]], abs=1e-3
    )
    assert values(run, "noise", "uncorrected", metric="r").tolist() == [1, 1, 0.25]
    assert len(run.table("summary").query("metric == 'r'")) == 25


def test_target_noise_takes_the_half_splits_keys(files):
    run = files.run(
        kind="target_noise",
        copies=2,
        folds=3,
        sample_sizes=[60, 140],
        chance=True,
        permutations="auto",
    )
    folds = files.splits(run).dropna(subset="fold")
    assert folds.groupby(["sample_size", "repeat"])["row"].nunique().tolist() == [60, 60, 140, 140]
    assert set(values(run, column="copy", condition="chance")) == {0}
    observed, chance = (
        values(run, copy=0, metric="r", condition=name) for name in ("observed", "chance")
    )
    assert len(observed) == len(chance) == 12
    assert (observed != chance).all()
    assert values(run, "noise", "n", measured=True, metric="r").tolist() == [1, 1]


def test_learning_curves_nest_and_share_a_test_set(files):
    run = files.run(kind="learning_curve", sample_sizes=[30, 110], reliabilities=[0.5])
    small, large = (
        sides(rows) for _, rows in files.splits(run).query("repeat == 1").groupby("sample_size")
    )
    assert (len(small[0]), len(large[0])) == (30, 110)
    assert set(small[0]) < set(large[0])
    assert np.array_equal(small[1], large[1])
    _, expected = references.half("ridge", files.edges, files.table[SCORE].to_numpy(), NONE, *large)
    assert values(run, repeat=1, sample_size=110, copy=0, metric="r") == pytest.approx(
        [expected["r"]], abs=1e-3
    )
    sizes = files.plan(kind="learning_curve").spec.experiment.sample_sizes
    assert np.diff(np.log(sizes)) == pytest.approx(np.log(sizes[-1] / sizes[0]) / 6, abs=0.03)


def test_retest_from_a_table_or_from_paired_columns(files):
    names, second = (
        [SCORE, "ReadEng_Unadj", "PicSeq_Unadj"],
        files.cohort.retest.set_index("Subject"),
    )
    later = second.reindex(files.table["Subject"])
    files.with_columns(
        PicSeq_Unadj=files.table["PicSeq_Unadj"].mask(np.arange(140) < 9),
        **{f"{n}_2": later[n].to_numpy() for n in names},
    )
    settings = {"kind": "retest", "targets": names, "folds": 3, "average": True}
    run = files.run(retest_table="retest.csv", **settings)
    table = run.table("retest").set_index("target")
    assert run.table("retest").equals(
        files.run(retest_columns={n: f"{n}_2" for n in names}, **settings).table("retest")
    )
    assert table["sample_size"].tolist() == [140, 140, 131]
    both = files.table[[SCORE, f"{SCORE}_2"]].dropna().to_numpy()
    icc = icc_agreement(both)
    assert table.loc[SCORE, ["icc", "icc_low", "icc_high", "retest_r"]].tolist() == pytest.approx(
        [*icc, np.corrcoef(both.T)[0, 1]]
    )
    assert table["icc_expected"][SCORE] == pytest.approx(2 * icc[0] / (1 + icc[0]))
    rows = files.splits(run).query(
        "measure == 'average' and target == @SCORE and repeat == 1 and fold == 1"
    )
    mean = (files.table[SCORE] + files.table[f"{SCORE}_2"]).to_numpy() / 2
    _, expected = references.half("ridge", files.edges, mean, NONE, *sides(rows))
    assert values(
        run, measure="average", target=SCORE, repeat=1, fold=1, metric="mae"
    ) == pytest.approx([expected["mae"]], abs=1e-3)
    assert values(
        run, "association", "correlation", reliability="icc", metric="r"
    ) == pytest.approx([table["icc"].corr(table["r"])])


def test_trimming_and_turning_z_back(files):
    files.with_columns(**{SCORE: files.table[SCORE].mask(np.arange(140) == 7, 400)})
    plan = files.plan(trim_outliers=True, connectome={"undo_fisher_z": True})
    assert plan.study.cohort.exclusions == [(files.ids[7], f"{SCORE} beyond 3 SD")]
    assert plan.inputs.connectomes["fc"].read(np.arange(140)) == pytest.approx(np.tanh(files.edges))


def test_the_planner_says_when_it_cannot_tell(files):
    files.with_columns(noise=np.random.default_rng(5).normal(size=140))
    run = files.run(targets=["noise"], sample_sizes=[40, 80, 120], repeats=5, chance=False)
    assert set(values(run, "planner", "answer")) == {"cannot tell"}
    assert pd.isna(values(run, "planner", "needed")).all()
    assert "cannot tell" in run.reporter.about("Planner", {"metric": "icc"})[0]
    assert "subjects per half" not in run.reporter.verdict({})[0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (
            {"kind": "target_noise", "reliabilities": [0.9], "baseline_reliability": {SCORE: 0.8}},
            "above the baseline",
        ),
        ({"kind": "target_noise", "baseline_reliability": {"PicVocab": 0.8}}, "no target"),
        ({"kind": "retest", "retest_columns": {"PicVocab": "FD"}}, "retest_columns names"),
        ({"top": {"planner": {"reliability": {"PicVocab": 0.8}}}}, "Did you mean 'PicVocab_Unadj'"),
        ({"kind": "target_noise", "targets": ["Gender"]}, "binary"),
        ({"kind": "target_noise", "models": ["univariate"]}, "no predictions"),
        ({"kind": "target_noise", "folds": 500}, "as many families"),
        ({"kind": "learning_curve", "sample_sizes": [139]}, "up to 12"),
        ({"kind": "retest"}, "no second measurement"),
        ({"kind": "cross_validation", "scope": "cohort", "folds": "loo"}, "one number"),
    ],
)
def test_refusals(files, settings, message):
    with pytest.raises(InputError, match=message):
        files.plan(**settings)
