"""How long a study takes and how much memory it needs, from the shapes of its fits.

The constants are seconds and bytes on the machine of docs/speed.md; benchmarks/shapes.py
and studies.py compare them with real runs.
"""

import time
from dataclasses import dataclass
from functools import cache

import numpy as np
from threadpoolctl import threadpool_limits

from relab_engine.errors import InputError
from relab_engine.models import MODELS
from relab_engine.part import Unit
from relab_engine.studies.study import AnyStudy, Load

_FLOP = 1 / 100e9  # in a single-precision matrix product
_PASS = 0.45e-9  # for each value, to read a training set once
_START_UP, _POOL_START_UP, _CHART = 2.5, 1.5, 0.25  # seconds
_PROCESS = 260e6  # bytes, with the libraries loaded
_WORTH_A_POOL = 3  # seconds of work


@dataclass(frozen=True)
class Estimate:
    seconds: float
    memory: float  # bytes
    workers: int  # as many of those asked for as fit, and help


def estimate(study: AnyStudy, workers: int, memory_limit: float, share: float = 1) -> Estimate:
    """`share` of the study's units are still to do. Refuses a study that cannot fit."""
    units = [unit for unit in study.units() if unit.repeat == 1]
    work = share * study.experiment.repeats * sum(unit_seconds(study, unit) for unit in units)
    n_subjects, shared, preparing = len(study.cohort.subjects), _PROCESS, 0.0
    for name, edges in study.cohort.edges.items():
        values, with_products = n_subjects * len(edges.kept), study.uses_products(name)
        shared += 4 * values + 8 * n_subjects**2 * with_products
        preparing += 7e-9 * values + 2.4 * _FLOP * n_subjects * values * with_products / workers
    sums = sum(_sums_bytes(study, unit) for unit in units)
    shared += 3 * sums
    each = _PROCESS + max(_unit_bytes(study, unit) + 2 * _sums_bytes(study, unit) for unit in units)

    if (needed := shared + each - _PROCESS) > memory_limit:
        raise InputError(
            f"This study needs about {needed / 1e9:.1f} GB of memory, and the job has "
            f"{memory_limit / 1e9:.1f} GB. Ask for more memory, or use smaller sample_sizes, fewer "
            "targets or a coarser parcellation.",
            ("experiment", "sample_sizes"),
        )
    n_units = round(share * len(units) * study.experiment.repeats)
    workers = max(1, min(workers, n_units, int((memory_limit - shared) // each)))
    workers = workers if work > _WORTH_A_POOL else 1
    fixed = (
        _START_UP + _POOL_START_UP * (workers > 1) + _CHART * 6 * len(study.cohort.targets) ** 0.7
    )
    seconds = (fixed + preparing + work / workers) * _slowness()
    return Estimate(seconds, shared + workers * each if workers > 1 else needed, workers)


def unit_seconds(study: AnyStudy, unit: Unit) -> float:
    n_edges, stored = (
        len(study.cohort.edges[unit.connectome].kept),
        study.uses_products(unit.connectome),
    )
    return 0.003 + sum(
        load.times * _load_seconds(study, load, n_edges, stored or load.own_products)
        for load in study.loads(unit)
    )


def _load_seconds(study: AnyStudy, load: Load, p: int, stored: bool) -> float:
    n, k, experiment = load.n_train, load.columns, study.experiment
    rank, read = min(n, p), _PASS * n * p
    folds = n if experiment.inner_folds == "loo" else min(n, experiment.inner_folds)
    families = [MODELS[name].costs_like for name in load.models]
    copies = _copies(study, load)
    seconds = 5 * copies * _PASS * (n + load.n_test) * p + read * load.maps
    product = read + 2.5 * _FLOP * k * n * p  # of all the columns with the edges

    spectra = len({name.startswith("kernel") for name in load.models if MODELS[name].uses_gram})
    testing = min(product, read + 2.5 * _FLOP * load.n_test * n * p)
    gram = 0 if stored and not copies else 2 * read + 1.3 * _FLOP * rank * n * p + testing
    seconds += spectra * gram + (spectra + ("kernel_ridge" in load.models)) * _eigh(rank)
    for family in families:
        seconds += 4e-4 + 1e-5 * k + (2 * product + 6e-9 * k * p) * load.maps
        if family == "ridge" and load.binary:
            seconds += k * (0.006 + 1e-7 * folds * n * rank + 1e-10 * n * rank**2)
        elif family == "ridge":
            size = n / folds
            tuning = 60 * _FLOP * 2 * n * rank * (k + size) + 0.8e-8 * k * n * (20 + size)
            seconds += 6e-5 * folds + (
                tuning if size < max(32, rank / 3) else folds * _eigh(rank) + 5e-9 * k * n * rank
            )
            if not load.maps and 2 * load.n_test > n:  # the Haufe ICC of two halves
                seconds += min(product, 3 * _FLOP * n * n * p / len(families))
        elif family == "lasso":
            seconds += 3 * read + k * (folds + 1) * (
                3e-4 + (4e-8 + 4e-8 * load.binary) * n * rank + 3e-10 * rank**3 + 6e-10 * n * p
            )
        elif family == "cpm":
            seconds += (
                2 * read + k * (folds + 1) * (6e-5 + 4e-7 * n + 6e-9 * p + 8e-11 * n * p)
            ) / families.count("cpm")
        elif family == "svr":
            seconds += k * (0.001 + 2e-7 * n * n)
        elif family == "nbs":
            seconds += (
                k
                * 0.6
                * getattr(experiment, "nbs_permutations", 0)
                * (8e-8 * n + p * (2.4 * _FLOP * n + 3e-10))
            )
        elif not load.maps:
            seconds += product + 2e-9 * k * p
    return seconds


def _eigh(size: int) -> float:
    return 6e-8 * size**2 + 1.4e-10 * size**3


def _copies(study: AnyStudy, load: Load) -> int:
    """Of the training and test rows, made by removing confounds from edges or z-scoring twice."""
    experiment = study.experiment
    from_edges = load.binary or experiment.confounds_from != "target"
    kernels = any(name.startswith("kernel") for name in load.models)
    twice = kernels and experiment.standardize in ("edges", "both")
    return (from_edges and bool(experiment.confounds)) + twice


def _unit_bytes(study: AnyStudy, unit: Unit) -> float:
    p, peaks = len(study.cohort.edges[unit.connectome].kept), [0.0]
    for load in study.loads(unit):
        n, rank = load.n_train, min(load.n_train, p)
        families = {MODELS[name].costs_like for name in load.models}
        copies = (
            4
            * p
            * (
                _copies(study, load) * (n + load.n_test)
                + (n + 250) * ("lasso" in families)
                + n * ("nbs" in families)
            )
        )
        spectra = 8 * n * (11 * rank if families & {"ridge", "svr"} else 0) + 8 * n * n * (
            "svr" in families
        )
        written = load.maps or families - {"ridge", "svr"}
        maps = (
            4
            * p
            * (4 * load.columns * len(load.models) if load.maps else 3 * min(load.columns, 200))
            * bool(written)
        )
        peaks.append(
            copies
            + spectra
            + maps
            + 8 * n * (4096 + 20 * load.columns)
            + 6e7 * bool(families & {"cpm", "nbs"})
        )
    return max(peaks)


def _sums_bytes(study: AnyStudy, unit: Unit) -> float:
    if study.experiment.kind != "half_split":
        return 0
    maps = 1.6 * len(study.cohort.targets) * len(study.experiment.models)
    return 12 * maps * len(study.cohort.edges[unit.connectome].kept)


@cache
def _slowness() -> float:
    """This machine against the reference one. About half of the work scales with matrix speed."""
    block, fastest = np.ones((400, 400), np.float32), np.inf
    with threadpool_limits(1):
        for _ in range(8):
            start = time.perf_counter()
            np.matmul(block, block)
            fastest = min(fastest, time.perf_counter() - start)
    return float(np.sqrt(fastest / (2 * 400**3 * _FLOP)))
