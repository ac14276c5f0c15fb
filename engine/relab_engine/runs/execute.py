"""Running units of work in local processes, each finished task becoming one file."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from relab_engine.data.dataset import Dataset
from relab_engine.part import Part, Unit, merged
from relab_engine.records import TEST_SETS, Label, TestKey, TestSet
from relab_engine.runs.costs import typical, unit_seconds
from relab_engine.runs.early_stops import EarlyStops
from relab_engine.runs.matrices import open_dataset
from relab_engine.runs.parts import Tasks
from relab_engine.studies.assessment import key_of
from relab_engine.studies.study import AnyStudy
from relab_engine.studies.warm_up import compile_kernels
from relab_engine.workers import Mapper, Paced, Progress, pool

Task = tuple[Unit, ...]

_TASK_SECONDS = 1.0  # short units share a task, so that its file costs little beside them
_MOST_UNITS = 20
_LOOSE_BYTES = 200e6  # of task files, before they are merged


def plan_tasks(study: AnyStudy, done: set[Unit]) -> list[Task]:
    """Fixed blocks of units, less those that are done."""
    seconds = _timer(study)
    blocks: list[list[Unit]] = [[]]
    filled = 0.0
    for unit in study.units():
        # A block of permutations may turn out not to be needed, once the one before it is done.
        is_next_block = blocks[-1] and unit.block != blocks[-1][-1].block
        if filled >= _TASK_SECONDS or len(blocks[-1]) == _MOST_UNITS or is_next_block:
            blocks.append([])
            filled = 0
        blocks[-1].append(unit)
        filled += seconds(unit)
    return [task for block in blocks if (task := tuple(u for u in block if u not in done))]


def _timer(study: AnyStudy) -> Callable[[Unit], float]:
    of_typical = cache(partial(unit_seconds, study))
    return lambda unit: of_typical(typical(unit))


class _Work(NamedTuple):
    task: Task
    ended: frozenset[TestKey]  # tests that need no more permutations


@dataclass
class _Worker:
    study: AnyStudy
    work: Path
    tasks: Tasks
    _datasets: dict[str, Dataset] = field(default_factory=dict)

    def __call__(self, job: _Work | Label | list[TestSet]) -> Path | Part:
        if isinstance(job, list):
            return self.study.assess(job)
        if isinstance(job, dict):
            return self.study.close(job, self._dataset(job["connectome"]))
        return self.tasks.add(merged(self._run(unit, job.ended) for unit in job.task))

    def _run(self, unit: Unit, ended: frozenset[TestKey]) -> Part:
        dataset = self._dataset(unit.connectome)
        if unit.block:
            return self.study.run_permuted(unit, dataset, ended)
        return self.study.run(unit, dataset)

    def _dataset(self, connectome: str) -> Dataset:
        if connectome not in self._datasets:
            self._datasets[connectome] = open_dataset(self.work, self.study, connectome)
        return self._datasets[connectome]


@dataclass(frozen=True)
class WorkerPool:
    _map: Mapper[Any, Any]
    _tasks: Tasks
    _stops: EarlyStops
    _seconds: Callable[[Unit], float]

    def run(self, todo: list[Task], total: int, progress: Progress) -> None:
        done = total - sum(map(len, todo))
        progress("Fitting", done, total)
        paths: list[Path] = []
        loose, work = 0, sum(map(self._seconds, chain(*todo)))
        behind = 0.0
        for (task, _), path in self._map(_Work(task, self._stops.ended(task)) for task in todo):
            paths.append(path)
            loose += path.stat().st_size
            if loose > max(_LOOSE_BYTES, 4 * paths[0].stat().st_size):
                paths, loose = [self._tasks.compact(paths)], 0
            done += len(task)
            behind += sum(map(self._seconds, task))
            if isinstance(progress, Paced):
                progress.pace(behind / work)
            progress("Fitting", done, total)

    def close(self, jobs: Iterable[Label], results: Part) -> Part:
        return merged(part for _, part in self._map(chain(jobs, _test_sets(results))))


def _test_sets(results: Part) -> Iterator[list[TestSet]]:
    """Those of each model and target, in an order that does not depend on who ran them."""
    by_key: dict[tuple[Any, ...], list[TestSet]] = {}
    for record in results.private.records(TEST_SETS) if results.private else ():
        by_key.setdefault(tuple(key_of(record).values()), []).append(record)
    for records in by_key.values():
        yield sorted(
            records, key=lambda r: [r.get(name) or 0 for name in ("repeat", "half", "fold")]
        )


@contextmanager
def worker_pool(
    study: AnyStudy, work: Path, tasks: Tasks, workers: int, prepare: Callable[[], None]
) -> Iterator[WorkerPool]:
    """Workers start up while `prepare` writes the matrices, and kernels compile once, here."""
    with pool(_Worker(study, work, tasks.unread()), workers) as map_:
        prepare()
        if workers > 1:
            compile_kernels(study.models.values())
        yield WorkerPool(map_, tasks, EarlyStops(study, tasks), _timer(study))
