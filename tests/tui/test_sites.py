"""Sites in the app and in --check."""

import subprocess
import threading

import pytest

from relab_tui.app.workspace import Workspace
from tests.cohorts import RELAB, SCORE, Files
from tests.tui.driver import driving

pytestmark = pytest.mark.usefixtures("in_own_folder")


async def test_the_view_of_sites(tmp_path):
    files = Files(tmp_path / "data", n_sites=4)
    first = files.table["site"] == "site01"
    score, means = files.table[SCORE][first], files.edges[first].mean(axis=1)
    commonest = files.table["Gender"].mode()[0]
    async with driving(files.spec(confounds=["Gender"], split_by="site"), workers=1) as user:
        await user.see("Sites: 4; from the column site")
        await user.press(*["tab"] * 5)
        await user.see(f"Gender = {commonest}", "mean fc")
        (row,) = (line.split() for line in user.text.splitlines() if "site01" in line)
        assert row[-8:-2] == [
            str(first.sum()),
            *f"{score.mean():.3g} ± {score.std():.2g}".split(),
            f"{(files.table['Gender'][first] == commonest).mean():.0%}",
            f"{means.mean():.3g}",
        ]
        await user.press("right", "right", "enter")
        await user.see(f"{SCORE} by site")
        await user.press("enter")
        await user.see("mean fc")
        await user.press("2")
        await user.see("Sites: 4 in site, removed as a confound, kept whole in splits")


def test_check_says_what_is_done_with_simulated_sites():
    simulate = ["--simulate", "new", "--subjects", "200", "--nodes", "10", "--sites", "5"]
    subprocess.run([*RELAB, *simulate], check=True)
    said = subprocess.check_output([*RELAB, "--check", "new/spec.toml"], text=True)
    assert "Sites: 5 in site, removed as a confound, balanced over splits" in said


async def test_a_plot_stays_when_a_slow_check_of_the_study_ends(tmp_path, monkeypatch):
    files, go_on, plan = Files(tmp_path / "data", n_sites=4), threading.Event(), Workspace._plan
    async with driving(files.spec(confounds=["FD"]), workers=1) as user:
        await user.press(*["tab"] * 5, "enter")
        await user.see("Size of each site")
        monkeypatch.setattr(Workspace, "_plan", lambda *given: go_on.wait() and plan(*given))
        user.app.workspace.refresh()
        go_on.set()
        await user.settle()
        assert user.app.workspace.plan and "Size of each site" in user.text

        go_on.clear()
        user.app.workspace.refresh()
        await user.burst("tab")
        await user.wait_for(lambda: "excluded from any experiment" in user.text)
        go_on.set()
        await user.see("excluded from this experiment")
