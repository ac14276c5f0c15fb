"""Loading the data and checking a study against them, before any work."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from relab_engine.data.ids import by_target, plain_name
from relab_engine.data.inputs import Inputs, load_inputs
from relab_engine.data.joined import analysed_features
from relab_engine.errors import InputError, explaining_full_disk, suggest
from relab_engine.facts import Note
from relab_engine.fitting.design import Design
from relab_engine.fitting.rows import Rows
from relab_engine.fitting.training import Targets, TrainingSet
from relab_engine.kinds import known_kinds
from relab_engine.parsing import load_data_spec
from relab_engine.pipeline import provenance
from relab_engine.pipeline.design_notes import design_notes, few_splits, site_handling
from relab_engine.reports.labels import Labels
from relab_engine.runs.estimate import Estimate, estimate
from relab_engine.runs.memory import memory_limit
from relab_engine.runs.ulimit import room_under_ulimit
from relab_engine.spec import Spec
from relab_engine.spec.slurm import megabytes
from relab_engine.studies.per_target import study_per_target
from relab_engine.studies.splitter import Split
from relab_engine.studies.study import AnyStudy
from relab_engine.workers import Progress, no_progress, reserve_blas_buffers, usable_cores

_SAMPLED_SUBJECTS, _SAMPLED_FEATURES = 1000, 2000  # on which an estimator is timed


@dataclass(frozen=True)
class Plan:
    """A study that has passed every check."""

    written: Spec  # as the user gave it
    spec: Spec  # with every default filled in
    inputs: Inputs
    study: AnyStudy
    splits: list[Split]
    estimate: Estimate
    workers: int | None  # as the user gave it

    def notes(self) -> list[Note]:
        notes = list(design_notes(self.study, self.inputs, self.splits))
        return notes + [Note(check="Labels", words=words) for words in self._idle_labels()]

    def _idle_labels(self) -> Iterator[str]:
        """A label that is not used is no fault, as several specs may share a table of them."""
        spec, cohort = self.spec, self.study.cohort
        known = [*spec.connectomes, *spec.features, *spec.experiment.fitted_models]
        networks = {name for own in cohort.features.values() for name in own.space.networks}
        known += sorted(networks - {""})
        columns = [*spec.experiment.subgroup_columns, *spec.experiment.targets]
        table, plain = self.inputs.table, set(map(plain_name, known))
        present = [table.column(name) for name in columns if table.find(name) is not None]
        for name in spec.report.labels:
            column = name.partition("=")[0].strip()
            is_known = table.find(column) is not None or plain_name(name) in plain
            if not is_known and not any(own.equals(name).any() for own in present):
                yield f"'{name}' names nothing. {suggest(column, [*columns, *known])}"

    def brief_notes(self) -> list[str]:
        """Those that take no time to find."""
        sites = filter(None, [site_handling(self.study, self.inputs)])
        few = islice(few_splits(self.study), 1)
        return [*(f"Sites: {s}" for s in sites), *(f"Distinct splits: {s}" for s in few)]

    def describe(self) -> dict[str, Any]:
        digests = self.inputs.digests() | self.study.digests()
        code = {f"estimators.{name}": model.digest() for name, model in self.study.models.items()}
        digests |= {name: digest for name, digest in code.items() if digest}
        return provenance.describe(
            self.written,
            self.spec,
            digests,
            len(self.study.units()),
            self.study.cohort.site is not None,
        )


def plan(
    spec: Spec,
    workers: int | None = None,
    progress: Progress = no_progress,
    inputs: Inputs | None = None,
    cores: int | None = None,
    time_estimators: bool = False,
) -> Plan:
    """`workers` overrules the estimate of memory. Inside a Slurm job, `cores` are the job's."""
    cores = cores or workers or usable_cores()
    reserve_blas_buffers()
    with explaining_full_disk():
        readers = 1 if inputs else cores  # whoever brings inputs may not be able to start a pool
        inputs = inputs or load_inputs(spec, readers, progress)
        if (path := spec.experiment.second_cohort) and not inputs.second:
            inputs = replace(inputs, second=_second_cohort(Path(path), readers, progress))
    study = _study(spec, inputs)
    by_target(spec.planner.reliability, spec.experiment.targets, "planner", "reliability")
    _check_report_keys(spec)
    splits = study.plan_splits()
    if time_estimators and splits:
        sample = cache(partial(_sample, study, inputs, splits[0]))
        study.models |= {name: model.timed(sample) for name, model in study.models.items()}
    if spec.slurm:
        share = 1 / min(spec.slurm.jobs, len(study.units()))
        memory = megabytes(spec.slurm.memory) * 2**20
        cost = estimate(study, spec.slurm.cores, memory, share, insisted=workers)
    else:
        cost = estimate(study, cores, memory_limit(), insisted=workers, room=room_under_ulimit())
    connectomes = {}
    for name, table in spec.connectomes.items():
        found = {"fisher_z": inputs.connectomes[name].fisher_z, "diagonal": bool(table.diagonal)}
        connectomes[name] = table.model_copy(update=found)
    settled = spec.model_copy(update={"experiment": study.experiment, "connectomes": connectomes})
    return Plan(spec, settled, inputs, study, splits, cost, workers)


def _check_report_keys(spec: Spec) -> None:
    """Before the fits, as the report comes after them."""
    Labels(spec)
    if spec.report.font:
        from relab_engine.figures.font import font_at

        font_at(Path(spec.report.font))


def _second_cohort(path: Path, workers: int, progress: Progress) -> Inputs:
    try:
        return load_inputs(load_data_spec(path), workers, progress)
    except InputError as error:  # its keys are not this spec's
        raise InputError(f"The second cohort: {error}", ("experiment", "other")) from None


def _study(spec: Spec, inputs: Inputs) -> AnyStudy:
    kind, _ = known_kinds()[spec.experiment.kind].load()
    if spec.experiment.samples == "per_target" and not kind.separates_samples:
        return study_per_target(kind, spec, inputs)
    return kind(spec, inputs)


def _sample(study: AnyStudy, inputs: Inputs, split: Split) -> tuple[TrainingSet, Targets]:
    """A corner of the first training set, and its first target."""
    (name, features), *_ = study.cohort.features.items()
    target = next(t for t in study.cohort.targets if t.name in (split.targets or [t.name]))
    train = split.train[:: 1 + len(split.train) // _SAMPLED_SUBJECTS]
    blocks = analysed_features(inputs, study.cohort, name, train)
    rows = Rows.of(np.vstack([block[:, :_SAMPLED_FEATURES] for block in blocks]))
    preparation = study.preparation(target, name)._replace(
        confounds_from_features=False, harmonize=False
    )
    training = TrainingSet.of(
        Design(rows), train % 2, space=features.space, preparation=preparation
    )
    return training, Targets.of(target.values[train], target.binary)
