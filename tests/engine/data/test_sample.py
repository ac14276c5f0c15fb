"""Choosing the sample and the targets in the spec."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.stats import zscore
from sklearn.decomposition import PCA

import relab_engine
from relab_engine import InputError
from relab_engine.reports.methods import methods
from tests.cohorts import SCORE, values

OTHER = "PMAT24_A_CR"
PARTS = [SCORE, OTHER]


def methods_text(run):
    return methods(run.reporter)[0]


def analysed(files, **settings):
    return set(files.plan(**settings).study.cohort.subjects)


@pytest.fixture
def rated(files):
    rng = np.random.default_rng(0)
    motion = np.where(np.arange(140) % 20, rng.uniform(0, 0.3, 140).round(2), np.nan)
    return files.with_columns(motion=motion, rating=rng.choice(["OK", "OK", "maybe", ""], 140))


@pytest.mark.parametrize(
    ("rules", "query"),
    [
        (["motion <= 0.2"], "motion <= 0.2"),
        (["motion<0.2"], "motion < 0.2"),
        (["Motion >= 0.05", "rating = ok"], "motion >= 0.05 and rating == 'OK'"),
        (["motion > 0.05, rating != maybe"], "motion > 0.05 and rating != 'maybe'"),
    ],
)
def test_include_keeps_those_who_pass(rated, rules, query):
    expected = set(rated.table.query(query)["Subject"].astype(str))
    assert analysed(rated, cohort={"include": rules}, sample_sizes=[20]) == expected


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("motoin < 0.2", "motion"),
        ("motion < low", "holds numbers"),
        ("rating != mayb", "maybe"),
        ("motion", "is no rule"),
    ],
)
def test_a_slip_in_a_rule_is_refused(rated, rule, message):
    with pytest.raises(InputError, match=message) as caught:
        rated.plan(cohort={"include": [rule]})
    assert caught.value.key == ("cohort", "include")


def test_each_rules_losses_are_counted_and_no_id_is_shared(rated):
    still, named = rated.table["motion"] <= 0.2, rated.table.query("motion <= 0.2")["Subject"]
    rules = ["motion <= 0.2", f"Subject != {named.iloc[0]}"]
    run = rated.run(cohort={"include": rules}, sample_sizes=[40])
    text = methods_text(run)
    assert f"motion <= 0.2 ({(~still).sum()} excluded)" in text
    assert "rule 2 of include (1 excluded)" in text
    assert str(named.iloc[0]) not in text


def test_classes_choose_two_groups_and_the_positive_one(files):
    groups = np.resize(["control", "autism", "other"], 140)
    files.with_columns(group=groups)
    with pytest.raises(InputError, match=r'classes = \{ "group" = \["autism", "control"\]') as e:
        files.plan(targets=["group"])
    assert "Age" not in str(e.value)
    for classes in (["control", "autism"], ["autism", "control"]):
        cohort = files.plan(targets=["group"], classes={"group": classes}).study.cohort
        own = pd.Series(groups, files.ids)[cohort.subjects]
        assert len(own) == (groups != "other").sum()
        assert cohort.targets[0].values.tolist() == (own == classes[1]).tolist()


def test_the_positive_class_is_stated_and_turns_the_map(files):
    files.with_columns(group=files.table["Gender"].map({"F": 1, "M": 2}))
    plain, turned = (files.run(targets=["group"], classes=c) for c in (None, {"group": [2, 1]}))
    assert "positive class was 2" in methods_text(plain)
    assert "positive class was 1" in methods_text(turned)
    assert values(plain, "regions", "positive") == approx(
        np.abs(values(turned, "regions", "negative")), abs=1e-3
    )


@pytest.mark.parametrize(
    "kind",
    [
        {"kind": "half_split", "sample_sizes": [60], "models": ["ridge", "univariate"]},
        {"kind": "cross_validation", "folds": 3},
        {"kind": "learning_curve"},
        {"kind": "target_noise", "folds": 3, "copies": 2, "reliabilities": [0.5]},
    ],
    ids=lambda kind: kind["kind"],
)
def test_a_target_with_its_own_sample_gives_what_it_gives_alone(files, kind, unwritten):
    files.with_columns(sparse=files.table[OTHER].mask(np.arange(140) % 3 == 0))
    together = files.run(targets=[SCORE, "sparse"], samples="per_target", confounds=["FD"], **kind)
    for target in (SCORE, "sparse"):
        alone = files.run(targets=[target], confounds=["FD"], **kind)
        assert len(values(alone)) > 3
        assert values(together, target=target) == approx(values(alone), abs=1e-4, nan_ok=True)


def test_a_run_with_several_samples_can_be_extended(files):
    files.with_columns(sparse=files.table[OTHER].mask(np.arange(140) % 3 == 0))
    study = {"targets": [SCORE, "sparse"], "samples": "per_target", "permutations": 9}
    for repeats in (2, 3):
        spec = relab_engine.load_spec(files.spec(repeats=repeats, **study))
        extended = relab_engine.run(spec, files / "extended", 1, html=False)
    whole = files.run(repeats=3, **study)
    for name in ("summary.csv", "regions.csv", "private/splits.csv"):
        assert (extended.folder.path / name).read_text() == (whole.folder.path / name).read_text()


@pytest.mark.parametrize("method", ["mean", "pca"])
def test_composites_match_their_definition(files, method):
    files.with_columns(third=files.table[SCORE] ** 2, **{OTHER: files.table[OTHER][3:]})
    parts = files.table[[*PARTS, "third"]].set_axis(files.ids).dropna()
    expected = zscore(parts).mean(axis=1)
    if method == "pca":
        component = PCA(1).fit_transform(zscore(parts))[:, 0]
        expected = component * np.sign(component @ expected)
    top = {"composites": {"g": {"columns": list(parts), "method": method}}}
    cohort = files.plan(top=top, targets=["g"]).study.cohort
    assert sorted(cohort.subjects) == sorted(parts.index)
    assert cohort.targets[0].values == approx(pd.Series(expected, parts.index)[cohort.subjects])
    words = {"mean": "the mean of", "pca": "first principal component"}[method]
    assert words in methods_text(files.run(top=top, targets=["g"]))


def test_a_composite_is_scored_alike_at_retest(files):
    first = files.table.set_index("Subject")[PARTS]
    second = files.cohort.retest.set_index("Subject")[PARTS]
    first, second = (((x - first.mean()) / first.std(ddof=0)).mean(axis=1) for x in (first, second))
    second.rename("by_hand").to_frame().join(files.cohort.retest.set_index("Subject")).to_csv(
        files / "retest.csv"
    )
    run = files.with_columns(by_hand=first.to_numpy()).run(
        top={"composites": {"g": {"columns": PARTS, "method": "mean"}}},
        kind="retest",
        targets=["g", "by_hand"],
        retest_table="retest.csv",
        folds=3,
    )
    assert values(run, target="g") == approx(values(run, target="by_hand"), abs=1e-6, nan_ok=True)
