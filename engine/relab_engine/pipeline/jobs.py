"""A run as Slurm jobs: an array that fits, and a last job that gathers or tries again."""

import os
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

from relab_engine.errors import Stopped
from relab_engine.pipeline.planning import Plan, plan
from relab_engine.pipeline.stages import compute, finish
from relab_engine.runs import provenance, slurm
from relab_engine.runs.execute import Task, plan_tasks
from relab_engine.runs.folder import RunFolder
from relab_engine.runs.holder import StatusWriter, holding, reporting
from relab_engine.runs.parts import Tasks
from relab_engine.spec import Spec, parse_spec
from relab_engine.workers import no_progress

_FRUITLESS_ROUNDS = 2  # of Slurm jobs in a row, before a run fails


def submit(
    folder: RunFolder, spec: Spec, todo: list[Task], status_writer: StatusWriter, fruitless: int
) -> None:
    assert spec.slurm is not None
    umask = os.umask(0o077)
    os.umask(umask)
    count, left = min(spec.slurm.jobs, len(todo)), sum(map(len, todo))
    jobs = [partial(_array_job, folder.path, umask, todo[job::count]) for job in range(count)]
    last = partial(_last_job, folder.path, umask, left, fruitless)
    ids = slurm.submit(spec.slurm, folder.private / "slurm", jobs, last)
    total = folder.provenance()["units"]
    progress = {"done": total - left, "done_at_start": total - left, "total": total}
    status_writer.end("queued", stage="In Slurm", jobs=ids, started=time.time(), **progress)


def _job_plan(folder: RunFolder) -> tuple[Plan, Tasks]:
    """Inside a job: the run's own study, sized to the job, and checked against the data again."""
    spec = parse_spec(folder.provenance()["spec"])
    planned = plan(
        spec.model_copy(update={"slurm": None}), spec.slurm.cores if spec.slurm else None
    )
    fingerprint = provenance.check_same_study(folder, planned.describe())["fingerprint"]
    return replace(planned, spec=spec), Tasks(folder.tasks, fingerprint)


def _array_job(path: Path, umask: int, todo: list[Task]) -> None:
    with slurm.in_job(path, umask) as folder:
        planned, tasks = _job_plan(folder)
        done = tasks.done()  # Slurm may start a job again
        todo = [rest for task in todo if (rest := tuple(unit for unit in task if unit not in done))]
        compute(folder, planned, tasks, todo, no_progress, then_close=False)


def _last_job(path: Path, umask: int, left_before: int, fruitless: int) -> None:
    """Submits again whatever the array left undone, or else writes the reports."""
    with (
        slurm.in_job(path, umask) as folder,
        holding(folder, patience=30),
        reporting(folder, no_progress) as status_writer,
    ):
        planned, tasks = _job_plan(folder)
        tasks.tidy()
        if todo := plan_tasks(planned.study, tasks.done()):
            fruitless = fruitless + 1 if sum(map(len, todo)) >= left_before else 0
            if fruitless >= _FRUITLESS_ROUNDS:
                raise Stopped(
                    "Slurm's jobs keep ending before they finish any work. Raise time or memory "
                    f"under [slurm]. Their logs are in {folder.private / 'slurm'}."
                )
            submit(folder, planned.spec, todo, status_writer, fruitless)
        else:
            compute(folder, planned, tasks, [], status_writer, then_close=True)
            finish(folder, status_writer, html=True)
