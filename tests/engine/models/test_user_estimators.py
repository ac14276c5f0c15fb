"""[estimators.NAME]"""

import sys
from pkgutil import resolve_name
from unittest.mock import patch

import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import balanced_accuracy_score, log_loss, roc_auc_score
from sklearn.model_selection import GridSearchCV, PredefinedSplit

import relab_engine
from relab_engine.errors import InputError
from relab_engine.kinds.half_split.stored import REPRESENTATIVE_MAPS
from relab_engine.outputs.exports import export_all
from relab_engine.pipeline.planning import plan
from relab_engine.reports.methods import methods
from tests import own_estimators
from tests.cohorts import EVERY_KIND, SCORE, values

RIDGE = {"class": "sklearn.linear_model.Ridge", "grid": {"alpha": [1000, 10, 0.1]}}
FOREST = {
    "class": "sklearn.ensemble.RandomForestRegressor",
    "params": {"n_estimators": 3, "max_depth": 2},
}


def run_with(files, table, **settings):
    return files.run(
        top={"estimators": {"mine": table}}, **{"models": ["mine"], "repeats": 1} | settings
    )


@pytest.mark.parametrize("target", [SCORE, "Gender"])
def test_it_is_a_grid_search_on_the_runs_own_folds(files, target):
    binary = target == "Gender"
    table = (
        {"class": "sklearn.linear_model.LogisticRegression", "grid": {"alpha": [100, 1, 0.01]}}
        if binary
        else RIDGE
    )
    run, y = run_with(files, table, targets=[target]), files.table[target].to_numpy()
    y = (y == "M").astype(int) if binary else y

    def summed_loss(model, x, y):
        if binary:
            return -log_loss(y, model.predict_proba(x), normalize=False, labels=[0, 1])
        return -np.sum((y - model.predict(x)) ** 2)

    halves, maps = [half for _, half in files.splits(run).groupby("half")], []
    for number, (train, test) in enumerate((halves, halves[::-1]), 1):
        x, tested = (files.edges[half["row"]].astype(float) for half in (train, test))
        model, folds = (
            LogisticRegression() if binary else Ridge(),
            PredefinedSplit(train["inner_fold"]),
        )
        best = GridSearchCV(model, table["grid"], cv=folds, scoring=summed_loss).fit(
            x, y[train["row"]]
        )
        score = best.decision_function if binary else best.predict
        where = {"half": number, "condition": "observed"}
        assert values(run, "fits", "hyperparameter", **where) == list(best.best_params_.values())
        assert values(run, metric="r", **where) == pytest.approx(
            stats.pearsonr(score(tested), y[test["row"]])[0], abs=1e-5
        )
        if binary:
            assert values(run, metric="auc", **where) == pytest.approx(
                roc_auc_score(y[test["row"]], score(tested))
            )
        maps.append((best.best_estimator_.coef_.ravel(), stats.zscore(x).T @ score(x)))
    for metric, first, second in zip(("icc", "icc_haufe"), *maps, strict=True):
        expected = stats.pearsonr(first, second)[0]
        assert values(run, metric=metric, condition="observed") == pytest.approx(expected, abs=1e-4)
    assert not len(values(run, metric="icc_refit"))  # it takes a seed, and makes no use of it


def test_no_fit_is_asked_about_a_relative_of_whom_it_was_trained_on(files, monkeypatch):
    monkeypatch.setattr(own_estimators.Spy, "calls", calls := [])
    run_with(
        files, {"class": "tests.own_estimators.Spy", "grid": {"unused": [0, 1]}}, sample_sizes=[140]
    )
    family = dict(zip(files.edges[:, 0].tolist(), files.table["Family_ID"], strict=True))
    held_out = [pair for pair in calls if not np.array_equal(*pair)]
    assert len(held_out) >= 2 * 2 * (4 * 2 + 1)
    for trained, asked in held_out:
        assert {family[v] for v in trained}.isdisjoint(family[v] for v in asked)


