"""A run folder that is deleted while the run goes on."""

import shutil

import pytest

import relab_engine
from relab_engine import Stopped
from relab_engine.pipeline import stages
from tests.cohorts import wait_for
from tests.engine.runs.test_survival import STUDY, paused, start, units_done


def run_until(stage, fault, files):
    faults = [fault]

    def progress(now, done, total):
        if now == stage and faults:
            faults.pop()()

    with pytest.raises(Stopped, match="was deleted or moved"):
        relab_engine.run(relab_engine.load_spec(files.spec()), files / "run", 1, progress)


@pytest.mark.parametrize("stage", ["Preparing", "Fitting", "Gathering", "Writing reports"])
def test_at_any_stage(files, stage):
    run_until(stage, lambda: shutil.rmtree(files / "run"), files)
    assert not (files / "run").exists()


def test_just_before_the_work_folder_is_made(files, monkeypatch):
    def delete_and_prepare(*arguments, prepare=stages.prepare_matrices):
        shutil.rmtree(files / "run")
        prepare(*arguments)

    monkeypatch.setattr(stages, "prepare_matrices", delete_and_prepare)
    run_until("never", None, files)
    assert not (files / "run").exists()


def test_a_folder_that_takes_its_place_is_left_alone(files):
    def replace():
        (files / "run").rename(files / "moved")
        shutil.copytree(files / "moved", files / "run")
        (files / "run/status.json").write_text("another run's")

    run_until("Gathering", replace, files)
    assert (files / "run/status.json").read_text() == "another run's"
    assert units_done(files / "run")


def delete_files(folder):
    """What `rm -r` achieves while others write: it takes no folder that has been filled again."""
    for path in list(folder.rglob("*")):
        if not path.is_dir():
            path.unlink(missing_ok=True)


@pytest.mark.parametrize(
    ("writer", "study"),
    [
        ("cohort_facts", {}),
        ("write_reports", {"kind": "final_model", "folds": 3, "repeats": 1}),
    ],
)
def test_what_is_written_during_a_deletion_is_removed(files, monkeypatch, writer, study):
    go_on = getattr(stages, writer)

    def delete_and_go_on(*arguments):
        if writer == "write_reports":
            go_on(*arguments)  # so that the run has been read
        delete_files(files / "run")
        return go_on(*arguments)

    monkeypatch.setattr(stages, writer, delete_and_go_on)
    with pytest.raises(Stopped, match="was deleted or moved"):
        relab_engine.run(relab_engine.load_spec(files.spec(**study)), files / "run", 1)
    assert not (files / "run").exists(), list((files / "run").rglob("*"))


def test_files_that_are_not_relabs_stay(files):
    def delete_and_add():
        delete_files(files / "run")
        for name in ("notes.csv", "private/notes.csv"):
            (files / "run" / name).write_text("mine")

    run_until("Gathering", delete_and_add, files)
    left = {str(path.relative_to(files / "run")) for path in (files / "run").rglob("*")}
    assert left == {"notes.csv", "private", "private/notes.csv"}


def test_with_workers(files):
    process = start(files.spec(**STUDY), files / "run")
    wait_for(lambda: units_done(files / "run"))
    with paused([process, *process.children(recursive=True)]):
        delete_files(files / "run")
    message = process.communicate()[1]
    assert (process.returncode, "Traceback" in message) == (1, False)
    assert "was deleted or moved" in message
    assert not (files / "run").exists(), list((files / "run").rglob("*"))
