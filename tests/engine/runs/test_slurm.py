"""Against a real Slurm, such as the one that scripts/slurm-cluster starts."""

import os
import shutil
import subprocess
import sys

import pytest

import relab_engine
from relab_engine import InputError
from relab_engine.runs import control, slurm
from relab_engine.runs.folder import RunFolder
from relab_engine.runs.slurm import any_alive
from relab_tui.cli import main
from tests.cohorts import REPORTABLE, open_to_others, wait_for
from tests.engine.runs.test_survival import STUDY, finish, reports, task_files, units_done
from tests.tui.driver import driving

pytestmark = pytest.mark.skipif(
    not (os.environ.get("RELAB_TEST_SLURM") and shutil.which("sbatch")),
    reason="no Slurm to test on: see scripts/slurm-cluster",
)
SLURM = {"jobs": 2, "cores": 1, "memory": "1G", "time": 10}
HELD = {"slurm": SLURM | {"options": {"hold": True}}}  # its jobs wait until they are released


def with_only(monkeypatch, folder, *commands):
    folder.mkdir()
    for command in commands:
        (folder / command).symlink_to(shutil.which(command))
    monkeypatch.setenv("PATH", str(folder))


def queue(files, top=HELD):
    spec = relab_engine.load_spec(files.spec(top=top))
    return spec, relab_engine.run(spec, files / "run").folder


def slurm_says(job, fields):
    command = ["squeue", "--noheader", "--states=all", f"--jobs={job}", f"--format={fields}"]
    return subprocess.check_output(command, text=True).splitlines()[0]


def test_cancelled_jobs_are_taken_up_again(files):
    clean = finish(files.spec(**STUDY), files / "local")
    spec, folder = (
        relab_engine.load_spec(files.spec(top={"slurm": SLURM}, **STUDY)),
        RunFolder(files / "a run; $(true)"),
    )

    relab_engine.run(spec, folder.path)
    with pytest.raises(InputError, match="Slurm jobs"):
        relab_engine.run(spec, folder.path)
    wait_for(lambda: task_files(folder.path))
    control.cancel(folder)
    wait_for(lambda: not any_alive(folder.status().jobs))
    assert control.true_status(folder).state == "interrupted"
    before = task_files(folder.path)

    relab_engine.run(spec, folder.path)
    array = folder.status().jobs[0]
    wait_for(lambda: task_files(folder.path) - before)
    subprocess.run(["scancel", f"{array}_1"], check=True)
    wait_for(lambda: folder.status().state in ("finished", "failed"))
    assert reports(folder.path) == clean
    assert folder.path / "report.html" in open_to_others(folder.path)
    assert not [
        path for path in (folder.private / "slurm").iterdir() if path.stat().st_mode & 0o077
    ]
    # Three arrays: the first, the resumed one, and its cancelled part.
    assert len({path.stem.partition("_")[0] for path in folder.slurm.glob("*_*.log")}) == 3


def test_a_users_estimator_runs_in_the_jobs(files):
    (files / "job_models.py").write_text("from sklearn.linear_model import Ridge as Mine\n")
    table = {"class": "job_models.Mine", "folder": ".", "grid": {"alpha": [1, 100]}}
    top, settings = {"estimators": {"mine": table}}, {"models": ["mine"], "chance": False}
    clean = finish(files.spec(top=top, **settings), files / "local")
    spec = relab_engine.load_spec(files.spec(top=top | {"slurm": SLURM | {"jobs": 1}}, **settings))
    folder = relab_engine.run(spec, files / "run").folder
    wait_for(lambda: folder.status().state in ("finished", "failed"))
    assert reports(folder.path) == clean


