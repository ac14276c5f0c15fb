import subprocess
from pathlib import Path

import pytest

from relab_engine import InputError, Run
from relab_engine.outputs.labelling import labels_of, relabel
from relab_engine.reports import comparison
from relab_tui.app.pages.results_contents import read_contents
from relab_tui.app.readings import Readings
from relab_tui.text import run_names
from tests.cohorts import RELAB, SCORE
from tests.tui.driver import driving

pytestmark = pytest.mark.usefixtures("in_own_folder")


async def test_two_runs_show_how_their_settings_and_results_differ(files):
    study = {"models": ["ridge", "cpm_positive"], "permutations": 0, "written": False}
    small, large = (files.run(sample_sizes=[size], **study) for size in (60, 100))
    table = comparison.results(small, large, ("a", "b")).set_index(["model", "metric"])
    a, b = (
        run.table("results").query("condition == 'observed' and model == 'ridge' and metric == 'r'")
        for run in (small, large)
    )
    assert table.loc[("ridge", "r"), "difference"] == pytest.approx(b.value.mean() - a.value.mean())
    assert table.index.is_unique

    async with driving() as user:
        user.app.show_results([small.folder.path, large.folder.path])
        assert user.app.results_page.plots[0]._message == "Reading run1 and run2…"
        await user.see("[Summary]", "ridge")
        headings = [line.split() for line in user.text.splitlines() if line.startswith(" target")]
        assert [words[-2:] for words in headings] == [["Haufe", "ICC"]] * 2  # neither is cut off
        await user.press("tab")
        rows = user.app.results_page.grids[0].rows
        assert [[rows.cell(r, c) for c in range(3)] for r in range(rows.count)] == [
            ["sample_sizes", "60", "100"]
        ]
        await user.press("tab")
        await user.see("[Differences]", f"{table.loc[('ridge', 'r'), 'difference']:.2f}")


async def test_the_last_row_of_a_longer_second_table_can_be_reached(files):
    short = files.run(written=False).folder.path
    models = ["ridge", "pls", "pcr", "svr", "univariate"]
    long = files.run(models=models, sample_sizes=[60, 80], written=False).folder.path
    async with driving() as user:
        user.app.show_results([short, long])
        await user.see("[Summary]", "pls")
        await user.press("G", "z")
        await user.see("size: 80", "model: univariate")


async def test_a_run_from_another_terminal_is_listed(files, tmp_path):
    async with driving() as user:
        await user.press("3")
        await user.see("No runs yet")
        command = [
            *RELAB,
            "--batch",
            files.spec(permutations=0),
            "--output",
            tmp_path / "elsewhere",
        ]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            await user.see("elsewhere", seconds=60)
            process.terminate()


def test_a_label_is_kept_with_the_run_and_names_one_thing(files):
    run = files.run(models=["ridge", "svr"], permutations=0, written=False)
    relabel(run, "ridge", "Ridge")
    run = Run(run.folder.path)
    assert (labels_of(run)["ridge"], labels_of(run)["svr"]) == ("Ridge", "")
    with pytest.raises(InputError, match="both be printed"):
        relabel(run, "svr", "Ridge")
    relabel(run, "RIDGE", "")
    assert Run(run.folder.path).spec.report.labels == {}


def test_runs_with_other_views_and_targets_are_compared(files):
    study = {"permutations": 0, "written": False}
    sizes = files.run(targets=["Gender", SCORE], sample_sizes=[60, 100], **study).folder.path
    plain = files.run(targets=[SCORE, "Gender"], **study).folder.path
    tested = files.run(kind="association", permutations=19, written=False).folder.path
    readings = Readings()

    def charts(paths, view):
        return read_contents(readings, paths, view, {}, "").charts

    assert charts([sizes, plain], "Sample sizes")[1] == "run2 has no such view."
    assert all("Gender" in own.title for own in charts([sizes, plain], "Observed and chance"))
    assert charts([sizes, tested], "Differences") == ["The two runs have no result in common."]


def test_runs_of_one_name_are_told_apart_by_their_folders():
    paths = [Path(text) for text in ("/a/runs/demo", "/b/runs/demo", "/a/old/demo", "/a/runs/x")]
    assert list(run_names(paths).values()) == ["a/runs/demo", "b/runs/demo", "old/demo", "x"]


def test_a_setting_within_a_table_keeps_the_tables_name(files):
    study = {"targets": ["Gender"], "repeats": 1, "permutations": 0, "written": False}
    runs = (files.run(classes={"Gender": pair}, **study) for pair in (["F", "M"], ["M", "F"]))
    assert comparison.settings(*runs, ("a", "b")).to_numpy().tolist() == [
        ["classes.Gender", "F, M", "M, F"]
    ]
