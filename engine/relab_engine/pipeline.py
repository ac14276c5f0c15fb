"""From a spec to a finished run folder: here, or through Slurm."""

import os
import shutil
import time
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from relab_engine.data.inputs import Inputs, load_inputs
from relab_engine.errors import InputError, Stopped, explaining_full_disk, writing
from relab_engine.files import UNFINISHED
from relab_engine.reports.csv import write_csv
from relab_engine.reports.run import Run
from relab_engine.reports.write import remove_reports, write_reports
from relab_engine.runs import provenance, slurm
from relab_engine.runs.estimate import Estimate, estimate
from relab_engine.runs.execute import Task, crew, plan_tasks
from relab_engine.runs.folder import RunFolder
from relab_engine.runs.holder import StatusWriter, holding, reporting
from relab_engine.runs.matrices import prepare_matrices
from relab_engine.runs.memory import memory_limit
from relab_engine.runs.parts import Tasks, save_part
from relab_engine.spec import Spec, parse_spec
from relab_engine.spec.slurm import megabytes
from relab_engine.studies import plan_study
from relab_engine.studies.facts import cohort_facts
from relab_engine.studies.study import AnyStudy, Split, split_table
from relab_engine.studies.training import Row
from relab_engine.workers import Progress, no_progress, usable_cores

_FRUITLESS_ROUNDS = 2  # of Slurm jobs in a row, before a run fails


@dataclass(frozen=True)
class Plan:
    """A study that has passed every check."""

    spec: Spec  # with every default filled in
    inputs: Inputs
    study: AnyStudy
    splits: list[tuple[Row, Split]]
    estimate: Estimate

    def describe(self) -> dict[str, Any]:
        digests = self.inputs.digests() | self.study.digests()
        return provenance.describe(self.spec, digests, len(self.study.units()))


def plan(
    spec: Spec,
    workers: int | None = None,
    progress: Progress = no_progress,
    inputs: Inputs | None = None,
) -> Plan:
    workers = workers or usable_cores()
    with explaining_full_disk():
        inputs = inputs or load_inputs(spec.cohort, spec.connectomes, workers, progress)
    study = plan_study(spec, inputs)
    if spec.slurm:
        share = 1 / min(spec.slurm.jobs, len(study.units()))
        cost = estimate(study, spec.slurm.cores, megabytes(spec.slurm.memory) * 2**20, share)
    else:
        cost = estimate(study, workers, memory_limit())
    connectomes = {
        name: own.model_copy(update={"fisher_z": inputs.connectomes[name].fisher_z})
        for name, own in spec.connectomes.items()
    }
    settled = spec.model_copy(update={"experiment": study.experiment, "connectomes": connectomes})
    return Plan(settled, inputs, study, list(study.all_splits()), cost)


def run(
    spec: Spec,
    output: str | Path | None = None,
    workers: int | None = None,
    progress: Progress = no_progress,
    html: bool = True,
) -> Run:
    """Runs or resumes a study. With a [slurm] table, returns as soon as the jobs are queued."""
    if not (output := output or spec.output):
        raise InputError("The spec names no run folder: set output.", ("output",))
    folder = RunFolder(Path(output).resolve())
    folder.check_usable()
    if spec.slurm:
        slurm.check_available(folder.path)
    planned = plan(spec.anchored(Path.cwd()), workers, progress)
    description = planned.describe()
    folder.create()
    with holding(folder):
        status = folder.status()
        if status.state == "queued" and slurm.any_alive(status.jobs):
            raise InputError(
                f"{folder.path} is being run by Slurm jobs {' and '.join(status.jobs)}. "
                f"Wait for them, or watch or cancel them with: relab {folder.path}"
            )
        description = provenance.check_same_study(folder, description)
        with writing(folder.path):
            provenance.record(folder, description)
        with reporting(folder, progress) as status_writer:
            tasks = _begin(folder, planned, description["fingerprint"])
            todo = plan_tasks(planned.study, tasks.done())
            if todo or not Run(folder.path).closing.units:
                remove_reports(folder.path)
                if spec.slurm:
                    _submit(folder, planned.spec, todo, status_writer, fruitless=0)
                    return Run(folder.path)
                _compute(folder, planned, tasks, todo, status_writer, then_close=True)
            return _finish(folder, status_writer, html)


def _begin(folder: RunFolder, planned: Plan, fingerprint: str) -> Tasks:
    """Clears what an earlier attempt left half done, and writes what needs no fit."""
    shutil.rmtree(folder.work, ignore_errors=True)
    for leftover in (*folder.path.glob(f"{UNFINISHED}*"), *folder.private.glob(f"{UNFINISHED}*")):
        leftover.unlink()
    folder.tasks.mkdir(exist_ok=True)
    tasks, cohort = Tasks(folder.tasks, fingerprint), planned.study.cohort
    tasks.tidy()
    save_part(
        cohort_facts(planned.study, planned.inputs, planned.splits), folder.facts, fingerprint
    )
    files = [
        (name, str(path))
        for name, c in planned.inputs.connectomes.items()
        for path in c.stored.files
    ]
    for name, table in {
        "splits": split_table(cohort, planned.splits).to_pandas(types_mapper=_whole_numbers),
        "exclusions": pd.DataFrame(cohort.exclusions, columns=["subject", "reason"]),
        "files": pd.DataFrame(files, columns=["connectome", "file"]),
    }.items():
        write_csv(table, folder.private / f"{name}.csv", private=True)
    return tasks


def _whole_numbers(arrow_type: object) -> pd.Int64Dtype | None:
    return pd.Int64Dtype() if str(arrow_type) == "int64" else None


def _compute(
    folder: RunFolder,
    planned: Plan,
    tasks: Tasks,
    todo: list[Task],
    progress: Progress,
    then_close: bool,
) -> None:
    study, workers = planned.study, planned.estimate.workers
    total = len(study.units())
    prepare = partial(prepare_matrices, folder.work, study, planned.inputs, workers)
    with crew(study, folder.work, tasks, workers, prepare) as team:
        team.run(todo, total, progress)
        if not then_close:
            return
        progress("Gathering", 0, 0)
        # A file may have been damaged while the run went on.
        if lost := plan_tasks(study, tasks.done(verify=True)):
            tasks.tidy()
            team.run(lost, total, progress)
        _, results = tasks.compact(list(tasks.scan()))
        closing = team.close(study.closing_jobs(results))
        save_part(replace(closing, units=results.units), folder.closing, tasks.fingerprint)


def _finish(folder: RunFolder, status_writer: StatusWriter, html: bool) -> Run:
    status_writer("Writing reports", 0, 0)
    shutil.rmtree(folder.work, ignore_errors=True)
    finished = Run(folder.path)
    write_reports(finished, html)
    total = finished.provenance["units"]
    status_writer.end("finished", stage="", done=total, total=total)
    return finished


def _submit(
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
        _compute(folder, planned, tasks, todo, no_progress, then_close=False)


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
            _submit(folder, planned.spec, todo, status_writer, fruitless)
        else:
            _compute(folder, planned, tasks, [], status_writer, then_close=True)
            _finish(folder, status_writer, html=True)
