"""Against a real Slurm, such as the one that scripts/slurm-cluster starts."""

import os
import shutil
import subprocess

import pytest

import relab_engine
from relab_engine import InputError
from relab_engine.runs import control
from relab_engine.runs.folder import RunFolder
from relab_engine.runs.slurm import any_alive
from tests.cohorts import open_to_others, wait_for
from tests.engine.runs.test_survival import STUDY, finish, reports, units_done
from tests.tui.driver import driving

pytestmark = pytest.mark.skipif(
    not (os.environ.get("RELAB_TEST_SLURM") and shutil.which("sbatch")),
    reason="no Slurm to test on: see scripts/slurm-cluster",
)
SLURM = {"jobs": 2, "cores": 1, "memory": "1G", "time": 10}


def test_cancelled_jobs_are_taken_up_again(files):
    clean = finish(files.spec(**STUDY), files / "local")
    spec, folder = (
        relab_engine.load_spec(files.spec(top={"slurm": SLURM}, **STUDY)),
        RunFolder(files / "a run; $(true)"),
    )

    relab_engine.run(spec, folder.path)
    with pytest.raises(InputError, match="Slurm jobs"):
        relab_engine.run(spec, folder.path)
    wait_for(lambda: units_done(folder.path))
    control.cancel(folder)
    wait_for(lambda: not any_alive(folder.status().jobs))
    assert control.true_status(folder).state == "interrupted"
    before = units_done(folder.path)

    relab_engine.run(spec, folder.path)
    array = folder.status().jobs[0]
    wait_for(lambda: units_done(folder.path) > before)
    subprocess.run(["scancel", f"{array}_1"], check=True)
    wait_for(lambda: folder.status().state in ("finished", "failed"))
    assert reports(folder.path) == clean
    assert folder.path / "report.html" in open_to_others(folder.path)
    assert not [
        path for path in (folder.private / "slurm").iterdir() if path.stat().st_mode & 0o077
    ]
    # Three arrays, each with its last job: the first, the resumed one, and its cancelled part.
    assert len(list((folder.private / "slurm").glob("*_submission.sh"))) == 6


async def test_the_app_queues_cancels_and_resumes(files, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with driving(files.spec(top={"slurm": SLURM}, **STUDY)) as user:
        await user.press("2")
        await user.see("Ready")
        await user.press("l", "enter")
        await user.see("spec  queued", seconds=90)
        await user.press("c", "y")
        await user.see("spec  interrupted", seconds=60)
        wait_for(lambda: not any_alive(RunFolder(files / "runs/spec").status().jobs))
        await user.press("r")
        await user.see("spec  finished", seconds=240)
        await user.press("enter")
        await user.see("predicts at r =")


def test_slurms_refusal_is_passed_on(files):
    spec = relab_engine.load_spec(files.spec(top={"slurm": SLURM | {"partition": "nowhere"}}))
    with pytest.raises(InputError, match="nvalid partition"):
        relab_engine.run(spec, files / "run")
