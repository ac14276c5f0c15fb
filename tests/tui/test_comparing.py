import subprocess

import pytest

from relab_engine import InputError, Run
from relab_engine.outputs.labelling import labels_of, relabel
from relab_engine.reports import comparison
from tests.cohorts import RELAB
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
        await user.press("tab")
        rows = user.app.results_page.grids[0].rows
        assert [[rows.cell(r, c) for c in range(3)] for r in range(rows.count)] == [
            ["sample_sizes", "60", "100"]
        ]
        await user.press("tab")
        await user.see("[Differences]", f"{table.loc[('ridge', 'r'), 'difference']:.2f}")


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
