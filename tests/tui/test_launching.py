"""Launching, cloning and resuming."""

import json
import sys
import threading
from pathlib import Path

import pandas as pd
import pytest
import tomlkit

from relab_engine import load_spec
from relab_engine.runs.folder import RunFolder
from relab_tui.app import launcher, shell
from relab_tui.app.workspace import Workspace
from tests.cohorts import wait_for
from tests.tui.driver import driving

pytestmark = pytest.mark.usefixtures("in_own_folder")


@pytest.mark.parametrize(
    ("owner", "step", "keys"),
    [(Workspace, "_load", ["1", "r", "2"]), (Workspace, "_plan", ["j", "d"])],
    ids=["reading", "checking"],
)
async def test_nothing_is_launched_before_it_is_checked(files, monkeypatch, owner, step, keys):
    go_on, original = threading.Event(), getattr(owner, step)

    def held_up(*arguments):
        go_on.wait()
        return original(*arguments)

    Path("spec.toml").write_text(
        tomlkit.dumps(load_spec(files.spec()).model_dump(exclude_none=True))
    )
    async with driving(Path("spec.toml"), workers=1) as user:
        await user.press("2")
        await user.see("Ready")
        monkeypatch.setattr(owner, step, held_up)
        try:
            await user.burst(*keys, "l")
            await user.wait_for(lambda: "Not launched" in user.text or "Launch into" in user.text)
            assert "Launch into" not in user.text
        finally:
            go_on.set()
        await user.settle()
        await user.press("2", "l")
        await user.see("Launch into")


async def test_keys_wait_for_what_is_being_opened(files, monkeypatch):
    go_on, original = threading.Event(), shell.open_path
    async with driving(workers=1) as user:
        monkeypatch.setattr(shell, "open_path", lambda *given: go_on.wait() and original(*given))
        user.app.open(files.spec())
        await user.burst("2")
        await user.pilot.pause(0.1)
        go_on.set()
        await user.see("[2 Experiment]", "Ready")


async def test_tab_counts_while_a_run_is_being_read(files):
    run = files.run(permutations=0, written=False)
    async with driving() as user:
        user.app.show_results([run.folder.path])
        user.app.results_page.action_view(1)
        await user.see("[Observed and chance]")


def test_cancelling_outlasts_a_swallowed_signal(files, monkeypatch):
    deaf_once = (
        "import signal, time;"
        "signal.signal(signal.SIGTERM, lambda *_: signal.signal(signal.SIGTERM, signal.SIG_DFL));"
        "print('loading', flush=True);"
        "time.sleep(60)"
    )
    monkeypatch.setattr(launcher, "_RELAB", [sys.executable, "-c", deaf_once])
    monkeypatch.setattr(launcher, "_SECONDS_TO_STOP", 0.1)
    runs, folder = launcher.Launcher(1), RunFolder(Path("run").resolve())
    runs.start(folder.path, load_spec(files.spec()))
    wait_for(folder.log.read_text)
    runs.stop_if_loading(folder)
    wait_for(lambda: runs.status(folder).state != "running", seconds=30)
    assert runs.status(folder).state == "interrupted"


async def cloned(user):
    await user.press("3", "n")
    await user.see("[2 Experiment]", "Ready")
    return user.app.workspace.draft.spec()


@pytest.mark.parametrize(
    ("settings", "left_open"),
    [
        ({"sample_sizes": None}, ["sample_sizes"]),
        ({"kind": "cross_validation", "scope": "cohort", "repeats": 1}, ["folds"]),
        ({"kind": "target_noise", "copies": 1, "folds": 2}, ["sample_sizes", "reliabilities"]),
        ({"sample_sizes": [60]}, []),
    ],
)
async def test_a_clone_is_the_spec_as_written(files, settings, left_open):
    run = files.run(**settings)
    assert all(getattr(run.spec.experiment, name) for name in left_open)
    async with driving(run.folder.path, workers=1) as user:
        clone = await cloned(user)
    assert not any(getattr(clone.experiment, name) for name in left_open)
    assert clone.connectomes["fc"].fisher_z is None
    assert clone == load_spec(files / "spec.toml").model_copy(update={"output": None})


@pytest.mark.parametrize("from_the_app", [True, False])
async def test_cloning_a_run_without_a_record_of_what_was_filled_in(files, from_the_app):
    run = files.run(sample_sizes=None)
    provenance = run.folder.provenance()
    del provenance["filled_in"]
    run.folder.provenance_file.write_text(json.dumps(provenance))
    if from_the_app:
        written = load_spec(files / "spec.toml").model_dump(exclude_none=True)
        run.folder.launch_spec.write_text(tomlkit.dumps(written))
    async with driving(run.folder.path, workers=1) as user:
        clone = await cloned(user)
    assert clone.experiment.sample_sizes == ([] if from_the_app else [140])
    assert clone.output is None


async def test_a_resumed_run_still_clones_as_written(files):
    folder = RunFolder(files.run(sample_sizes=None).folder.path)
    summary = (folder.path / "summary.csv").read_bytes()
    for path in (*folder.tasks.iterdir(), folder.path / "status.json", folder.path / "summary.csv"):
        path.unlink()
    async with driving(folder.path, workers=1) as user:
        await user.press("r")
        await user.see("run1  finished", seconds=180)
        assert (await cloned(user)).experiment.sample_sizes == []
    assert (folder.path / "summary.csv").read_bytes() == summary


def test_a_refused_launch_leaves_the_spec_that_made_the_run(files):
    folder = RunFolder(files.run(permutations=0, written=False).folder.path)
    folder.launch_spec.write_text(made_by := load_spec(files / "spec.toml").as_toml())
    own = launcher.Launcher(workers=1)
    own.start(folder.path, load_spec(files.spec(permutations=0, inner_folds=3)))
    wait_for(lambda: own.status(folder).state == "failed")
    assert "inner_folds" in folder.log.read_text()
    assert folder.launch_spec.read_text() == made_by


async def test_a_second_cohort_is_read_again_only_on_request(files):
    files.with_columns(part=pd.factorize(files.table["Family_ID"])[0] % 2)
    files.spec(cohort={"include": ["part = 1"]}, name="second")
    spec = files.spec(cohort={"include": ["part = 0"]}, kind="replication", other="second.toml")
    async with driving(spec, workers=1) as user:
        first = user.app.workspace.plan.inputs.second
        await user.press("2")
        await user.set("repeats", "7")
        assert user.app.workspace.plan.spec.experiment.repeats == 7
        assert user.app.workspace.plan.inputs.second is first
        await user.press("1", "r")
        assert user.app.workspace.plan.inputs.second is not first
