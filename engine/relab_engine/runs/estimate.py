"""How long a study takes, how much memory it needs, and how many workers suit it."""

import time
from collections import Counter
from dataclasses import dataclass
from functools import cache

import numpy as np

from relab_engine.errors import InputError
from relab_engine.fitting.costs import FLOP
from relab_engine.part import Unit
from relab_engine.runs.costs import (
    closing_seconds,
    seconds_by_model,
    spared_seconds,
    sums_bytes,
    typical,
    unit_bytes,
    unit_seconds,
)
from relab_engine.studies.null_distributions import FEWEST_TO_STOP
from relab_engine.studies.study import AnyStudy
from relab_engine.workers import one_thread

_START_UP, _POOL_START_UP, _CHART = 1.6, 1.9, 0.14  # seconds
_PROCESS, _WORKER = 300e6, 210e6  # bytes, with the libraries loaded
_READING, _KEPT_FOR_REUSE = 200e6, 130e6  # bytes at most
_LOADED_LATER = 150e6  # bytes of address space: compiled kernels, plotting and threads
_THREAD = 50e6  # bytes of address space: a stack, and a buffer for BLAS
_WORTH_A_POOL = 3  # seconds of work


@dataclass(frozen=True)
class Estimate:
    seconds: float
    least_seconds: float  # if all that can stop early does
    memory: float  # bytes
    workers: int  # as many of those asked for as fit, and help
    test_seconds: float  # of `seconds`, if no permutation test stops early
    dearest_to_test: str  # of the models


def estimate(
    study: AnyStudy,
    cores: int,
    memory_limit: float,
    share: float = 1,
    insisted: int | None = None,
    room: float = np.inf,
) -> Estimate:
    """`share` of the study's units are still to do, and ulimit leaves each process `room` bytes.

    Refuses a study that seems not to fit, unless the user has `insisted` on a number of workers.
    """
    units = Counter(map(typical, study.units()))
    each_takes = {unit: unit_seconds(study, unit) for unit in units}
    by_unit = {unit: share * count * each_takes[unit] for unit, count in units.items()}
    closing = sum(closing_seconds(study, unit) for unit in units if not unit.block)
    work, testing = sum(by_unit.values()) + closing, sum(s for u, s in by_unit.items() if u.block)
    spared = sum(count * spared_seconds(study, unit) for unit, count in units.items())
    spared += sum(each_takes[typical(unit)] for unit in _may_be_skipped(study))
    by_model: dict[str, float] = {}
    for unit in (unit for unit in units if unit.block):
        for name, seconds in seconds_by_model(study, unit).items():
            by_model[name] = by_model.get(name, 0) + units[unit] * seconds
    n_subjects, shared, preparing, reading = len(study.cohort.subjects), _PROCESS, 0.0, 0.0
    for name, features in study.cohort.features.items():
        values, with_gram = n_subjects * len(features.space), name in study.with_gram
        shared += 4 * values + 8 * n_subjects**2 * with_gram
        reading = max(reading, min(10 * values, _READING))
        preparing += 2e-8 * values + 2.4 * FLOP * n_subjects * values * with_gram / cores
    sums = sum(sums_bytes(study, unit) for unit in units)
    shared += 3 * sums
    working = max(unit_bytes(study, unit) + 2 * sums_bytes(study, unit) for unit in units)
    working += min(0.3 * working, _KEPT_FOR_REUSE)
    each, needed = _WORKER + working, shared + max(working, reading)
    spare_room = room - (needed - _PROCESS + _LOADED_LATER)
    if not insisted:
        _check_fit(needed, memory_limit, spare_room)
    n_units = round(share * units.total())
    # The Gram matrix is prepared by a thread for each worker.
    fitting = int(min((memory_limit - shared) / each, 1 + spare_room / _THREAD))
    workers = max(1, min(cores, n_units, max(fitting, insisted or 0)))
    workers = workers if work > _WORTH_A_POOL else 1
    fixed = (
        _START_UP + _POOL_START_UP * (workers > 1) + _CHART * 6 * len(study.cohort.targets) ** 0.7
    )
    # Workers wait for the last unit, and no unit is shared among them.
    longest, closing = max(each_takes.values()), closing / workers
    seconds, least = (
        (fixed + preparing + max(own / workers, longest * own / work + closing)) * _slowness()
        for own in (work, work - share * spared)
    )
    memory = shared + workers * each if workers > 1 else needed
    dearest = max(by_model, key=by_model.__getitem__, default="")
    return Estimate(seconds, least, memory, workers, testing / workers * _slowness(), dearest)


def _may_be_skipped(study: AnyStudy) -> list[Unit]:
    """The blocks of permutations after those that every test runs."""
    may_stop = {test["target"]: test["block_size"] for test in study.tests() if test["may_stop"]}
    return [
        unit
        for unit in study.units()
        if unit.target in may_stop and (unit.block - 1) * may_stop[unit.target] > FEWEST_TO_STOP
    ]


def _check_fit(needed: float, memory_limit: float, spare_room: float) -> None:
    if needed > memory_limit:
        problem = (
            f"This study needs about {needed / 1e9:.1f} GB of memory, and the job has "
            f"{memory_limit / 1e9:.1f} GB. Ask for more memory"
        )
    elif spare_room < 0:
        problem = (
            f"This study needs about {max(-spare_room / 1e9, 0.1):.1f} GB more memory than "
            "`ulimit -v` or `ulimit -d` allows. Raise the limit"
        )
    else:
        return
    raise InputError(
        f"{problem}, or use smaller sample_sizes, fewer targets or a coarser parcellation. "
        "The estimate can be too high: to try anyway, give --workers 1.",
        ("experiment", "sample_sizes"),
    )


@cache
def _slowness() -> float:
    """This machine against the reference one. About half of the work scales with matrix speed."""
    block, fastest = np.ones((400, 400), np.float32), np.inf
    with one_thread():
        for _ in range(8):
            start = time.perf_counter()
            np.matmul(block, block)
            fastest = min(fastest, time.perf_counter() - start)
    return float(np.sqrt(fastest / (2 * 400**3 * FLOP)))