def test_the_maps_that_are_drawn_are_refitted_as_chosen_without_tuning_again(files):
    grid = {"alpha": [1e-3, 1e3], "fit_intercept": [False, True]}
    with patch.object(Ridge, "fit", autospec=True, side_effect=Ridge.fit) as fit:
        run = run_with(files, RIDGE | {"grid": grid}, chance=False)
    # In each half, four folds of four settings, the fit and the refit; and once, another seed.
    assert fit.call_count == 2 * (16 + 2) + 1
    assert set(run.table("fits")["chosen"]) != {"alpha = 0.001, fit_intercept = False"}
    maps = [v for k, v in run.closing.sums_of(REPRESENTATIVE_MAPS).items() if k.weights == "raw"]
    assert np.corrcoef(maps)[0, 1] == pytest.approx(values(run, metric="icc")[0], abs=1e-3)


def test_randomness_is_seeded_and_has_a_ceiling(files):
    settings = {"models": ["mine", "cpm_bagged", "ridge"], "chance": False, "repeats": 2}
    table = FOREST | {"params": FOREST["params"] | {"random_state": 0}}
    run, again = (run_with(files, table, **settings) for _ in range(2))
    assert run.table("results").equals(again.table("results"))
    refits = run.table("results").query("metric == 'icc_refit'")
    assert refits["model"].tolist() == ["mine", "mine", "cpm_bagged", "cpm_bagged"]
    assert (refits["value"] < 0.999).all() and refits["value"].iloc[2:].min() > 0.7
    assert "fitted again with another seed" in methods(run.reporter)[0]


def test_a_pipeline_class_is_seeded_too(files):
    table = {"class": "tests.own_estimators.ScaledForest"}
    run, again = (run_with(files, table, chance=False) for _ in range(2))
    assert run.table("results").equals(again.table("results"))


def test_a_pipeline_has_the_weights_of_its_last_step_where_they_belong_to_features(files):
    def pipeline(first):
        steps = [["first", first], ["last", {"class": "sklearn.linear_model.Ridge"}]]
        table = {
            "class": "sklearn.pipeline.Pipeline",
            "params": {"steps": steps},
            "grid": {"last__alpha": [1, 9]},
        }
        return run_with(files, table, chance=False)

    selected = pipeline(
        {
            "class": "sklearn.feature_selection.VarianceThreshold",
            "params": {"threshold": float(np.median(files.edges.var(axis=0)))},
        }
    )
    assert 20 < values(selected, "fits", "n_edges").max() < 70
    assert set(values(selected, "fits", "chosen")) <= {"last__alpha = 1", "last__alpha = 9"}
    rotated = pipeline({"class": "sklearn.decomposition.PCA", "params": {"n_components": 5}})
    assert np.isnan(values(rotated, metric="icc")).all()
    assert np.isfinite(values(rotated, metric="icc_haufe")).all()
    assert set(rotated.table("edges")["weights"]) == {"haufe"}
    assert (
        "Raw ICC: not tested, as it is undefined in every split.\n  Haufe ICC 0."
        in rotated.reporter.verdict({})[0]
    )
    own_class = run_with(
        files, {"class": "tests.own_estimators.ScaledRidge", "grid": {"alpha": [1, 9]}}
    )
    assert np.isfinite(values(own_class, metric="icc")).all()


