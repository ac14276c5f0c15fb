"""The stages of a run, whichever process or job goes through them."""

import shutil
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np
import pandas as pd
import pyarrow as pa

from relab_engine.data.cohort import Cohort
from relab_engine.files import UNFINISHED
from relab_engine.outputs.csv import write_csv
from relab_engine.outputs.run import Run
from relab_engine.outputs.write import write_reports
from relab_engine.pipeline.cohort_facts import cohort_facts
from relab_engine.pipeline.planning import Plan
from relab_engine.pipeline.resuming import check_same_methods
from relab_engine.runs.execute import Task, plan_tasks, worker_pool
from relab_engine.runs.folder import RunFolder
from relab_engine.runs.holder import StatusWriter
from relab_engine.runs.matrices import prepare_matrices
from relab_engine.runs.parts import Tasks
from relab_engine.runs.ulimit import room_under_ulimit
from relab_engine.studies.splitter import Split
from relab_engine.workers import Progress


def begin(folder: RunFolder, planned: Plan, provenance: dict[str, Any]) -> Tasks:
    """Clears what an earlier attempt left half done, and writes what needs no fit."""
    shutil.rmtree(folder.work, ignore_errors=True)
    for leftover in (*folder.path.glob(f"{UNFINISHED}*"), *folder.private.glob(f"{UNFINISHED}*")):
        leftover.unlink()
    folder.tasks.mkdir(exist_ok=True)
    tasks, cohort = Tasks(folder, provenance), planned.study.cohort
    tasks.tidy()
    tasks.save(cohort_facts(planned.study, planned.inputs, planned.splits), folder.facts)
    sources = [*planned.inputs.connectomes.items()]
    sources += planned.inputs.second.connectomes.items() if planned.inputs.second else ()
    files = [(name, str(path)) for name, source in sources for path in source.stored.files]
    for name, table in {
        "splits": _split_table(cohort, planned.splits),
        "exclusions": pd.DataFrame(cohort.exclusions, columns=["subject", "reason"]),
        "files": pd.DataFrame(files, columns=["connectome", "file"]),
    }.items():
        write_csv(table, folder.private / f"{name}.csv", private=True)
    return tasks


def _split_table(cohort: Cohort, splits: list[Split]) -> pd.DataFrame:
    """A subject without an inner fold is in the test set."""
    subjects, tables = pa.array(cohort.subjects), []
    for train, test, folds, _, label, _ in splits:
        if label.get("half") and "fold" not in label:  # the other half has its own rows
            test = test[:0]
        rows, inner = np.r_[train, test], np.r_[folds + 1, np.zeros_like(test)]
        columns = {name: pa.repeat(value, len(rows)) for name, value in label.items()}
        columns["subject"] = pa.DictionaryArray.from_arrays(rows, subjects)
        tables.append(pa.table(columns | {"inner_fold": pa.array(inner, mask=inner == 0)}))
    if not tables:
        return pd.DataFrame(columns=["subject", "inner_fold"])
    table = pa.concat_tables(tables, promote_options="permissive")
    return cast(pd.DataFrame, table.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get))


def compute(
    folder: RunFolder,
    planned: Plan,
    tasks: Tasks,
    todo: list[Task],
    progress: Progress,
    then_close: bool,
) -> None:
    study, workers = planned.study, planned.estimate.workers
    total = len(study.units())
    check_same_methods(folder, study, [unit for task in todo for unit in task], then_close)
    threads = workers if room_under_ulimit() == float("inf") else 1  # each reserves BLAS buffers
    prepare = partial(prepare_matrices, folder.work, study, planned.inputs, threads)
    with worker_pool(study, folder.work, tasks, workers, prepare) as pool:
        pool.run(todo, total, progress)
        if not then_close:
            return
        progress("Gathering", 0, 0)
        results = tasks.load(list(tasks.scan()), private=True)
        if len(results.units) < total:  # a file was damaged while the run went on
            tasks.tidy()
            lost = plan_tasks(study, tasks.done())
            check_same_methods(folder, study, [unit for task in lost for unit in task], False)
            pool.run(lost, total, progress)
            results = tasks.load_whole(tasks.scan())
        paths = list(tasks.scan())
        closing = replace(pool.close(study.closing_jobs(results), results), units=results.units)
        tasks.save(closing, folder.closing)
        # Last, so that until the run is finished, a shorter self that it extends stays apart.
        tasks.compact(paths, results)


def finish(folder: RunFolder, status_writer: StatusWriter, html: bool) -> Run:
    status_writer("Writing reports", 0, 0)
    shutil.rmtree(folder.work, ignore_errors=True)
    finished = Run(folder.path)
    write_reports(finished, html)
    total = finished.provenance["units"]
    status_writer.end("finished", stage="", done=total, total=total)
    return finished
