"""Whole runs, from files to results, against the literal models on the run's own splits."""

from itertools import product

import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression

from tests import references
from tests.cohorts import SCORE, Files, values

pytestmark = pytest.mark.usefixtures("unwritten")

PREDICTORS = [
    "ridge",
    "lasso",
    "kernel_ridge",
    "kernel_ridge_dual",
    "cpm_positive",
    "cpm_negative",
    "svr",
    "elastic_net",
    "pls",
    "pcr",
    "cpm",
    "svr_squared",
]


def compare(files, model, target, size=80, grid=None, **options):
    confounds = ["Age_in_Yrs", "Gender", "FD"]
    protocol = "default" if grid is None else "published"
    run = files.run(
        written=False,
        models=[model],
        targets=[target],
        confounds=confounds,
        repeats=1,
        sample_sizes=[size],
        protocol=protocol,
        **options,
    )
    options.pop("inner_folds", None)
    table = files.table.assign(Gender=files.table["Gender"] == "M")
    coded = table[[name for name in confounds if name != target]].to_numpy(float)
    halves = [own for _, own in files.splits(run).groupby("half")]
    maps = []
    for number, (train, test) in enumerate((halves, halves[::-1]), 1):
        rows = (own.to_numpy() for own in (train["row"], test["row"], train["inner_fold"]))
        own_maps, accuracy = references.half(
            model, files.edges, table[target].to_numpy(float), coded, *rows, grid=grid, **options
        )
        maps.append(own_maps)
        for metric, expected in accuracy.items():
            found = values(run, metric=metric, half=number, condition="observed")
            # At the weakest penalty, single precision shows in an R² that is far below zero.
            assert found == pytest.approx(
                [expected], abs=1e-3, rel=1e-3 if expected > -1 else 2e-3
            ), metric
    for weights, metric in (("raw", "icc"), ("haufe", "icc_haufe")):
        found = values(run, metric=metric, condition="observed")
        expected = (
            [stats.pearsonr(maps[0][weights], maps[1][weights])[0]] if weights in maps[0] else []
        )
        assert found == pytest.approx(expected, abs=1e-3), metric
    return run, maps


def with_signal(tmp_path, n_nodes, n_subjects=140):
    """Stronger effects than the simulator's, so that tuning picks inside the grids."""
    files = Files(tmp_path / "data", n_subjects, n_nodes)
    traits = stats.zscore(np.c_[files.table[SCORE], files.table["Gender"] == "M"])
    files.edges += (
        traits @ np.random.default_rng(0).normal(0, 0.03, (2, files.edges.shape[1]))
    ).astype(np.float32)
    np.save(files / "fc.npy", files.edges)
    return files


@pytest.mark.parametrize(
    ("model", "target", "n_nodes"),
    [
        *product([*PREDICTORS, "univariate"], [SCORE], [7, 14]),
        *product([*PREDICTORS, "univariate"], ["Gender"], [14]),
        *product(["ridge", "kernel_ridge", "lasso", "svr"], ["Gender"], [7]),
    ],
)
def test_model(tmp_path, model, target, n_nodes):
    """Seven nodes give fewer edges than subjects, and fourteen more."""
    if target == "Gender" and model in ("lasso", "elastic_net"):
        # Their literal version is slow.
        files = with_signal(tmp_path, {7: 5, 14: 8}[n_nodes])
        compare(files, model, target, size=50, inner_folds=2)
        return
    compare(with_signal(tmp_path, n_nodes), model, target, inner_folds=4 if "cpm" in model else 3)


@pytest.mark.parametrize("n_features", [10, 90])
def test_the_literal_logistic_ridge_is_scikit_learns(n_features):
    rng, grid = np.random.default_rng(0), np.logspace(5, -5, 11)
    x = rng.normal(0.3, 0.2, (40, n_features))
    y = 1.0 * (x[:, 0] + rng.normal(0, 0.2, 40) > 0.4)
    path = references.logistic_ridge_path(x, y, grid)
    for penalty, weights, intercept in zip(grid, *path, strict=True):
        model = LogisticRegression(alpha=penalty, solver="newton-cholesky", tol=1e-12).fit(x, y)
        assert weights == pytest.approx(model.coef_[0], rel=1e-5, abs=1e-9)
        assert intercept == pytest.approx(model.intercept_[0], rel=1e-5)


@pytest.mark.parametrize("model", ["ridge", "lasso", "cpm_positive"])
def test_twenty_folds(tmp_path, model):
    compare(with_signal(tmp_path, 24), model, SCORE, size=120, inner_folds=20)


