"""Refits without each network's edges and on those alone, beside random sets of as many nodes."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from relab_engine.arrays import Bools
from relab_engine.data.dataset import Dataset
from relab_engine.data.targets import Target
from relab_engine.errors import InputError
from relab_engine.fitting import Model, Rows
from relab_engine.fitting.gram import cohort_gram
from relab_engine.kinds.lesion.schemes import (
    ALL,
    ALONE,
    N_RANDOM_SETS,
    WITHOUT,
    at_random,
    inside_halves,
)
from relab_engine.kinds.lesion.spec import Lesion
from relab_engine.part import Part, Unit
from relab_engine.records import RESULTS, Label
from relab_engine.stats.seeds import generator
from relab_engine.studies.evaluation import Holdout, results
from relab_engine.studies.halves import HalvesStudy
from relab_engine.studies.permuted_study import Scorer, Version, mean_or_worst
from relab_engine.studies.splitter import Split
from relab_engine.studies.study import Load
from relab_engine.studies.target_sets import TargetSet, grouped
from relab_engine.studies.tested import Metrics

_REMEMBERED_REPEATS = 100


class LesionStudy(HalvesStudy[Lesion]):
    """A unit's `scheme` names a network, or none; its `fold` a random set of that size, or none."""

    def settled(self) -> Lesion:
        self._latest: tuple[tuple[object, ...], dict[str, Dataset]] | None = None
        self._drawn: dict[tuple[int, int], tuple[list[Split], list[Split]]] = {}
        for name, features in self.cohort.features.items():
            if len(self._networks[name]) < 2:
                heading = "features" if features.space.unit == "region" else "connectomes"
                raise InputError(
                    f"A lesion study needs the networks of {name}, and at least two. Under "
                    f"[{heading}.{name}], set nodes to a table with the columns name and network"
                    f"{'' if features.space.nodes else f', and {features.order_advice}'}.",
                    (heading, name, "nodes"),
                )
        sizes = self.splitter.checked_sizes(self.experiment.sample_sizes)
        return self.experiment.model_copy(update={"sample_sizes": sizes})

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_latest": None, "_drawn": {}}

    def describe(self) -> list[str]:
        counts = ", ".join(str(len(self._networks[name])) for name in self.cohort.features)
        halves = ", ".join(self.experiment.per_half(size) for size in self.experiment.sample_sizes)
        return [f"{counts} networks, each beside {N_RANDOM_SETS} random sets; {halves}"]

    def units_of(self, connectome: str, repeat: int) -> list[Unit]:
        sets = [("", 0), *product(self._networks[connectome], range(1 + N_RANDOM_SETS))]
        pairs = product(self.experiment.sample_sizes, sets)
        return [Unit(connectome, size, repeat, network, draw) for size, (network, draw) in pairs]

    def fit_units(self) -> list[Unit]:
        """One set of nodes after another, as each has its own copies of the features."""
        drawn = {(unit.size, unit.repeat) for unit in self._idle if not unit.scheme}
        units = (unit for unit in super().fit_units() if (unit.size, unit.repeat) not in drawn)
        return sorted(units, key=lambda unit: (unit.fold, unit.connectome, unit.scheme))

    def splits(self, unit: Unit) -> list[Split]:
        halves, folds = self._splits(unit)
        return [] if unit.scheme else halves + folds

    def has_unlisted_splits(self, unit: Unit) -> bool:
        return bool(self._splits(unit)[0])

    def loads(self, unit: Unit) -> list[Load]:
        n, folds, lesions = unit.size // 2, self.experiment.folds, 2 if unit.scheme else 1
        shapes = [
            Load(n, n, self.models, g[0], len(g), 2 * lesions) for g in grouped(self.cohort.targets)
        ]
        if unit.scheme and not unit.fold:
            shapes += [
                s._replace(n_train=n - n // folds, n_test=n // folds, times=4 * folds)
                for s in shapes
            ]
        return [load._replace(copies_features=bool(unit.scheme)) for load in shapes]

    def scheme(self, unit: Unit) -> str:
        return ALONE if unit.scheme else ALL

    def network(self, unit: Unit) -> str:
        return unit.scheme

    def is_tested(self, unit: Unit, target: Target) -> bool:
        """Networks are not exchangeable with random sets, so those are only descriptive."""
        return not unit.fold

    def run(self, unit: Unit, dataset: Dataset) -> Part:
        part, (halves, folds) = Part([unit]), self._splits(unit)
        for lesion, features in self._lesioned(unit, dataset).items():
            label = Label(network=unit.scheme, scheme=at_random(lesion) if unit.fold else lesion)
            label["copy"] = unit.fold
            for split in halves:
                self._add_fits(part, self.holdout(features, unit, split), label)
            for split in folds if unit.scheme and not unit.fold else ():
                inside = label | {"scheme": inside_halves(lesion)}
                self._add_fits(part, self.holdout(features, unit, split), inside)
        return part

    def scorer(self, unit: Unit, dataset: Dataset) -> Scorer:
        features = self._lesioned(unit, dataset)[self.scheme(unit)]
        halves = [self.holdout(features, unit, split) for split in self._splits(unit)[0]]

        def score(versions: list[Version], models: Mapping[str, Model]) -> dict[str, list[Metrics]]:
            found: dict[str, list[Metrics]] = {name: [] for name in models}
            for targets, splits in versions:
                sides = (
                    half.evaluate(
                        models, targets, folds=split.folds if targets.first.binary else None
                    )
                    for half, split in zip(halves, splits, strict=True)
                )
                for name, first, second in zip(models, *sides, strict=True):
                    found[name].append(mean_or_worst([first.accuracy, second.accuracy]))
            return found

        return score

    def _add_fits(self, part: Part, holdout: Holdout, label: Label) -> None:
        for group in grouped(self.cohort.targets):
            for evaluation in holdout.evaluate(self.models, TargetSet.of(group, **label)):
                part.add_rows(RESULTS, results(evaluation.labels, evaluation.accuracy))

    @cached_property
    def _networks(self) -> dict[str, list[str]]:
        """Those that leave some features on both sides."""
        networks = {}
        for connectome, features in self.cohort.features.items():
            space = features.space
            names = [name for name in dict.fromkeys(space.networks) if name]
            shares = (space.touching(np.equal(space.networks, name)).mean() for name in names)
            networks[connectome] = [
                n for n, share in zip(names, shares, strict=True) if 0 < share < 1
            ]
        return networks

    def _touched(self, unit: Unit) -> Bools:
        space = self.cohort.features[unit.connectome].space
        members = np.equal(space.networks, unit.scheme)
        if not unit.fold:
            return space.touching(members)
        # Nodes that have no features left stay out of the draw.
        live, nodes = np.unique(space.ends), np.zeros(len(members), bool)
        rng = generator(self.seed, "random nodes", unit.scheme, unit.fold)
        nodes[rng.choice(live, members[live].sum(), replace=False)] = True
        return space.touching(nodes)

    def _lesioned(self, unit: Unit, dataset: Dataset) -> dict[str, Dataset]:
        """By scheme. Gram matrices add up over features, so only the smaller one is computed."""
        if not unit.scheme:
            return {ALL: dataset}
        key = unit.connectome, unit.scheme, unit.fold
        if not self._latest or self._latest[0] != key:
            self._latest = None  # before the next copies are made
            touched, whole = self._touched(unit), dataset.features
            without, alone = (_columns(dataset, kept) for kept in (~touched, touched))
            if whole.gram is not None:
                gram = cohort_gram(alone.features.matrix)
                alone = replace(alone, features=replace(alone.features, gram=gram))
                rest = whole.gram[np.ix_(whole.index, whole.index)] - gram
                without = replace(without, features=replace(without.features, gram=rest))
            self._latest = key, {WITHOUT: without, ALONE: alone}
        return self._latest[1]

    def _splits(self, unit: Unit) -> tuple[list[Split], list[Split]]:
        """The halves, and the folds inside both. Every set of nodes has the same."""
        if drawn := self._drawn.get((unit.size, unit.repeat)):
            return drawn
        halves, folds = self.splitter.halves(unit.size, unit.repeat), []
        for half in halves:
            count = min(self.experiment.folds, len(np.unique(self.splitter.groups[half.train])))
            if count > 1:
                folds += self.splitter.folds_inside(half, count, half.label)
        if unit.repeat <= _REMEMBERED_REPEATS:
            self._drawn[unit.size, unit.repeat] = halves, folds
        return halves, folds


def _columns(dataset: Dataset, kept: Bools) -> Dataset:
    rows, features = dataset.features, dataset.cohort.features[dataset.name]
    values = np.empty((len(rows), kept.sum()), np.float32)
    places = np.flatnonzero(kept)
    for row, subject in zip(values, rows.index, strict=True):
        rows.matrix[subject].take(places, out=row, mode="clip")  # unchecked, and so unbuffered
    space = replace(features.space, kept=features.space.kept[kept])
    cohort = replace(dataset.cohort, features={dataset.name: replace(features, space=space)})
    return Dataset(cohort, dataset.name, Rows.of(values))
