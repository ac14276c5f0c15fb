import re

import numpy as np
import pandas as pd
import pytest
from scipy.stats import false_discovery_control

from relab_engine.reports import p_values, verdict
from relab_tui.cli import main
from tests.cohorts import EVERY_KIND, SCORE, Files, values

pytestmark = pytest.mark.usefixtures("unwritten")

GRADES = "poor|fair|good|excellent|it replicates"


def with_signal(files, strength=1.0, name="signal"):
    brain = files.edges @ np.random.default_rng(0).normal(size=files.edges.shape[1])
    noise = np.random.default_rng(1).normal(size=len(brain))
    return files.with_columns(**{name: strength * brain / brain.std() + noise})


def test_noise_gets_no_grade_and_is_told_how_high_chance_reaches(files):
    noise = {f"y{i}": np.random.default_rng(i).normal(size=140) for i in range(20)}
    study = {"targets": list(noise), "models": ["kernel_ridge"], "permutations": "auto"}
    run = files.with_columns(**noise).run(**study)
    *blocks, across = run.reporter.verdict({})
    summary = run.table("summary").query("condition == 'observed'").set_index(["target", "metric"])
    assert len(blocks) == 20
    for target, block in zip(noise, blocks, strict=True):
        heading, *lines, _ = block.split("\n")
        assert heading == f"{target}: fc, kernel_ridge, n = 80 (40 per half)"
        for metric, line in zip(("r", "icc", "icc_haufe"), lines, strict=True):
            row = summary.loc[target, metric]
            assert f"chance reaches {row['null_high']:.2f})" in line
            assert (": not established" in line) == (row["q"] > 0.05)
            assert bool(re.search(GRADES, line)) == (row["q"] <= 0.05 and metric != "r")
    assert summary.query("metric == 'icc' and q > 0.05")["mean"].max() > 0.15
    assert across.count("holds for none") == 3
    assert "Among 20 tests, 199 permutations are too few" in across and "= 399." in across


def test_a_block_is_of_the_largest_size_and_says_that_its_model_was_chosen(files):
    study = {"models": ["svr_squared", "ridge", "univariate"], "sample_sizes": [60, 130]}
    study |= {"targets": ["signal", "Gender", "PicSeq_Unadj"], "confounds": ["FD"]}
    run = with_signal(files, 3).run(**study, permutations=39)
    signal, gender, _, across, terms = run.reporter.whole_verdict()
    rows = run.table("summary").query("condition == 'observed' and sample_size == 130")
    best = rows.query("target == 'signal' and metric == 'r'").nlargest(1, "mean").iloc[0]
    assert signal.startswith(
        f"signal: fc, {best['model']} (best of 2 on these results), n = 130 (65 per half)\n"
        f"  Residual r {best['mean']:.2f}: established (q = 0.025;"
    )
    heading, first, second, *_ = gender.split("\n  ")
    assert heading.startswith("Gender (positive class M): fc, ")
    assert first.startswith("AUC 0.") and second.startswith("Balanced accuracy 0.")
    accuracy = rows.query("metric == 'auc' or (metric == 'r' and target != 'Gender')")
    assert false_discovery_control(accuracy["p"]).min() <= 0.05
    assert "Accuracy holds for signal, Gender." in across
    assert "flattered" in terms and "confounds (FD)" in terms


@pytest.mark.parametrize("metric", ["r2", "icc"])
def test_beating_the_permutations_establishes_nothing_below_zero(metric):
    rows = pd.DataFrame({"mean": [-0.02, 0.02], "q": 0.01, "metric": metric})
    assert list(p_values.standing(rows, rows["q"])) == ["not established", "established"]


def test_an_untested_model_is_never_preferred_and_no_r_below_zero_is_established():
    rows = pd.DataFrame(
        {"model": list("abcd"), "mean": [0.9, 0.3, 0.2, -0.03], "q": [np.nan, 0.4, 0.01, 0.01]}
    ).assign(connectome="fc", sample_size=80, target="y", metric="r")
    rows["standing"] = p_values.standing(rows, rows["q"])
    assert list(rows["standing"]) == [
        "not tested",
        "not established",
        "established",
        "not established",
    ]
    assert [verdict.leads(rows[:n])[0].key["model"] for n in (1, 2, 4)] == ["a", "b", "c"]


def test_tables_show_the_three_standings_differently(files):
    files = with_signal(files, 3).with_columns(noise=np.random.default_rng(1).normal(size=140))
    tested, untested = (files.run(targets=["signal", "noise"], permutations=n) for n in (39, 0))
    cells = [*tested.reporter.headline()["r"], untested.reporter.headline()["r"][0]]
    assert [re.sub(r"[-\d.±]", "", cell) for cell in cells] == ["*", " ns", " ?"]
    assert "not tested, as permutations = 0" in untested.reporter.verdict({})[0]


@pytest.mark.parametrize("kind", EVERY_KIND)
def test_every_kind_has_a_block_for_each_target(files, kind):
    run = files.with_hostile_names().run(**EVERY_KIND[kind])
    for target in run.spec.experiment.targets:
        (block,) = (each for each in run.reporter.verdict({}) if each.startswith(target))
        size = values(run, column="sample_size", target=target).max()
        assert f"fc, ridge, n = {size}" in block and "not tested, as" in block
        assert not re.search(GRADES, block) and block.count("\n") < 10


def test_each_number_stands_beside_its_own_n(files):
    run = files.with_hostile_names().run(**EVERY_KIND["retest"])
    count, table = len(files.cohort.retest), run.reporter.headline()
    assert list(table)[2:6] == ["retested", "ICC (95%)", "retest r", "n"]
    assert (table["retested"][0], table["n"][0]) == (str(count), "140")
    assert f"in the {count} who were retested" in run.reporter.verdict({})[1]

    run = with_signal(files, 0.6).run(targets=["signal"], models=["fdr"], repeats=12)
    defined = np.isfinite(values(run, metric="dice")).sum()
    assert 0 < defined < 12
    assert f"in the {defined} of 12 splits with any" in run.reporter.verdict({})[0]
    assert f"({defined} of 12)" in run.reporter.headline()["Dice"][0]


def test_the_planner_asks_for_no_size_that_the_run_has_shown_to_be_enough(tmp_path):
    files = with_signal(Files(tmp_path / "data", 500), 3)
    study = {"targets": ["signal"], "sample_sizes": [100, 200, 480], "repeats": 8, "chance": False}
    reached = values(files.run(**study), "summary", "mean", metric="r", sample_size=200)[0]
    goal = np.floor(100 * reached) / 100
    run = files.run(**study, top={"planner": {"r": goal}})
    (row,) = run.table("planner").query("metric == 'r'").itertuples()
    assert row.met_at == 100 >= row.high >= row.needed
    (block,) = run.reporter.verdict({})
    assert f"r of {goal:g} was met in this run, with 100 subjects per half" in block
    assert "two measurements" not in block
    given = files.run(**study, top={"planner": {"reliability": {"signal": 0.8}}})
    assert re.search(r"\(fitted\) would be .* two measurements", given.reporter.verdict({})[0])


def test_check_says_what_the_tests_cost_and_how_to_turn_them_off(files, capsys):
    for permutations, told in (("auto", True), (0, False)):
        spec = files.spec(targets=[SCORE], models=["ridge", "lasso"], permutations=permutations)
        assert main(["--check", str(spec)]) == 0
        words = r"Tests take up to \d+ s, most for lasso; permutations = 0 skips them"
        assert bool(re.search(words, capsys.readouterr().out)) == told
