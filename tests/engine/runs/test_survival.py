"""The installed command under faults. Whatever happens, running it again gives the same files."""

import json
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress

import numpy as np
import psutil
import pytest

import relab_engine
from relab_engine import InputError
from relab_engine.runs import control, execute, heartbeat
from relab_engine.runs.folder import RunFolder
from relab_engine.runs.memory import _cgroup_limits
from relab_engine.runs.parts import Tasks
from relab_tui.cli import main
from tests.cohorts import SCORE, Files, wait_for

REPORTS = [
    "results.csv",
    "summary.csv",
    "fits.csv",
    "consistency.csv",
    "regions.csv",
    "representative.csv",
    "private/splits.csv",
    "private/predictions.csv",
    "confound_checks.csv",
]
# So that work is left after several interruptions.
SMALL_TASKS = """
from relab_engine.runs import execute
from relab_tui.cli import main
execute._TASK_SECONDS = 0
raise SystemExit(main())
"""
STUDY = {
    "models": ["ridge", "lasso"],
    "confounds": ["FD"],
    "inner_folds": 20,
    "repeats": 45,
    "permutations": 59,
}


def reports(folder):
    return {name: (folder / name).read_bytes() for name in REPORTS}


def finish(spec, folder):
    relab_engine.run(relab_engine.load_spec(spec), folder, 1, html=False)
    return reports(folder)


def units_done(folder):
    run = RunFolder(folder)
    return Tasks(run, run.provenance()).done(verify=True) if run.is_run else set()


def task_files(folder):
    """Cheap enough to poll, which reading them is not."""
    return set(folder.glob("tasks/[0-9a-f]*.zip"))


def start(spec, folder, workers=2, **more):
    arguments = ["--batch", spec, "--output", folder, "--workers", str(workers)]
    command = [sys.executable, "-c", SMALL_TASKS, *arguments]
    return psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **more)


@contextmanager
def paused(processes):
    for process in processes:
        process.suspend()
    try:
        wait_for(lambda: all(process.status() == psutil.STATUS_STOPPED for process in processes))
        yield
    finally:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.resume()