async def test_the_app_queues_cancels_and_resumes(files, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    spec = files.spec(top={"slurm": HELD["slurm"] | {"jobs": 1}}, confounds=["FD"])
    async with driving(spec) as user:
        await user.press("2")
        await user.see("Ready")
        await user.press("l", "enter")
        await user.see("spec  queued", seconds=90)
        await user.press("c", "y")
        await user.see("spec  interrupted", seconds=60)
        wait_for(lambda: not any_alive(RunFolder(files / "runs/spec").status().jobs))
        await user.press("r")
        await user.see("spec  queued", seconds=90)
        jobs = RunFolder(files / "runs/spec").status().jobs
        subprocess.run(["scontrol", "release", *jobs], check=True)
        await user.see("spec  finished", seconds=240)
        await user.press("enter")
        await user.see("Residual r 0.")


def test_slurms_refusal_is_passed_on(files):
    spec = relab_engine.load_spec(files.spec(top={"slurm": SLURM | {"partition": "nowhere"}}))
    with pytest.raises(InputError, match="nvalid partition"):
        relab_engine.run(spec, files / "run")


def test_jobs_take_nothing_from_the_allocation_that_submits_them(files, monkeypatch):
    inherited = {
        "SLURM_JOB_ID": "7",
        "SLURM_ARRAY_JOB_ID": "7",
        "SLURM_ARRAY_TASK_ID": "5",
        "SLURM_MEM_PER_CPU": "1",
        "SLURM_UMASK": "0000",
        "SBATCH_ARRAY_INX": "0-3",
        "SBATCH_JOB_NAME": "mine",
    }
    for name, value in inherited.items():
        monkeypatch.setenv(name, value)
    _, folder = queue(files, {"slurm": SLURM | {"jobs": 1}})
    assert inherited.items() <= os.environ.items()
    wait_for(lambda: control.true_status(folder).state not in control.LIVE)
    assert (folder.status().state, folder.error()) == ("finished", "")
    logs = list(folder.slurm.glob("*.log"))
    assert [log.stat().st_mode & 0o077 for log in logs] == [0, 0]


def test_options_reach_slurm_as_text(files):
    comment = f"a b'\" $(touch {files / 'ran'}); #SBATCH --x"
    options = {"hold": True, "constraint": "avx512", "comment": comment, "exclusive": False}
    _, folder = queue(files, {"slurm": SLURM | {"options": options}})
    said = [slurm_says(job, "%f|%r|%k") for job in folder.status().jobs]
    control.cancel(folder)
    assert said == [f"avx512|JobHeldUser|{comment}"] * 2
    assert not (files / "ran").exists()
    with pytest.raises(InputError, match="unrecognized option"):
        queue(files, {"slurm": SLURM | {"options": {"colour": "red"}}})


def test_sbatch_needs_no_srun(files, monkeypatch, tmp_path):
    with_only(monkeypatch, tmp_path / "bin", "sbatch", "squeue", "scancel")
    _, folder = queue(files)
    assert control.true_status(folder).state == "queued"
    control.cancel(folder)


def test_a_users_filters_hide_no_job(files, monkeypatch):
    _, folder = queue(files)
    with monkeypatch.context() as patch:
        for name in ("SQUEUE_PARTITION", "SQUEUE_ACCOUNT", "SCANCEL_PARTITION", "SCANCEL_NAME"):
            patch.setenv(name, "other")
        patch.setenv("SQUEUE_STATES", "RUNNING")
        assert control.true_status(folder).state == "queued"
        control.cancel(folder)
    assert [slurm_says(job, "%T") for job in folder.status().jobs] == ["CANCELLED"] * 2


@pytest.mark.skipif(os.getuid() != 0, reason="only root can be another user")
def test_a_hidden_partition_hides_no_job():
    """As an ordinary user, since root sees every partition."""
    command = "sbatch --parsable --hold --partition=hidden --job-name=relab --wrap=true"
    job = subprocess.check_output(command.split(), user="nobody", cwd="/", text=True).strip()
    script = f"""
import os, pwd
from relab_engine.runs.slurm import any_alive
os.environ["LOGNAME"] = "nobody"
os.setuid(pwd.getpwnam("nobody").pw_uid)
print(any_alive(["{job}"]))
"""
    seen = subprocess.check_output([sys.executable, "-c", script], text=True)
    slurm.cancel([job])
    assert seen == "True\n"


def test_jobs_that_slurm_has_forgotten_are_dead():
    assert not any_alive(["999998"])
    assert not any_alive(["999998", "999999"])


def test_without_squeue_jobs_count_until_they_are_given_up(files, monkeypatch, tmp_path):
    spec, folder = queue(files, {"slurm": HELD["slurm"] | {"jobs": 1}})
    jobs = folder.status().jobs
    with monkeypatch.context() as patch:
        with_only(patch, tmp_path / "bin")
        assert control.true_status(folder).state == "queued"
        with pytest.raises(InputError, match=r"cannot tell .* relab --cancel"):
            relab_engine.run(spec.model_copy(update={"slurm": None}), folder.path)
        assert main(["--cancel", str(folder.path)]) == 0
        assert control.true_status(folder).state == "interrupted"

    # Slurm was never told, so the jobs start, and must leave the run alone.
    subprocess.run(["scontrol", "release", *jobs], check=True)
    wait_for(lambda: not any_alive(jobs))
    assert (folder.status().state, units_done(folder.path)) == ("interrupted", set())
    assert ["no longer wanted" in log.read_text() for log in folder.slurm.glob("*.log")] == [
        True
    ] * 2


def test_the_other_kinds_give_the_same_tables_in_jobs(files):
    """A saved model and a second cohort must reach the jobs too."""
    settings = files.with_hostile_names().two_cohorts()
    del settings["final_model"]
    settings["association"] = REPORTABLE["association"]
    queued = [files.run(**each, top={"slurm": SLURM | {"jobs": 1}}) for each in settings.values()]
    for each, run in zip(settings.values(), queued, strict=True):
        local, folder = files.run(**each).folder.path, run.folder
        wait_for(lambda folder=folder: folder.status().state in ("finished", "failed"))
        tables = [path.relative_to(local) for path in local.rglob("*.csv")]
        assert len(tables) > 4
        for name in tables:
            assert (folder.path / name).read_bytes() == (local / name).read_bytes(), name
