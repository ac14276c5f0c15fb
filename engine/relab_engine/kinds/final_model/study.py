"""Cross-validation on the whole cohort, and then one fit on everyone."""

from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from itertools import product
from typing import cast

import numpy as np
from scipy.special import expit

from relab_engine.data.alignment import Profile
from relab_engine.data.cohort import Cohort
from relab_engine.data.dataset import Dataset
from relab_engine.data.inputs import Inputs
from relab_engine.data.targets import Target
from relab_engine.errors import InputError
from relab_engine.fitting import Predictor
from relab_engine.kinds.final_model.spec import FinalModel
from relab_engine.kinds.final_model.stored import MODEL_FILES, FinalFit, ModelFile
from relab_engine.part import Part, Unit
from relab_engine.records import RESULTS, Label
from relab_engine.reports.results import KEY, frame
from relab_engine.saved.file import as_bytes
from relab_engine.saved.from_fit import (
    in_large_sites,
    saved_confounds,
    saved_steps,
    without_small_categories,
)
from relab_engine.saved.model import About, SavedModel
from relab_engine.saved.overlap import sketch, sketch_length
from relab_engine.spec import Spec
from relab_engine.stats.confounds import Confound
from relab_engine.studies.evaluation import Evaluation, Holdout
from relab_engine.studies.folded_study import FoldedStudy
from relab_engine.studies.splitter import Folds
from relab_engine.studies.study import Load
from relab_engine.studies.target_sets import TargetSet

_CHECKED_SUBJECTS = 50