def all_gone(processes):
    def gone(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() == psutil.STATUS_ZOMBIE
        return True

    wait_for(lambda: all(map(gone, processes)))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    files = Files(tmp_path_factory.mktemp("survival") / "data")
    spec = files.spec(**STUDY)
    return spec, finish(spec, files / "clean")


def test_signals_killed_workers_and_a_full_disk(study, tmp_path):
    (spec, clean), folder = study, tmp_path / "run"

    def no_room():  # a limit on file size fails a write as a full disk does
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    def heeds_hang_ups():  # even where the tests run under nohup
        signal.signal(signal.SIGHUP, signal.SIG_DFL)

    process = start(spec, folder, preexec_fn=no_room)
    assert (process.wait(), "disk or quota is full" in process.stderr.read()) == (1, True)
    assert control.true_status(RunFolder(folder)).state == "failed"

    for fault, n_workers, code in (
        (signal.SIGTERM, 2, 130),
        (signal.SIGHUP, 1, 130),
        ("cancel", 1, 130),
        ("worker", 2, 1),
        (signal.SIGKILL, 2, -9),
    ):
        before = task_files(folder)
        process = start(spec, folder, n_workers, preexec_fn=heeds_hang_ups)
        wait_for(lambda before=before: task_files(folder) - before)
        children = process.children(recursive=True)
        workers = [child for child in children if "popen_loky" in " ".join(child.cmdline())]
        with paused(workers or [process]):  # or on a busy machine, the run could finish first
            if fault == "cancel":
                with pytest.raises(InputError, match="another process"):
                    finish(spec, folder)
                assert main(["--cancel", str(folder)]) == 0
            elif fault == "worker":
                workers[0].kill()
            else:
                process.send_signal(fault)
        assert process.wait() == code
        all_gone(children)
        assert "Traceback" not in process.stderr.read()
        assert control.true_status(RunFolder(folder)).state == (
            "failed" if fault == "worker" else "interrupted"
        )

    partial = relab_engine.Run(folder)
    assert partial.partial
    assert len(partial.table("results").query("metric == 'icc'")) == 4 * sum(
        not unit.block for unit in units_done(folder)
    )
    assert start(spec, folder, 1).wait() == 0
    assert reports(folder) == clean
    assert not (folder / "private/work").exists()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_fifty_kills_at_random_moments(study, tmp_path, monkeypatch):
    """Forked from here, so that the kills fall on the run's own work and not on imports."""
    (spec, clean), rng = study, random.Random(1)
    monkeypatch.setattr(execute, "_TASK_SECONDS", 0)
    monkeypatch.setattr(execute, "_LOOSE_BYTES", 0)  # merging often, to be killed in that too
    kills, folder = 0, tmp_path / "run"
    while kills < 50:
        before = units_done(folder)
        if not (child := os.fork()):
            try:
                finish(spec, folder)
            finally:
                os._exit(0)
        time.sleep(rng.uniform(0, 0.5))
        os.kill(child, signal.SIGKILL)
        killed = os.WIFSIGNALED(os.waitpid(child, 0)[1])
        kills += killed
        assert units_done(folder) >= before
        if not killed:
            assert reports(folder) == clean
            shutil.rmtree(folder)
    assert finish(spec, folder) == clean


def test_damaged_task_files_are_redone(files):
    spec, folder = files.spec(repeats=3), files / "run"
    clean = finish(spec, folder)
    for damage in (
        lambda b: b[: len(b) // 2],
        lambda b: b"",
        lambda b: b[:-900] + bytes([b[-900] ^ 1]) + b[-899:],
    ):
        for pattern in ("tasks/*.zip", "closing.zip"):
            (path,) = folder.glob(pattern)
            path.write_bytes(damage(path.read_bytes()))
            assert finish(spec, folder) == clean


def test_raising_repeats_reuses_the_work(files, monkeypatch):
    from relab_engine.kinds.half_split.study import HalfSplitStudy

    fresh = finish(files.spec(repeats=5, permutations=19), files / "fresh")
    finish(files.spec(repeats=3, permutations=19), files / "run")
    computed, run = [], HalfSplitStudy.run
    monkeypatch.setattr(
        HalfSplitStudy, "run", lambda s, unit, m: computed.append(unit.repeat) or run(s, unit, m)
    )
    assert finish(files.spec(repeats=5, permutations=19), files / "run") == fresh
    assert computed == [4, 5]


def test_any_other_change_is_refused(files):
    folder = files / "run"
    clean = finish(files.spec(), folder)
    for settings, message in (
        ({"inner_folds": 5}, "inner_folds from 4 to 5"),
        ({"repeats": 1}, "finished 2 repeats, and experiment.repeats fell to 1"),
        ({"top": {"seed": 2}}, "seed from 1 to 2"),
    ):
        with pytest.raises(InputError, match=message):
            finish(files.spec(**settings), folder)
    own = folder / "spec.toml"
    own.write_text(own.read_text().replace("chance = true", "chance = false"))
    with pytest.raises(InputError, match="chance from true to false"):
        finish(own, folder)
    np.save(files / "fc.npy", files.edges[:, ::-1])
    with pytest.raises(InputError, match=r"the data in connectomes\.fc"):
        finish(files.spec(), folder)
    files.with_columns(**{SCORE: files.table[SCORE] + 1})
    with pytest.raises(InputError, match="the data in table 1"):
        finish(files.spec(), folder)
    assert reports(folder) == clean


def test_a_folder_that_is_no_run_is_left_alone(files):
    (files / "mine/private").mkdir(parents=True)
    (files / "mine/private/notes.txt").write_text("mine")
    spec = files.spec()
    before = sorted(files.folder.rglob("*"))
    for folder in (files.folder, files / "mine", files / "fc.npy"):
        with pytest.raises(InputError, match="not a relab run"):
            finish(spec, folder)
    assert sorted(files.folder.rglob("*")) == before


def test_a_holder_on_another_machine_counts_until_it_falls_silent(files):
    spec, folder = files.spec(), RunFolder(files / "run")
    clean = finish(spec, folder.path)
    (folder.path / "status.json").write_text(json.dumps({"state": "running", "host": "elsewhere"}))
    folder.lock.touch()
    with pytest.raises(InputError, match="on elsewhere"):
        finish(spec, folder.path)
    os.utime(folder.lock, (0, 0))
    assert finish(spec, folder.path) == clean


@pytest.mark.parametrize("clock_error", [-3600, 3600])
def test_another_machines_clock_may_be_wrong(files, monkeypatch, clock_error):
    spec, folder = files.spec(), RunFolder(files / "run")
    clean = finish(spec, folder.path)
    folder.status_file.write_text(json.dumps({"state": "running", "host": "elsewhere"}))
    stop = threading.Event()

    def touch():
        os.utime(folder.lock, (time.time() + clock_error,) * 2)

    def beat():
        while not stop.wait(0.05):
            touch()

    touch()
    assert control.true_status(folder).state == "running"
    (holder := threading.Thread(target=beat, daemon=True)).start()
    try:
        with pytest.raises(InputError, match="on elsewhere"):
            finish(spec, folder.path)
    finally:
        stop.set()
        holder.join()
    monkeypatch.setattr(heartbeat, "_seen", {})  # as in a new process
    monkeypatch.setattr(heartbeat, "_WATCH_FOR", 1)
    assert finish(spec, folder.path) == clean


def test_workers_fit_the_jobs_memory_unless_they_are_given(files, monkeypatch, tmp_path):
    from relab_engine.pipeline import plan, planning

    monkeypatch.setattr(planning, "usable_cores", lambda: 8)
    spec = relab_engine.load_spec(files.spec(**STUDY))
    assert plan(spec).estimate.workers == 8
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "1200")
    assert [plan(spec, workers).estimate.workers for workers in (None, 2, 8)] == [3, 2, 8]
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "100")
    with pytest.raises(InputError, match=r"Ask for more memory.* --workers 1"):
        plan(spec)
    assert plan(spec, 2).estimate.workers == 2

    in_slurm = relab_engine.load_spec(
        files.spec(top={"slurm": {"memory": "100M", "jobs": 1}}, **STUDY)
    )
    with pytest.raises(InputError, match="Ask for more memory"):
        plan(in_slurm)
    assert [plan(in_slurm, workers).estimate.workers for workers in (2, 8)] == [2, 4]

    (tmp_path / "job/step").mkdir(parents=True)
    (tmp_path / "job/memory.max").write_text("5000\n")
    (tmp_path / "job/step/memory.max").write_text("max\n")
    (tmp_path / "own").write_text("0::/job/step\n")
    assert list(_cgroup_limits(tmp_path, tmp_path / "own")) == [5000]


def test_small_halves_do_not_pay_for_the_cohorts_products(tmp_path):
    files = Files(tmp_path / "data", 600, 30)
    assert [files.plan(sample_sizes=[size]).study.gram_pays("fc") for size in (60, 400)] == [
        False,
        True,
    ]


def test_the_estimate_is_a_range_only_where_work_may_stop_early(files):
    def spared(**study):
        estimate = files.plan(repeats=50, **study).estimate
        return estimate.seconds - estimate.least_seconds

    assert spared(permutations=199) == spared(models=["svr"], permutations=39) == 0
    assert spared(models=["svr"], permutations=199) > 0 < spared(models=["lasso"])