@pytest.mark.parametrize("kind", EVERY_KIND)
def test_every_kind_takes_one_even_without_weights(files, kind):
    table = {"class": "sklearn.neighbors.KNeighborsRegressor"}
    settings = (
        EVERY_KIND[kind]
        | {"models": ["mine"]}
        | ({"sample_sizes": [60]} if kind == "half_split" else {})
    )
    run = run_with(files.with_hostile_names(), table, **settings)
    assert np.isfinite(values(run, metric="r")).all() and run.reporter.verdict({})
    assert "nan" not in " ".join(run.reporter.verdict({}))
    for view in run.reporter.views():
        run.reporter.chart(view, {"weights": "raw"})
    assert (
        "mine was the estimator sklearn.neighbors.KNeighborsRegressor" in methods(run.reporter)[0]
    )


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (
            {"class": "tests.own_estimators.Trap", "params": {"path": "TRAP"}},
            "no scikit-learn estimator.*lacks fit",
        ),
        (
            RIDGE
            | {
                "params": {
                    "solver": {"class": "tests.own_estimators.Trap", "params": {"path": "TRAP"}}
                }
            },
            "lacks fit",
        ),
        ({"class": "os.mkdir", "params": {"path": "TRAP"}}, "not a class"),
        ({"class": "sklearn.decomposition.PCA"}, "lacks predict"),
        ({"class": "sklearn.linear_model.Rige"}, "Did you mean 'Ridge'"),
        ({"class": "nowhere.Model"}, "nowhere cannot be imported"),
        ({"class": "Ridge"}, "module.Class"),
        ({"class": "sklearn.svm.SVC"}, "is a classifier"),
        (RIDGE | {"grid": {"alpa": [1, 2]}}, "Invalid parameter 'alpa'"),
        (RIDGE | {"params": {"solver": "best"}}, "'solver' parameter of Ridge"),
        (RIDGE | {"grid": {"alpha": []}}, "at least one entry"),
    ],
)
def test_mistakes_are_refused_by_cause_and_nothing_else_is_called(
    files, monkeypatch, table, message
):
    monkeypatch.chdir(files.folder)
    with pytest.raises(InputError, match=message) as refusal:
        spec = relab_engine.load_spec(
            files.spec(top={"estimators": {"mine": table}}, models=["mine"])
        )
        plan(spec, 1, time_estimators=True)
    assert refusal.value.key[:2] == ("estimators", "mine")
    assert not (files / "TRAP").exists()


def test_only_checking_or_running_imports_it_and_workers_agree(files, monkeypatch):
    code = f"open({str(files / 'imported')!r}, 'w').close()\n"
    code += "from sklearn.linear_model import Ridge\nclass Mine(Ridge): pass\n"
    (files / "my_models.py").write_text(code)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr("relab_engine.runs.estimate._WORTH_A_POOL", 0)
    table = RIDGE | {"class": "my_models.Mine", "folder": "."}
    spec = relab_engine.load_spec(files.spec(top={"estimators": {"mine": table}}, models=["mine"]))
    assert not (files / "imported").exists()
    alone, pooled = (relab_engine.run(spec, files / str(n), n, html=False) for n in (1, 2))
    assert alone.table("results").equals(pooled.table("results"))

    del sys.modules["my_models"]
    (files / "imported").unlink()
    monkeypatch.setattr("relab_engine.outputs.exports._write_figure", lambda job: set())
    export_all(relab_engine.Run(files / "1"))
    assert not (files / "imported").exists()

    (files / "my_models.py").write_text(code + "# changed\n")
    with pytest.raises(InputError, match=r"the code of estimators\.mine"):
        relab_engine.run(spec, files / "1", 1)
    del sys.modules["my_models"]


@pytest.mark.parametrize(
    "name", ["linear_model.LogisticRegression", "naive_bayes.GaussianNB", "svm.LinearSVC"]
)
def test_a_classifier_is_cut_at_the_share_of_positives_and_takes_the_test(files, name):
    labels = (files.table[SCORE] > files.table[SCORE].quantile(0.7)).to_numpy()
    settings = {"targets": ["high"], "repeats": 1, "permutations": 19, "chance": False}
    run = run_with(files.with_columns(high=labels * 1), {"class": f"sklearn.{name}"}, **settings)
    train, test = (rows["row"].to_numpy() for _, rows in files.splits(run).groupby("half"))
    fitted = resolve_name(f"sklearn.{name}")().fit(files.edges[train].astype(float), labels[train])
    positive = fitted.predict(files.edges[test])
    if hasattr(fitted, "predict_proba"):
        positive = fitted.predict_proba(files.edges[test])[:, 1] > labels[train].mean()
    assert values(run, metric="balanced_accuracy", half=1) == pytest.approx(
        [balanced_accuracy_score(labels[test], positive)]
    )
    assert values(run, "summary", "permutations", metric="auc") == [19]
