"""Halves from two cohorts, beside pairs of halves from each, all of one size."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from itertools import product

import numpy as np

from relab_engine.arrays import Floats, Ints
from relab_engine.data.cohort import Cohort, select_cohort
from relab_engine.data.dataset import Dataset
from relab_engine.data.ids import plain_name
from relab_engine.data.inputs import Inputs
from relab_engine.data.joined import joined
from relab_engine.data.targets import Target
from relab_engine.errors import InputError, blaming, suggest
from relab_engine.kinds.replication.spec import Replication
from relab_engine.kinds.replication.stored import ACROSS, COHORT_SIZES, WITHIN, CohortSizes
from relab_engine.part import Part, Unit
from relab_engine.records import RESULTS
from relab_engine.studies.evaluation import results
from relab_engine.studies.halves import HalvesStudy, map_reliability
from relab_engine.studies.permutations import Permutations
from relab_engine.studies.splitter import Split, Splitter, renumbered
from relab_engine.studies.study import Load
from relab_engine.studies.target_sets import TargetSet, grouped


class ReplicationStudy(HalvesStudy[Replication]):
    """Across cohorts, half 1 is drawn from the first and half 2 from the second."""

    takes = ("predictions", "statistics")

    @classmethod
    def cohort_of(cls, inputs: Inputs, experiment: Replication) -> Cohort:
        assert inputs.second is not None
        for key in Replication.hidden:
            if (value := getattr(experiment, key)) != Replication.model_fields[key].default:
                raise InputError(
                    f'{key} = "{value}" is not for a replication, in which each cohort\'s sites '
                    "are new to the other's model. Remove it.",
                    ("experiment", key),
                )
        first, renamed = select_cohort(inputs, experiment), _renamed(experiment)
        try:
            second = select_cohort(inputs.second, renamed)
        except InputError as error:
            raise InputError(f"The second cohort: {error}", ("experiment", "other")) from None
        with blaming("experiment", "other"):
            return joined(inputs, first, second, experiment.ids_coincide)

    def settled(self) -> Replication:
        asked = self.experiment.sample_sizes
        sizes = min((splitter.checked_sizes(asked) for splitter in self._splitters), key=max)
        return self.experiment.model_copy(update={"sample_sizes": sizes})

    def describe(self) -> list[str]:
        first, second = map(len, self._members)
        sizes = ", ".join(f"{size // 2:,}" for size in self.experiment.sample_sizes)
        return [f"Cohorts of {first:,} and {second:,}; each fit trains on {sizes}"]

    def site_handling(self) -> list[str]:
        return ["removed as a confound", "and scored within themselves across cohorts"]

    def facts(self) -> Part:
        part, (first, second) = Part(), map(len, self._members)
        names = (target.name for target in self.cohort.targets)
        part.add_rows(
            COHORT_SIZES, (CohortSizes(target=n, first=first, second=second) for n in names)
        )
        return part

    def units_of(self, connectome: str, repeat: int) -> list[Unit]:
        pairs = product(self.experiment.sample_sizes, (ACROSS, *WITHIN))
        return [Unit(connectome, size, repeat, scheme) for size, scheme in pairs]

    def splits_by(self, splitter: Splitter, unit: Unit) -> list[Split]:
        drawn = [
            [rows[side] for side in own.draw_sides(unit.size, unit.repeat) or ()]
            for rows, own in zip(self._members, self._splitters, strict=True)
        ]
        if unit.scheme == ACROSS:
            sides = [drawn[0][0], drawn[1][1]] if all(drawn) else []
        else:
            sides = drawn[WITHIN.index(unit.scheme)]
        return [
            splitter.split(
                train, test, (unit.size, unit.repeat, half), {"scheme": unit.scheme, "half": half}
            )
            for half, (train, test) in enumerate(zip(sides, sides[::-1], strict=True), 1)
        ]

    def permutations(self, target: Target) -> Callable[[range], Floats]:
        """Within each cohort, and on its own confound model."""
        first, second = (
            Permutations(target.of(rows), self.cohort.kinship.of(rows), self.seed, *purpose)
            for rows, purpose in zip(self._members, ((), ("second",)), strict=True)
        )
        return lambda numbers: np.hstack([first.values(numbers), second.values(numbers)])

    def run(self, unit: Unit, dataset: Dataset) -> Part:
        part, halves = Part([unit]), [self.holdout(dataset, unit, s) for s in self.splits(unit)]
        for group in grouped(self.cohort.targets):
            sides = []
            for half in halves:
                sides.append(list(half.evaluate(self.models, TargetSet.of(group))))
                half.release()
            for first, second in zip(*sides, strict=True):
                metrics = map_reliability(first.maps, second.maps, dataset.space)
                part.add_rows(RESULTS, results(first.labels, metrics, half=None))
                for evaluation in (first, second):
                    evaluation.record(part)
                    evaluation.keep_predictions(part)
        return part

    def loads(self, unit: Unit) -> list[Load]:
        shape = self.shape(unit)._replace(
            models=self.models, writes_maps=True, bytes_per_product=48
        )
        return [shape._replace(first=g[0], n_targets=len(g)) for g in grouped(self.cohort.targets)]

    @cached_property
    def _members(self) -> tuple[Ints, Ints]:
        assert self.cohort.is_second is not None
        return np.flatnonzero(~self.cohort.is_second), np.flatnonzero(self.cohort.is_second)

    @cached_property
    def _splitters(self) -> list[Splitter]:
        """Each cohort's halves are those that a half split of it alone would draw."""
        whole, splitters = self.splitter, []
        for rows in self._members:
            sites = (
                None if whole.sites is None or not np.ptp(whole.sites[rows]) else whole.sites[rows]
            )
            targets = [target.of(rows) for target in whole.targets]
            families = renumbered(whole.families[rows])
            splitters.append(
                replace(whole, families=families, sites=sites, targets=targets, draws={})
            )
        return splitters


def _renamed(experiment: Replication) -> Replication:
    """With the second cohort's names of columns."""
    used = [*experiment.targets, *experiment.confounds, *experiment.subgroups]
    for name in experiment.rename:
        if plain_name(name) not in map(plain_name, used):
            raise InputError(
                f"rename: the study uses no column '{name}'. {suggest(name, used)}",
                ("experiment", "rename"),
            )
    new = {plain_name(old): name for old, name in experiment.rename.items()}

    def theirs(name: str) -> str:
        return new.get(plain_name(name), name)

    lists = {
        key: list(map(theirs, getattr(experiment, key)))
        for key in ("targets", "confounds", "subgroups")
    }
    classes = {theirs(name): values for name, values in experiment.classes.items()}
    return experiment.model_copy(update={**lists, "classes": classes})