@pytest.mark.parametrize("confounds_from", ["target", "edges", "both"])
@pytest.mark.parametrize("standardize", ["subjects", "edges", "both"])
def test_preprocessing(tmp_path, standardize, confounds_from):
    files = with_signal(tmp_path, 14)
    for model in ("ridge", "kernel_ridge"):
        compare(files, model, SCORE, standardize=standardize, confounds_from=confounds_from)


@pytest.mark.parametrize(
    ("model", "confounds_from"),
    [(model, "both") for model in ("ridge", "lasso", "cpm_positive", "elastic_net", "pls", "pcr")]
    + [("ridge", "edges"), ("cpm_positive", "edges")],
)
def test_inner_sets_remove_the_confounds_anew(tmp_path, model, confounds_from):
    files = with_signal(tmp_path, 14)
    compare(files, model, SCORE, confounds_from=confounds_from, inner_folds=4)


def test_leave_one_family_out_tuning(tmp_path):
    files = with_signal(tmp_path, 14)
    run, _ = compare(files, "ridge", SCORE, size=120, inner_folds="loo")
    splits = files.splits(run)
    assert (
        splits.groupby(["half", "inner_fold"])["row"]
        .apply(lambda r: files.table["Family_ID"][r].nunique())
        .max()
        == 1
    )


@pytest.mark.parametrize(
    ("model", "target"),
    [("ridge", SCORE), ("ridge", "Gender"), ("kernel_ridge", SCORE), ("lasso", SCORE)],
)
def test_published_protocol(tmp_path, model, target):
    compare(with_signal(tmp_path, 14), model, target, grid=np.logspace(5, -5, 100))


def test_maps_by_edge_node_and_network(tmp_path):
    files = with_signal(tmp_path, 14)
    run, maps = compare(files, "lasso", SCORE)
    unit = np.array([half["raw"] / np.linalg.norm(half["raw"]) for half in maps])
    assert values(run, "edges", "mean", weights="raw") == pytest.approx(unit.mean(axis=0), abs=1e-4)
    assert values(run, "edges", "sd", weights="raw") == pytest.approx(
        unit.std(axis=0, ddof=1), abs=1e-3
    )
    assert values(run, "edges", "selected", weights="raw") == pytest.approx(
        (unit != 0).mean(axis=0)
    )

    first, second = np.triu_indices(14, 1)
    square = np.zeros((2, 14, 14))
    square[:, first, second] = square[:, second, first] = unit
    for sign, part in (("positive", square.clip(min=0)), ("negative", square.clip(max=0))):
        assert values(run, "regions", sign, weights="raw") == pytest.approx(
            part.sum(axis=2).mean(axis=0), abs=1e-4
        )
    observed = {"condition": "observed"}
    assert values(run, metric="icc_nodes", **observed) == pytest.approx(
        np.corrcoef(square.sum(axis=2))[0, 1], abs=1e-3
    )
    network = files.cohort.nodes["network"].to_numpy(str)
    pair = np.char.add(network[first], network[second])
    by_pair = [unit[:, pair == name].mean(axis=1) for name in np.unique(pair)]
    assert values(run, metric="icc_networks", **observed) == pytest.approx(
        np.corrcoef(np.array(by_pair).T)[0, 1], abs=1e-3
    )
    raw = np.array([half["raw"] for half in maps])
    unscaled = np.mean((raw[0] - raw.mean()) * (raw[1] - raw.mean())) / raw.var()
    assert values(run, metric="icc_unscaled", **observed) == pytest.approx(unscaled, abs=1e-3)


def test_consistency_between_models(tmp_path):
    files = with_signal(tmp_path, 14)
    (_, a), (_, b) = (compare(files, model, SCORE) for model in ("ridge", "lasso"))
    run = files.run(models=["ridge", "lasso"], confounds=["Age_in_Yrs", "Gender", "FD"], repeats=1)
    for weights in ("raw", "haufe"):
        for scope, other in (("within", (0, 1)), ("out", (1, 0))):
            expected = np.mean(
                [stats.pearsonr(a[h][weights], b[other[h]][weights])[0] for h in (0, 1)]
            )
            found = values(
                run,
                "consistency",
                "icc",
                weights=weights,
                scope=scope,
                model_a="lasso",
                model_b="ridge",
            )
            assert found == pytest.approx([expected], abs=1e-3)
