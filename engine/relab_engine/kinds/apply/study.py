"""A saved model, run on another cohort. Nothing is fitted."""

import hashlib
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import ClassVar

import numpy as np

from relab_engine.arrays import Floats
from relab_engine.data.cohort import Cohort
from relab_engine.data.dataset import Dataset
from relab_engine.data.inputs import Inputs
from relab_engine.errors import blaming
from relab_engine.fitting import Cost, Costs, Workload
from relab_engine.kinds.apply.matching import match
from relab_engine.kinds.apply.spec import Apply
from relab_engine.kinds.apply.stored import APPLIED, AppliedModel
from relab_engine.part import Part, Unit
from relab_engine.records import PREDICTIONS, RESULTS, Label, TestKey, TestSet
from relab_engine.saved.file import load_model
from relab_engine.saved.model import Predicted
from relab_engine.studies.assessment import Assessment
from relab_engine.studies.evaluation import results
from relab_engine.studies.null_distributions import add_block, or_worst
from relab_engine.studies.permutations import Permutations
from relab_engine.studies.permuted_study import joined
from relab_engine.studies.predictions import Predictions
from relab_engine.studies.splitter import Split
from relab_engine.studies.study import Load, Study, Test
from relab_engine.studies.tested import Metrics, Tested

_AT_ONCE = 200  # permutations


class _Predicting:
    """What a saved model's predictions cost: once to score, once to test and once to keep."""

    uses_gram: ClassVar[bool] = False

    def costs(self, work: Workload) -> Costs:
        values = work.n_train * work.n_features
        return {self: Cost(3 * 1.4e-8 * values, min(12 * values, 5e7))}


class ApplyStudy(Study[Apply]):
    separates_samples = True

    def select(self, inputs: Inputs) -> Cohort:
        with blaming("experiment", "model"):
            self._model = load_model(self.experiment.model)
        self._digest = hashlib.sha256(Path(self.experiment.model).read_bytes()).hexdigest()
        self._match = match(self._model, inputs, self.experiment)
        self.experiment, self._scored = self._match.experiment, self._match.scored
        return self._match.cohort

    def splits(self, unit: Unit) -> list[Split]:
        return []

    def has_unlisted_splits(self, unit: Unit) -> bool:
        return True

    def loads(self, unit: Unit) -> list[Load]:
        return [Load(unit.size, 0, {"saved": _Predicting()}, t, 1) for t in self.cohort.targets]

    def describe(self) -> list[str]:
        about, match = self._model.about, self._match
        lines = []
        if match.overlap:
            lines.append(
                f"Nothing is scored: the model was fitted on about {match.overlap:,} of these "
                "subjects"
            )
        elif not len(self._scored):
            lines.append(f"Nothing is scored: this cohort lacks {match.target}")
        lines.append(f"{about.model} of {about.target}, fitted on {about.n_subjects:,} subjects")
        if match.filled:
            lines.append(
                f"{match.filled:.2%} of its {about.unit}s are missing, and take their mean"
            )
        return lines

    def site_handling(self) -> list[str]:
        count = len(np.unique(self._match.unseen[self._match.unseen >= 0]))
        return [f"{count:,} of them new to the model, and scored within themselves"]

    def digests(self) -> dict[str, str]:
        return {"the model file": self._digest}

    def facts(self) -> Part:
        part, match = Part(), self._match
        applied = AppliedModel(
            about=self._model.about.model_dump_json(),
            target=match.target,
            scored=len(self._scored),
            filled=match.filled,
            unseen_sites=len(np.unique(match.unseen[match.unseen >= 0])),
            overlap=match.overlap,
        )
        part.add_rows(APPLIED, [applied])
        return part

    def run(self, unit: Unit, dataset: Dataset) -> Part:
        part, about, rows = Part([unit]), self._model.about, self._scored
        if not len(rows):
            return part
        predicted = self._predicted(dataset)
        labels = [self._key | Label(condition="observed", repeat=1)]
        values = self.cohort.targets[0].values[None, rows]
        part.add_rows(RESULTS, results(labels, self._accuracy(values, predicted)))
        level, unseen = 0 if about.is_residual else about.target_mean, self._match.unseen[rows]
        Predictions(
            rows,
            predicted.values[None, rows] - level,
            predicted.by_confounds[None, rows],
            np.array([[about.target_mean]]),
            np.zeros((1, 1)),
            np.array([[about.cut - about.target_mean]]),
            np.unique(unseen[unseen >= 0]),
        ).store(part, labels)
        return part

    def tests_of(self, unit: Unit) -> list[Test]:
        if not (len(self._scored) and (count := self.experiment.n_permutations)):
            return []
        key = TestKey(
            unit.connectome, len(self._scored), self._match.target, self._model.about.model, ""
        )
        sd = float(np.nanstd(self.cohort.targets[0].values))
        return [Test(key, True, 1, count, 1 + count, sd)]

    def run_permuted(self, unit: Unit, dataset: Dataset, ended: Collection[TestKey] = ()) -> Part:
        part, (test,), predicted = Part([unit]), self.tests_of(unit), self._predicted(dataset)
        target, kinship = (
            self.cohort.targets[0].of(self._scored),
            self.cohort.kinship.of(self._scored),
        )
        permutations, numbers = Permutations(target, kinship, self.seed), range(test.block_size)
        batches = [
            or_worst(
                self._accuracy(permutations.values(numbers[start : start + _AT_ONCE]), predicted)
            )
            for start in numbers[::_AT_ONCE]
        ]
        add_block(part, test.key, unit.block, joined(batches), test.target_sd)
        return part

    def closing_jobs(self, results: Part) -> Sequence[Label]:
        return [self._key]

    def close(self, job: Label, dataset: Dataset) -> Part:
        """Everyone's prediction, as `load_model` gives it."""
        part, predicted = Part(), self._predicted(dataset)
        observed = np.full(len(predicted.values), np.nan)
        for target in self.cohort.targets:
            observed = target.values - self._model.about.is_residual * predicted.by_confounds
        columns = {
            "subject": self.cohort.subjects,
            "observed": observed,
            "predicted": predicted.values,
        }
        part.part_for(private=True).add_columns(PREDICTIONS, {**job, **columns, "n_fits": 1})
        return part

    def assess(self, records: Sequence[TestSet]) -> Part:
        part, (target,), about = Part(), self.cohort.targets, self._model.about
        sites = np.maximum(self._match.unseen, 0) if target.sites is None else target.sites
        assessment = Assessment(
            records, self.cohort, target, about.is_residual, sites, about.target_mean
        )
        assessment.add_bins(part)
        assessment.add_accuracy(part, self.seed, of_everyone=True)
        return part

    @property
    def _key(self) -> Label:
        (connectome,) = self.cohort.features
        return Label(
            connectome=connectome,
            sample_size=len(self._scored) or len(self.cohort.subjects),
            target=self._match.target,
            model=self._model.about.model,
        )

    def _predicted(self, dataset: Dataset) -> Predicted:
        return self._model.predictions(
            dataset.features.matrix, self._match.places, self._match.confounds
        )

    def _accuracy(self, values: Floats, predicted: Predicted) -> Metrics:
        """Of the scored subjects' target, or of its permutations."""
        about, rows = self._model.about, self._scored
        observed = values - about.is_residual * predicted.by_confounds[rows]
        means = np.full((1, 1), 0 if about.is_residual else about.target_mean)
        tested = Tested(
            self.cohort.targets[0], rows, observed, means, False, self._match.unseen[rows]
        )
        return tested.accuracy(np.tile(predicted.values[rows] - about.cut, (len(values), 1)))
