"""Studies of two independent sets of subjects, each of which trains in its turn."""

from collections.abc import Mapping
from functools import partial

from relab_engine.data.dataset import Dataset
from relab_engine.fitting import FeatureSpace, Model
from relab_engine.fitting.maps import Maps, by_level, stacked
from relab_engine.part import Unit
from relab_engine.spec.experiments import Permuted
from relab_engine.studies.evaluation import Holdout, level_reliability, reliability
from relab_engine.studies.null_distributions import or_worst
from relab_engine.studies.permuted_study import (
    PermutedStudy,
    Scorer,
    Version,
    joined,
    mean_or_worst,
)
from relab_engine.studies.splitter import Split, Splitter
from relab_engine.studies.study import Load
from relab_engine.studies.tested import Metrics

type _Half = tuple[Metrics, dict[str, Maps]]


class HalvesStudy[Kind: Permuted](PermutedStudy[Kind]):
    def splits(self, unit: Unit) -> list[Split]:
        return self.splits_by(self.splitter, unit)

    def splits_by(self, splitter: Splitter, unit: Unit) -> list[Split]:
        return splitter.halves(unit.size, unit.repeat)

    def scorer(self, unit: Unit, dataset: Dataset) -> Scorer:
        halves = [self.holdout(dataset, unit, split) for split in self.splits(unit)]
        return partial(_score, halves, dataset.space)

    def shape(self, unit: Unit) -> Load:
        return Load(unit.size // 2, unit.size // 2, {}, self.cohort.targets[0], 1, times=2)


def map_reliability(
    first: Mapping[str, Maps], second: Mapping[str, Maps], space: FeatureSpace
) -> Metrics:
    """Of each kind of map, at every level."""
    metrics = reliability(first, second)
    for weights in first:
        levels = (by_level(each[weights], space) for each in (first, second))
        metrics |= level_reliability(weights, *levels)
    return metrics


def _score(
    halves: list[Holdout], space: FeatureSpace, versions: list[Version], models: Mapping[str, Model]
) -> dict[str, list[Metrics]]:
    first, second = (_fit(half, place, versions, models) for place, half in enumerate(halves))
    return {name: [_metrics(first[name], second[name], space)] for name in models}


def _fit(
    half: Holdout, place: int, versions: list[Version], models: Mapping[str, Model]
) -> dict[str, _Half]:
    fits: dict[str, list[_Half]] = {name: [] for name in models}
    for targets, splits in versions:
        folds = splits[place].folds if targets.first.binary else None
        for name, evaluation in zip(
            models, half.evaluate(models, targets, folds=folds), strict=True
        ):
            fits[name].append((evaluation.accuracy, evaluation.maps))
    half.release()
    return {
        name: (
            joined([accuracy for accuracy, _ in each]),
            {weights: stacked([maps[weights] for _, maps in each]) for weights in each[0][1]},
        )
        for name, each in fits.items()
    }


def _metrics(first: _Half, second: _Half, space: FeatureSpace) -> Metrics:
    (accuracy, maps), (other_accuracy, other_maps) = first, second
    return mean_or_worst([accuracy, other_accuracy]) | or_worst(
        map_reliability(maps, other_maps, space)
    )
