"""The cohort permutation test, against whole runs of the permuted targets."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import false_discovery_control

import relab_engine
from relab_engine.data.targets import Target
from relab_engine.models import MODELS
from relab_engine.part import Part
from relab_engine.records import TestKey as Key
from relab_engine.runs.early_stops import EarlyStops
from relab_engine.stats.confounds import Confound
from relab_engine.stats.kinship import Kinship
from relab_engine.studies import null_distributions
from relab_engine.studies.permutations import Permutations
from tests.cohorts import SCORE, Files, values, without_closing

HALVES = {"kind": "cross_validation", "folds": [3], "sample_sizes": [80]}
COHORT = {"kind": "cross_validation", "scope": "cohort", "folds": 3}


def observed(run):
    return run.table("summary").query("condition == 'observed'")


@pytest.mark.parametrize(
    ("target", "model", "design"),
    [
        (SCORE, "ridge", {}),
        (SCORE, "kernel_ridge", {"confounds_from": "both"}),
        (SCORE, "lasso", {}),
        ("Gender", "ridge", {}),
        ("Gender", "cpm_negative", {"confounds": []}),
        (SCORE, "ridge", HALVES),
        ("Gender", "pls", HALVES),
        (SCORE, "svr", COHORT),
        ("Gender", "svr_squared", COHORT),
    ],
    ids=str,
)
@without_closing()
def test_the_statistics_are_those_of_whole_runs(files, unwritten, target, model, design):
    """Sixty permutations take the route for many maps."""
    cheap = target == SCORE and "ridge" in model
    count, settings = 60 if cheap else 4, {"models": [model], "confounds": ["FD"]} | design
    settings |= {"repeats": 3, "chance": False}
    run = files.run(targets=[target], permutations=count, **settings)
    cohort = files.plan(targets=[target], **settings).study.cohort
    rows = Permutations(cohort.targets[0], cohort.kinship, 1).values(range(1 + count))
    moved = {f"y{i}": row[np.argsort(cohort.features["fc"].rows)] for i, row in enumerate(rows)}
    # Folds spread the classes of all the binary targets of a run, so each needs its own.
    batches = [[name] for name in moved] if target == "Gender" else [list(moved)]
    files.with_columns(**moved)
    literal = pd.concat(files.run(targets=names, **settings).table("results") for names in batches)
    literal = literal.query(f"condition == 'observed' and repeat <= {3 if cheap else 2}")
    keys = ["metric", *["scheme"] * bool(design.get("kind"))]
    means = literal.groupby([*keys, "target"])["value"].mean().unstack()[list(moved)]
    summary = observed(run).set_index(keys).loc[means.index]
    assert len(summary) == len(observed(run)) and set(summary["p_splits"]) == {3 if cheap else 2}
    signs = np.where(means.index.get_level_values("metric") == "mae", -1, 1)
    better = means.to_numpy() * signs[:, None]
    expected = {
        "p_statistic": signs * better[:, 0],
        "null_mean": signs * better[:, 1:].mean(axis=1),
        "null_high": signs * np.percentile(better[:, 1:], 95, axis=1),
        "p": (1 + (better[:, 1:] >= better[:, :1] - 1e-9).sum(axis=1)) / (1 + count),
    }
    for name, wanted in expected.items():
        assert summary[name].to_numpy() == pytest.approx(wanted, abs=2e-4), name


def test_every_model_target_and_metric_is_tested_with_a_single_split(files):
    models = [name for name in MODELS if name != "elastic_net"]  # which is the lasso's class
    run = files.run(
        targets=[SCORE, "Gender"], models=models, permutations=2, repeats=1, nbs_permutations=19
    )
    rows = observed(run)
    untested = rows[rows["p"].isna()]
    assert set(untested["metric"]) == {"dice", "detected", "icc_refit"}
    assert set(untested["standing"]) == {"not tested"}
    assert set(rows["p_method"].drop(untested.index)) == {"cohort_permutation"}


def test_q_adjusts_across_models_alone(files):
    models = ["ridge", "univariate", "svr_squared"]
    run = files.run(
        targets=[SCORE, "PMAT24_A_CR"], models=models, sample_sizes=[60, 120], permutations="auto"
    )
    for _, rows in observed(run).groupby(["target", "sample_size", "metric"]):
        assert rows["q"].to_numpy() == pytest.approx(false_discovery_control(rows["p"]))
    assert set(observed(run)["permutations"]) == {199}


def test_auto_tests_the_folds_and_shuffles_leave_one_out_once(files):
    study = HALVES | {"folds": [3, "loo"], "sample_sizes": [30], "repeats": 1}
    run = files.run(**study, permutations="auto")
    tested = observed(run).groupby("scheme")["p"].count()
    assert tested.to_dict() == {"3_fold": 5, "half_split": 4, "loo": 0}
    assert len(values(run, scheme="loo", condition="chance", metric="r")) == 2
    assert "leave-one-out is permuted only if" in run.reporter.verdict({})[0]
    assert observed(files.run(**study, permutations=3))["p"].notna().all()


def test_the_tested_splits_follow_from_the_model_and_the_size_alone(tmp_path):
    files = Files(tmp_path / "data", 1700, 5)
    study = {"targets": [SCORE, "Gender"], "sample_sizes": [100, 1600], "permutations": "auto"}
    tests = pd.DataFrame(files.plan(**study, repeats=50, models=["cpm", "ridge"]).study.tests())
    splits = tests.set_index(["model", "target", "sample_size"])["splits"].sort_index()
    assert splits["ridge", SCORE].to_dict() == {100: 40, 1600: 15}
    assert set(splits.drop(("ridge", SCORE))) == {2}


@pytest.fixture(scope="module")
def stopping(tmp_path_factory):
    files = Files(tmp_path_factory.mktemp("stopping") / "data")
    signal = files.edges[:, :9].sum(axis=1)
    files.with_columns(signal=signal, noise=np.random.default_rng(1).normal(size=140))
    study = {"targets": ["signal", "noise"], "models": ["cpm"], "permutations": "auto"}
    return files, study, files.run(**study)


def test_a_hopeless_test_stops_and_skips_its_work(stopping, monkeypatch):
    files, study, run = stopping
    assert set(values(run, "summary", "permutations", target="signal", metric="r")[:1]) == {199}
    noise = observed(run).query("target == 'noise'")
    (count,) = set(noise["permutations"])
    assert 39 <= count < 199 and (noise["p"] * count).round(9).mod(1).eq(0).all()
    assert (noise["p"] * count).min() >= 10
    blocks = null_distributions.stored_blocks(run.sums)[Key("fc", 80, "noise", "cpm", "")]
    assert len(blocks) == (count + 1) // 20

    monkeypatch.setattr(EarlyStops, "ended", lambda *_: frozenset())
    unskipped = files.run(**study)
    assert (
        len(null_distributions.stored_blocks(unskipped.sums)["fc", 80, "noise", "cpm", "", ""])
        == 10
    )
    assert unskipped.table("summary").equals(run.table("summary"))


def test_stops_give_the_same_bytes_with_workers_interruptions_and_extension(stopping):
    files, study, run = stopping

    def interrupt_often(stage, done, total):
        seen.append(done)
        if len(seen) % 7 == 0:
            raise KeyboardInterrupt

    seen, folder = [], files / "rough"
    relab_engine.run(relab_engine.load_spec(files.spec(**study, repeats=1)), folder, 1, html=False)
    spec = relab_engine.load_spec(files.spec(**study))
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            relab_engine.run(spec, folder, 1, interrupt_often, html=False)
    assert "its permutations have not finished" in relab_engine.Run(folder).reporter.verdict({})[0]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("relab_engine.runs.estimate._WORTH_A_POOL", 0)
        relab_engine.run(spec, folder, 2, html=False)
    assert (folder / "summary.csv").read_bytes() == (run.folder.path / "summary.csv").read_bytes()


def outcome_of(statistics, may_stop=True):
    part, key = Part(), Key("fc", 0, "y", "m", "")
    for block, row in enumerate(np.reshape(statistics, (-1, 20)), 1):
        null_distributions.add_block(part, key, block, {"r": row}, 1)
    test = {"permutations": 199, "block_size": 20, "units": 1, "splits": 1, "target_sd": 1}
    blocks = null_distributions.stored_blocks(part)[key]
    return null_distributions.outcomes(test | {"may_stop": may_stop}, blocks)["r"]


@given(st.integers(0, 10**6), st.floats(0, 3))
def test_stopping_changes_no_decision(seed, shift):
    statistics = np.random.default_rng(seed).normal(size=200)
    statistics[0] = shift
    early, whole = outcome_of(statistics), outcome_of(statistics, may_stop=False)
    assert (early.p <= 0.05) == (whole.p <= 0.05)
    as_good = np.cumsum(statistics[1:] >= shift)
    stop = next((n for n in range(39, 199, 20) if as_good[n - 1] >= 10), None)
    assert early.p == (as_good[stop - 1] / stop if stop else (1 + as_good[-1]) / 200)


def test_undefined_is_worst_and_what_cannot_be_run_does_not_count():
    worst = null_distributions.or_worst(dict.fromkeys(("icc", "auc", "mae"), np.r_[np.nan]))
    assert {name: value[0] for name, value in worst.items()} == {"icc": -1, "auc": 0, "mae": np.inf}
    found = outcome_of(np.r_[1, np.full(100, np.nan), np.zeros(99)])
    assert (found.p, found.permutations) == (1 / 100, 99)


def test_rare_labels_are_tested_on_the_permutations_that_can_be_run(files):
    rare = np.isin(np.arange(140), np.random.default_rng(2).choice(140, 7, replace=False))
    study = {"targets": ["rare"], "models": ["svr_squared"], "sample_sizes": [140], "repeats": 1}
    run = files.with_columns(rare=rare * 1).run(**study, permutations=59)
    assert 20 < observed(run)["permutations"].iloc[0] < 59


@pytest.mark.parametrize("family_size", [1, 3, 100])
def test_labels_keep_their_link_with_a_confound_and_lose_any_other(family_size):
    rng = np.random.default_rng(0)
    age, own = rng.normal(size=(2, 600))
    labels, family = (2 * age + own > 0) * 1.0, np.arange(600) // family_size
    target = Target("y", labels, ("0", "1"), (Confound("age", age, False),))
    rows = Permutations(target, Kinship(family, 0 * family), 1).values(range(100))[1:]
    with_age, with_own = np.corrcoef([age, own, labels, *rows])[:2, 2:]
    assert with_age[1:].mean() > 0.85 * with_age[0]
    assert with_own[1:].mean() < 0.35 * with_own[0]
    by_family = np.sort(rows.reshape(99, -1, family_size).sum(axis=2), axis=1)
    assert (by_family == np.sort(labels.reshape(-1, family_size).sum(axis=1))).all()