class FinalModelStudy(FoldedStudy[FinalModel]):
    keeps_predictions = True

    def __init__(self, spec: Spec, inputs: Inputs, cohort: Cohort | None = None) -> None:
        super().__init__(spec, inputs, cohort)
        sources = inputs.connectomes.items()
        self._preparations = {name: ", ".join(source.preparation) for name, source in sources}
        n_features = max(len(features.space) for features in self.cohort.features.values())
        for model, binary in product(self.models.values(), {t.binary for t in self.cohort.targets}):
            model.check_linear(binary, len(self.cohort.subjects), n_features)
        rows = np.arange(len(self.cohort.subjects))
        if self.experiment.harmonize == "combat" and self.splitter.sites is not None:
            rows = in_large_sites(self.splitter.sites)
        self._final_split = self.splitter.split(rows, rows[:0], ("final",), {})

    @property
    def folding(self) -> tuple[Folds, float | None]:
        return self.experiment.folds, self.experiment.test_share

    def closing_jobs(self, results: Part) -> Sequence[Label]:
        folds = frame(results, RESULTS).sort_values(["repeat", "fold"])
        means = folds.groupby([*KEY, "metric"])["value"].mean().reset_index()
        jobs: dict[tuple[object, ...], FinalFit] = {}
        for row in means.to_dict("records"):
            job = cast(FinalFit, {name: row[name] for name in KEY} | {"accuracy": {}})
            accuracy = jobs.setdefault(tuple(row[name] for name in KEY), job)["accuracy"]
            accuracy[row["metric"]] = None if np.isnan(row["value"]) else round(row["value"], 6)
        return list(jobs.values())

    def closing_loads(self, unit: Unit) -> list[Load]:
        pairs = product(self.cohort.targets, self.models.items()) if unit.fold == 1 else ()
        return [
            Load(unit.size, 1, {name: model}, t, 1, writes_maps=True) for t, (name, model) in pairs
        ]

    def close(self, job: Label, dataset: Dataset) -> Part:
        (whole,) = (target for target in self.cohort.targets if target.name == job["target"])
        rows, name = self._final_split.train, job["model"]
        target = without_small_categories(whole.of(rows))
        cohort = replace(dataset.cohort.of(rows, []), targets=[target])
        dataset, everyone = Dataset(cohort, dataset.name, dataset.rows(rows)), np.arange(len(rows))
        split = self._final_split._replace(train=everyone, test=everyone[:_CHECKED_SUBJECTS])
        holdout = Holdout(dataset, split, self.experiment, self.seed, Label())
        (evaluation,) = holdout.evaluate({name: self.models[name]}, TargetSet.of([target]))
        model = self._saved(cast(FinalFit, job), dataset, target, evaluation)
        _check_same_predictions(model, dataset, evaluation)
        part, label = Part(), cast(Label, {key: job[key] for key in KEY})  # type: ignore[literal-required]
        part.part_for(target.dominated).add_rows(
            MODEL_FILES, [ModelFile(**label, fitted=len(rows), content=as_bytes(model))]
        )
        return part

    def _saved(
        self, job: FinalFit, dataset: Dataset, target: Target, evaluation: Evaluation
    ) -> SavedModel:
        fit, training, model = evaluation.fit, evaluation.training, evaluation.model
        assert isinstance(fit, Predictor)
        confounds, features = training.confounds, self.cohort.features[dataset.name]
        steps, arrays = saved_steps(fit.design, confounds)
        means, sds = dataset.features.feature_moments(False)
        scans = (dataset.features.matrix[row] for row in dataset.features.index)
        arrays |= {
            "sketch": sketch(scans, means, sds, sketch_length(len(dataset.features))),
            "kept": features.space.kept.astype(np.int32),
            "weights": fit.coefficients()[0],
            "means": means,
            "sds": sds,
            "target_effects": confounds.to_basis @ (target.values @ confounds.basis),
        }
        is_residual = training.preparation.confounds_from_target and bool(target.confounds)
        # A target without confounds is fitted less its mean.
        level = 0 if is_residual else target.values.mean() - evaluation.targets.means[0, 0]
        log_odds = target.binary and model.gives_log_odds(fit)
        cut = model.cuts(fit, training, evaluation.targets)[0, 0] if target.binary else 0.0
        tuned = ""
        if fit.tuning and model.tunes:
            tuned = next(
                iter(fit.tuning.settings), f"{fit.tuning.name} = {fit.tuning.value[0]:.6g}"
            )
        sample = dataset.features.index[:: 1 + len(dataset.features) // 200]
        about = About(
            connectome=dataset.name,
            unit=features.space.unit,  # type: ignore[arg-type]
            nodes=list(features.space.nodes),
            n_stored=len(features.space) + features.n_dropped,
            preparation=self._preparations[dataset.name],
            beyond_one=Profile.of(dataset.features.matrix[sample]).beyond_one,
            target=target.name,
            classes=list(target.classes) if target.classes else None,
            target_mean=float(target.values.mean()),
            is_residual=is_residual,
            confounds=saved_confounds(confounds),
            steps=steps,
            model=job["model"],
            description=model.words(),
            tuned=tuned,
            intercept=float(fit.train_scores.mean() + level),
            gives_log_odds=log_odds,
            cut=float(expit(cut) if log_odds else cut),
            n_subjects=len(target.values),
            cross_validation=self._resampling(),
            accuracy=job["accuracy"],
            relab=version("relab-tui"),
            seed=self.seed,
        )
        return SavedModel(about, arrays)

    def _resampling(self) -> str:
        (folds, share), repeats = self.folding, self.experiment.repeats
        if share:
            return f"{repeats} x {share:.0%} held out, by {self.experiment.split_by}"
        return (
            "each site left out"
            if folds == "loo"
            else f"{repeats} x {folds} folds, by {self.experiment.split_by}"
        )


def _check_same_predictions(model: SavedModel, dataset: Dataset, evaluation: Evaluation) -> None:
    """No file is written that predicts otherwise than the fit."""
    rows, coding = evaluation.tested.subjects, evaluation.training.confounds.coding.by_name
    confounds: list[Confound] = []
    for confound in (c.of(rows) for c in evaluation.tested.first.confounds if c.name in coding):
        if (codes := coding[confound.name][0]) is not None:
            places = np.where(confound.values < 0, -1.0, codes.searchsorted(confound.values))
            confound = replace(confound, values=places)
        confounds.append(confound)
    stored = dataset.features.matrix[dataset.features.index[rows]]
    saved = model.predictions(stored, np.arange(stored.shape[1]), confounds).values
    assert evaluation.scores is not None
    (fitted,) = expit(evaluation.scores) if model.about.gives_log_odds else evaluation.scores
    if not np.ptp(saved - fitted) <= 1e-2 * np.ptp(fitted) + 1e-5 * evaluation.targets.values.std():
        raise InputError(
            f"{model.about.model} does not predict by a weighted sum of the features, and a model "
            "file holds weights and no code. Use a linear estimator.",
            ("experiment", "models"),
        )
