"""k-fold cross-validation: inside each half, beside the half split, or on the whole cohort."""

import time
from collections.abc import Iterator

import numpy as np

from relab_engine.arrays import Floats, Ints
from relab_engine.data.cohort import Target
from relab_engine.errors import InputError
from relab_engine.models import MODELS
from relab_engine.part import Part, Unit
from relab_engine.spec.experiments import CrossValidation
from relab_engine.stats.metrics import pearson
from relab_engine.studies.fold_maps import LocalRows, MapSums
from relab_engine.studies.resampling import (
    Columns,
    add_accuracy,
    cohort_split,
    fold_numbers,
    outer_folds,
    train_and_test_sizes,
)
from relab_engine.studies.study import Load, Split, Study
from relab_engine.studies.training import Matrix, Row, Training, fit_rows, grouped, metric_rows


class CrossValidationStudy(Study[CrossValidation]):
    """In halves, piece 0 is the half split and the others are the schemes in `folds`."""

    def settled(self) -> CrossValidation:
        experiment = self.experiment
        if experiment.scope == "halves":
            if experiment.test_share:
                raise InputError(
                    'test_share is for scope = "cohort".', ("experiment", "test_share")
                )
            sizes = self.checked_sizes(experiment.sample_sizes)
            return experiment.model_copy(
                update={"sample_sizes": sizes, "folds": experiment.folds or [10, "loo"]}
            )
        if experiment.sample_sizes:
            raise InputError(
                'scope = "cohort" uses everyone: remove sample_sizes.',
                ("experiment", "sample_sizes"),
            )
        if len(experiment.folds) > 1 or "loo" in experiment.folds:
            raise InputError('scope = "cohort" takes one number of folds.', ("experiment", "folds"))
        return experiment.model_copy(update={"folds": experiment.folds or [10]})

    def pieces(self) -> list[tuple[int, int]]:
        experiment = self.experiment
        if experiment.scope == "halves":
            return [
                (size, piece)
                for size in experiment.sample_sizes
                for piece in range(len(experiment.folds) + 1)
            ]
        folds = fold_numbers(int(experiment.folds[0]), experiment.test_share)
        return [(len(self.cohort.subjects), fold) for fold in folds]

    def uses_products(self, connectome: str) -> bool:
        return self.experiment.scope == "cohort" and super().uses_products(connectome)

    def splits(self, unit: Unit) -> Iterator[tuple[Row, Split]]:
        scheme = self._scheme(unit)
        if self.experiment.scope == "cohort":
            yield {"fold": unit.piece}, self._cohort_split(unit)
            return
        for half, split in enumerate(self.halves(unit.size, unit.repeat), 1):
            if not unit.piece:
                yield {"half": half, "scheme": scheme}, split
            elif scheme != "loo":
                for fold, inner in enumerate(self._inside(unit, half, split.train), 1):
                    yield {"half": half, "scheme": scheme, "fold": fold}, inner
            elif unit.repeat == 1 or any(target.binary for target in self.cohort.targets):
                for _ in self._inside(unit, half, split.train):  # checked, but too many to list
                    pass

    def loads(self, unit: Unit) -> list[Load]:
        n, times = (unit.size // 2,) * 2, 2
        if self.experiment.scope == "cohort":
            n, times = (
                train_and_test_sizes(
                    unit.size, int(self.experiment.folds[0]), self.experiment.test_share
                ),
                1,
            )
        elif unit.piece:
            setting = self.experiment.folds[unit.piece - 1]
            count = n[0] if setting == "loo" else setting
            n, times = train_and_test_sizes(n[0], count, None), 2 * count
        own_products = self.experiment.scope == "halves" and bool(unit.piece)
        return [
            Load(
                n[0],
                n[1],
                self.experiment.models,
                group[0].binary,
                len(group),
                times,
                False,
                own_products,
            )
            for group in grouped(self.cohort.targets)
        ]

    def run(self, unit: Unit, matrix: Matrix) -> Part:
        part = Part([unit])
        if self.experiment.scope == "cohort":
            self._time_models(part, unit, matrix)
            return part
        averages: dict[tuple[str, str], list[Floats]] = {}
        keys = self.keys(unit) | {"scheme": self._scheme(unit), "condition": "observed"}
        for half, split in enumerate(self.halves(unit.size, unit.repeat), 1):
            rows = split.train if unit.piece else np.r_[split.train, split.test]
            splits = list(self._inside(unit, half, split.train)) if unit.piece else [split]
            local = LocalRows(matrix, rows, with_products=bool(unit.piece))
            for group in grouped(self.cohort.targets):
                for model, maps in self._cross_validate(
                    part, local, splits, group, keys | {"half": half}
                ).items():
                    for target, average in zip(group, maps, strict=True):
                        averages.setdefault((target.name, model), []).append(average)
        for (name, model), halves in averages.items():
            icc = pearson(halves[0][None], halves[1][None])
            part.add_rows(
                "results",
                metric_rows([{"target": name}], {"icc": icc}, **keys, model=model, half=None),
            )
        return part

    def _scheme(self, unit: Unit) -> str:
        if self.experiment.scope == "cohort":
            return "shuffle" if self.experiment.test_share else f"{self.experiment.folds[0]}_fold"
        setting = ["half_split", *self.experiment.folds][unit.piece]
        return setting if isinstance(setting, str) else f"{setting}_fold"

    def _cohort_split(self, unit: Unit) -> Split:
        folds, share = int(self.experiment.folds[0]), self.experiment.test_share
        return cohort_split(self, self.cohort.targets, folds, share, unit.repeat, unit.piece)

    def _inside(self, unit: Unit, half: int, rows: Ints) -> Iterator[Split]:
        setting, purpose = self.experiment.folds[unit.piece - 1], (unit.size, unit.repeat, half)
        folds = self.cohort.kinship.of(rows).family
        if setting != "loo":
            folds = outer_folds(self, rows, setting, self.cohort.targets, *purpose)
        for fold in range(folds.max() + 1):
            yield self.split(rows[folds != fold], rows[folds == fold], *purpose, setting, fold)

    def _time_models(self, part: Part, unit: Unit, matrix: Matrix) -> None:
        """Each model and target starts afresh, so that none is timed on another's work."""
        split = self._cohort_split(unit)
        keys = self.keys(unit) | {"scheme": self._scheme(unit), "fold": unit.piece}
        for target in self.cohort.targets:
            for model in self.experiment.models:
                design, start = matrix.design(split.train, split.test), time.perf_counter()
                add_accuracy(part, self, design, split.folds, Columns.of([target]), [model], keys)
                seconds = time.perf_counter() - start
                part.add_rows(
                    "timings", [keys | {"target": target.name, "model": model, "value": seconds}]
                )

    def _cross_validate(
        self, part: Part, local: LocalRows, splits: list[Split], group: list[Target], keys: Row
    ) -> dict[str, Floats]:
        """Records accuracy over the pooled test sets. Returns each model's average maps."""
        columns, like = Columns.of(group), local.target(group[0])
        values, models = columns.values[:, local.rows], self.experiment.models
        pooled: dict[str, list[Floats]] = {model: [] for model in models}
        maps = {model: MapSums(local, len(group)) for model in models}
        fits: list[Row] = []
        for fold, split in enumerate(splits, 1):
            design = local.matrix.design(local.places(split.train), local.places(split.test))
            trial = Training(design, split.folds, like, self.experiment).pose(values)
            for model in models:
                fit = MODELS[model].fit(trial.problem)
                assert fit.test_scores is not None
                means = np.broadcast_to(trial.train_means, trial.observed.shape)
                pooled[model].append(np.array([trial.observed, fit.test_scores, means]))
                maps[model].add(fit.weights)
                fits += fit_rows(
                    columns.labels, fit, design.n_edges, **keys, model=model, fold=fold
                )
        part.add_rows("fits", fits)
        tested = local.places(np.concatenate([split.test for split in splits]))
        for model in models:
            observed, scores, means = np.concatenate(pooled[model], axis=2)
            metrics = trial.score(observed, scores, means, tested)
            if len(splits) > 1:
                metrics["icc_within"] = maps[model].within()
            part.add_rows("results", metric_rows(columns.labels, metrics, **keys, model=model))
        return {model: own.average() for model, own in maps.items()}
