"""Accuracy and weight reliability over random pairs of independent halves."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, combinations_with_replacement, product

import numpy as np

from relab_engine.arrays import Ints
from relab_engine.data.dataset import Dataset
from relab_engine.data.targets import Target
from relab_engine.fitting import Model
from relab_engine.fitting.maps import all_iccs, dice, written_out, written_together
from relab_engine.kinds.half_split import representative
from relab_engine.kinds.half_split.spec import HalfSplit
from relab_engine.kinds.half_split.stored import CONSISTENCY, PairKey
from relab_engine.part import Part, Unit
from relab_engine.records import FITS, RESULTS, Label, MapKey
from relab_engine.stats.seeds import generator
from relab_engine.studies.evaluation import (
    Evaluation,
    Holdout,
    level_reliability,
    reliability,
    results,
)
from relab_engine.studies.halves import HalvesStudy
from relab_engine.studies.map_sums import add_maps
from relab_engine.studies.study import Load
from relab_engine.studies.target_sets import TargetSet, grouped


class HalfSplitStudy(HalvesStudy[HalfSplit]):
    takes = ("predictions", "statistics", "detections")

    def settled(self) -> HalfSplit:
        sizes = self.splitter.checked_sizes(self.experiment.sample_sizes)
        return self.experiment.model_copy(update={"sample_sizes": sizes})

    def describe(self) -> list[str]:
        sizes = (
            f"{size:,} ({self.experiment.per_half(size)})" for size in self.experiment.sample_sizes
        )
        return [f"Sample size: {', '.join(sizes)}"]

    def units_of(self, connectome: str, repeat: int) -> list[Unit]:
        return [Unit(connectome, size, repeat) for size in self.experiment.sample_sizes]

    def run(self, unit: Unit, dataset: Dataset) -> Part:
        part, halves = Part([unit]), [self.holdout(dataset, unit, s) for s in self.splits(unit)]
        for group in grouped(self.cohort.targets):
            pairs = list(zip(*(self._evaluate(half, group) for half in halves), strict=True))
            for first, second in pairs:
                _record(part, first, second, group)
            _add_consistency(part, pairs[: len(self._fitted)], len(group))
            for first, _ in pairs[: len(self._fitted)]:
                refits = first.refit_reliability(len(group))
                part.add_rows(RESULTS, results(first.labels[: len(group)], refits))
            del pairs  # before the next group's are made
        return part

    def loads(self, unit: Unit) -> list[Load]:
        n, conditions, loads = unit.size // 2, 1 + self.experiment.chance, []
        for group in grouped(self.cohort.targets):
            loads += [
                Load(
                    n,
                    n,
                    self._fitted,
                    group[0],
                    len(group) * conditions,
                    2,
                    writes_maps=True,
                    shuffled=1 - 1 / conditions,
                ),
                Load(n, n, self._detectors, group[0], len(group), 2, writes_maps=True),
            ]
        return [load for load in loads if load.models]

    def closing_jobs(self, results: Part) -> Sequence[Label]:
        return list(representative.jobs(results))

    def close(self, job: Label, dataset: Dataset) -> Part:
        return representative.refit(self, job, dataset)

    def closing_loads(self, unit: Unit) -> list[Load]:
        n, pairs = unit.size // 2, product(self.cohort.targets, self._fitted.items())
        # Up to four maps each take their own split, and of one or two splits all take the first.
        fits = 2 * min(3, (self.experiment.repeats + 1) // 2)
        return [
            Load(n, n, {k: model}, t, 1, fits, writes_maps=True, is_tuned=True)
            for t, (k, model) in pairs
        ]

    @property
    def _detectors(self) -> dict[str, Model]:
        """They are tests already, so they get no chance fit and no other test."""
        return {name: model for name, model in self.models.items() if model.gives == "detections"}

    @property
    def _fitted(self) -> dict[str, Model]:
        return {name: model for name, model in self.models.items() if model.gives != "detections"}

    def _evaluate(self, half: Holdout, group: list[Target]) -> list[Evaluation]:
        """First one for each fitted model, whose first rows are the observed targets."""
        observed, chance = TargetSet.of(group), TargetSet.of(group, condition="chance")
        orders = self._chance_orders(half, group) if self.experiment.chance else []
        if orders and not group[0].binary:
            shuffles = dict(enumerate(orders, len(group)))
            passes = [half.evaluate(self._fitted, observed + chance, shuffles)]
        else:
            passes = [half.evaluate(self._fitted, observed)]
            for target, order in zip(group, orders, strict=False):
                one = replace(TargetSet.of([target], condition="chance"), first=group[0])
                # Folds travel with the labels, so that they still spread the classes.
                passes.append(half.evaluate(self._fitted, one, {0: order}, half.split.folds[order]))
        evaluations = list(chain(*passes, half.evaluate(self._detectors, observed)))
        half.release()
        return evaluations

    def _chance_orders(self, half: Holdout, group: list[Target]) -> list[Ints]:
        exchangeable = self.cohort.exchangeable(group[0]).of(half.split.train)
        rngs = (generator(self.seed, "chance", *half.split.purpose, t.name) for t in group)
        return [exchangeable.shuffles(1, rng)[0] for rng in rngs]


def _map_key(label: Label, weights: str) -> MapKey:
    return MapKey._make(map({**label, "weights": weights}.get, MapKey._fields))


def _record(part: Part, first: Evaluation, second: Evaluation, group: list[Target]) -> None:
    """Both halves, and their agreement."""
    a, b, space = written_together(first.maps), written_together(second.maps), first.training.space
    detects = first.model.gives == "detections"
    metrics = {"dice": dice(a["raw"], b["raw"])} if detects else reliability(a, b)
    for weights in a:
        by_node = [space.by_node(maps[weights]) for maps in (a, b) if space.nodes]
        if by_node and not detects:
            metrics |= level_reliability(weights, *(half.levels for half in by_node))
        for row, label in enumerate(first.labels):
            maps, signed = [a[weights][row], b[weights][row]], [h.signed[row] for h in by_node]
            if label["condition"] == "observed" and np.isfinite(maps[0][0] + maps[1][0]):
                add_maps(
                    part.part_for(group[row].dominated), _map_key(label, weights), maps, signed
                )
    accuracies = (results(half.labels, half.accuracy) for half in (first, second))
    part.add_rows(RESULTS, chain(results(first.labels, metrics, half=None), *accuracies))
    part.add_rows(FITS, chain(first.fit_records(), second.fit_records()))
    for half in (first, second):
        half.keep_predictions(part)


def _add_consistency(part: Part, pairs: list[tuple[Evaluation, ...]], n_targets: int) -> None:
    """The ICC of each two models' maps, in the same half and in opposite halves."""
    for weights in dict.fromkeys(name for first, _ in pairs for name in first.maps):
        mapped = [pair for pair in pairs if weights in pair[0].maps]
        maps = [written_out(half.maps[weights])[:n_targets] for pair in mapped for half in pair]
        iccs = all_iccs(maps).reshape(len(mapped), 2, len(mapped), 2, n_targets)
        for (i, (one, _)), (j, (other, _)) in combinations_with_replacement(enumerate(mapped), 2):
            by_half = np.array([iccs[i, 0, j], iccs[i, 1, j, ::-1]])
            for row, label in enumerate(one.labels[:n_targets]):
                key = _map_key(label, weights)
                pair = PairKey(*key[:3], weights, key.model, other.labels[0]["model"])
                part.add_means(CONSISTENCY, pair, by_half[..., row])
