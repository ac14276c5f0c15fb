"""What a kind of study provides: its units of work, their splits, and what is done on each."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple, cast

import numpy as np

from relab_engine.data.cohort import Cohort, select_cohort
from relab_engine.data.dataset import Dataset
from relab_engine.data.inputs import Inputs
from relab_engine.data.targets import Target
from relab_engine.errors import InputError
from relab_engine.facts import TestFacts
from relab_engine.fitting import Model
from relab_engine.fitting.costs import Priced
from relab_engine.method_changes import Change
from relab_engine.part import Part, Unit
from relab_engine.preparation import Preparation
from relab_engine.records import Label, TestKey, TestSet
from relab_engine.spec import Experiment, Spec
from relab_engine.spec.experiments import Resampled
from relab_engine.studies.assessment import Assessment
from relab_engine.studies.evaluation import Holdout, preparation_of
from relab_engine.studies.null_distributions import blocks_of
from relab_engine.studies.site_splitter import SiteSplitter
from relab_engine.studies.splitter import Split, Splitter
from relab_engine.studies.target_sets import TargetSet, grouped

_GRAM_PAYS_FROM = 1 / 8  # of the cohort in one training set
_LARGEST_GRAM = 16_000  # subjects: 2 GB


class Load(NamedTuple):
    """Fits of one shape within a unit, for estimates of time and memory."""

    n_train: int
    n_test: int
    models: Mapping[str, Priced]
    first: Target  # of those that are fitted together
    n_targets: int
    times: float = 1
    writes_maps: bool = False
    own_gram: bool = False  # whether the unit forms a Gram matrix for itself
    copies_features: bool = False  # of the whole cohort
    shuffled: float = 0  # the share of its targets
    is_tuned: bool = False  # already, so that it needs no inner folds
    bytes_per_product: float = 0  # of two subjects, that the unit holds beside its models
    follows: bool = False  # another load on the same training sets


class Test(NamedTuple):
    """The permutation test of one model and target, as it is planned."""

    key: TestKey
    cheap: bool  # its permutations all run at once
    most_splits: int
    permutations: int
    block_size: int
    target_sd: float

    @property
    def unit_target(self) -> str:
        return "" if self.cheap else self.key.target


class Study[Kind: Experiment](ABC):
    """By default, it records the accuracy of every model and target on each of its splits.

    Building one checks its design against the cohort, so that no long work can be refused.
    """

    takes: tuple[str, ...] = ("predictions",)  # what its models may give
    keeps_predictions = False  # in the `run` that it has by default
    separates_samples = False  # whether it gives each target its own subjects by itself
    changes: tuple[Change, ...] = ()  # to its numbers, since the first release
    runs_tests = True  # not so for a finished run from before its tests were planned like this
    _idle: frozenset[Unit] = frozenset()  # of the first set of features

    def __init__(self, spec: Spec, inputs: Inputs, cohort: Cohort | None = None) -> None:
        self.seed, self.models = spec.seed, spec.models()
        self.experiment = cast(Kind, spec.experiment)
        self.cohort = cohort = cohort or self.select(inputs)
        self.splitter = _splitter(cohort, self.experiment, self.seed, inputs)
        if isinstance(self.experiment, Resampled) and self.experiment.split_by == "site":
            folds = self.experiment.folds
            if folds != "loo" and folds > self.splitter.groups.max():
                self.experiment = self.experiment.model_copy(update={"folds": "loo"})
        self.experiment = self.settled()
        for name, model in self.models.items():
            self._check(name, model)

    @classmethod
    def cohort_of(cls, inputs: Inputs, experiment: Kind) -> Cohort:
        return select_cohort(inputs, experiment)

    def select(self, inputs: Inputs) -> Cohort:
        """For a kind that keeps more of what it reads than the cohort."""
        return self.cohort_of(inputs, self.experiment)

    def settled(self) -> Kind:
        """The experiment with the defaults that depend on the cohort filled in."""
        return self.experiment

    def units_of(self, connectome: str, repeat: int) -> list[Unit]:
        return [Unit(connectome, len(self.cohort.subjects), repeat)]

    @abstractmethod
    def splits(self, unit: Unit) -> Iterable[Split]: ...

    def target_sets(self, unit: Unit, split: Split) -> list[TargetSet]:
        return [TargetSet.of(group) for group in grouped(self.cohort.targets)]

    def run(self, unit: Unit, dataset: Dataset) -> Part:
        part = Part([unit])
        for split in self.splits(unit):
            holdout = self.holdout(dataset, unit, split)
            target_sets = self.target_sets(unit, split)
            for targets, (name, model) in product(target_sets, self.models.items()):
                for batch in targets.batches(model):
                    (evaluation,) = holdout.evaluate({name: model}, batch)
                    evaluation.record(part)
                    if self.keeps_predictions:
                        evaluation.keep_predictions(part)
        return part

    def loads(self, unit: Unit) -> list[Load]:
        return [
            Load(len(split.train), len(split.test), self.models, targets.first, len(targets))
            for split in self.splits(unit)
            for targets in self.target_sets(unit, split)
        ]

    def tests_of(self, unit: Unit) -> list[Test]:
        """Those that include the unit's splits."""
        return []

    def run_permuted(self, unit: Unit, dataset: Dataset, ended: Collection[TestKey] = ()) -> Part:
        """A block of permutations, without the tests that have ended early."""
        return Part([unit])

    def permuted_loads(self, unit: Unit) -> list[Load]:
        return []

    def closing_jobs(self, results: Part) -> Sequence[Label]:
        """Work that needs both all the results and the data. Each job names its connectome."""
        return []

    def close(self, job: Label, dataset: Dataset) -> Part:
        return Part()

    def assess(self, records: Sequence[TestSet]) -> Part:
        """Closing work on the predictions that one model made of one target."""
        part, key = Part(), records[0]
        (target,) = (target for target in self.cohort.targets if target.name == key["target"])
        removed = self.preparation(target, key["connectome"]).confounds_from_target
        is_residual = removed and bool(target.confounds)
        assessment = Assessment(records, self.cohort, target, is_residual, target.sites)
        assessment.add_predictions(part)
        assessment.add_bins(part)
        assessment.add_accuracy(part, self.seed)
        return part

    def closing_loads(self, unit: Unit) -> list[Load]:
        """Those of the closing jobs for the unit's connectome and size."""
        return []

    def describe(self) -> list[str]:
        """What --check says of the design."""
        return []

    def site_handling(self) -> list[str]:
        """What is done about the cohort's sites, in words."""
        experiment = self.experiment
        done = ["removed as a confound"] * any(t.sites is not None for t in self.cohort.targets)
        done += ["harmonized by ComBat"] * (bool(done) and experiment.harmonize == "combat")
        return [
            *done,
            "kept whole in splits" if experiment.split_by == "site" else "balanced over splits",
        ]

    def digests(self) -> dict[str, str]:
        """Of inputs that only this kind reads."""
        return {}

    def facts(self) -> Part:
        """Tables that need no fit."""
        return Part()

    def holdout(self, dataset: Dataset, unit: Unit, split: Split) -> Holdout:
        label = Label(connectome=unit.connectome, sample_size=unit.size, repeat=unit.repeat)
        return Holdout(dataset, split, self.experiment, self.seed, label)

    def units(self) -> list[Unit]:
        """The fits, and then the permutations block by block."""
        permuted: dict[Unit, None] = {}
        for unit, test in self._tested():
            for block, _ in enumerate(blocks_of(test.permutations, test.block_size), 1):
                permuted[unit._replace(block=block, target=test.unit_target)] = None
        return self.fit_units() + sorted(permuted, key=lambda unit: unit.block)

    def tests(self) -> list[TestFacts]:
        repeats: dict[Test, list[int]] = {}
        for unit, test in self._tested():
            repeats.setdefault(test, []).append(unit.repeat)
        return [
            TestFacts(
                **test.key._asdict(),  # type: ignore[typeddict-item]
                splits=max(of_units),
                units=len(of_units),
                permutations=test.permutations,
                block_size=test.block_size,
                # More repeats would bring more splits, on which it might not have stopped.
                may_stop=not test.cheap and max(of_units) == test.most_splits,
                target_sd=test.target_sd,
            )
            for test, of_units in repeats.items()
        ]

    def _tested(self) -> list[tuple[Unit, Test]]:
        units = self.fit_units() if self.runs_tests else []
        return [(unit, test) for unit in units for test in self.tests_of(unit)]

    def fit_units(self) -> list[Unit]:
        """Repeat by repeat, so that a partial run covers everything a little."""
        pairs = product(
            range(1, max(1, self.experiment.repeats) + 1), features := self.cohort.features
        )
        units = (unit for repeat, name in pairs for unit in self.units_of(name, repeat))
        first = next(iter(features))
        return [unit for unit in units if unit._replace(connectome=first) not in self._idle]

    def plan_splits(self) -> list[Split]:
        """All of them, with their labels in private/splits.csv. It drops the units that get none.

        Every set of features gets the same ones.
        """
        splits, idle, first = [], set(), next(iter(self.cohort.features))
        for unit in (unit for unit in self.fit_units() if unit.connectome == first):
            label, own = Label(sample_size=unit.size, repeat=unit.repeat), list(self.splits(unit))
            if not own and not self.has_unlisted_splits(unit):
                idle.add(unit)
            for split in own:
                served = [Label(target=name) for name in split.targets] or [Label()]
                splits += [split._replace(label=label | target | split.label) for target in served]
        self._idle |= idle
        if not self.fit_units():
            raise InputError("No site has enough subjects to score.", ("experiment", "split_by"))
        return splits

    def has_unlisted_splits(self, unit: Unit) -> bool:
        return False

    def repeats_by_size(self) -> dict[int, int]:
        """Fewer than were asked for, where fewer distinct splits exist."""
        return {unit.size: unit.repeat for unit in self.fit_units()}

    @property
    def skips_repeated_splits(self) -> bool:
        return any(draws.skipped_any for draws in self.splitter.draws.values())

    def preparation(self, target: Target, connectome: str) -> Preparation:
        return preparation_of(self.experiment, target, self.cohort.features[connectome].space)

    def gram_pays(self, connectome: str) -> bool:
        """The cohort's Gram matrix. Repeats have no say, or they would change sums."""
        loads = [load for unit in self.units_of(connectome, 1) for load in self.loads(unit)]
        n_subjects, n_train = (
            len(self.cohort.subjects),
            max((load.n_train for load in loads), default=0),
        )
        n_features = len(self.cohort.features[connectome].space)
        kept = any(self.preparation(t, connectome).keeps_gram for t in self.cohort.targets)
        used = any(model.uses_gram for model in self.models.values())
        return kept and used and _GRAM_PAYS_FROM * n_subjects <= n_train <= n_features

    @cached_property
    def with_gram(self) -> set[str]:
        """The sets of features that get one."""
        fits = len(self.cohort.subjects) <= _LARGEST_GRAM
        return {name for name in self.cohort.features if fits and self.gram_pays(name)}

    def _check(self, name: str, model: Model) -> None:
        if model.gives not in self.takes:
            raise InputError(
                f"{name} makes no {' or '.join(self.takes)}, so it is not for kind = "
                f'"{self.experiment.kind}". Remove it from models.',
                ("experiment", "models"),
            )
        for binary in {target.binary for target in self.cohort.targets}:
            model.check(binary)
        for connectome, features in self.cohort.features.items():
            if model.needs_pairs and features.space.unit != "edge":
                raise InputError(
                    f"{name} works on the edges of a connectome, and {connectome} holds regional "
                    f"measures. Remove {name} from models, or {connectome} from the study.",
                    ("experiment", "models"),
                )
            if model.needs_pairs and not features.space.nodes:
                raise InputError(
                    f"{name} needs to know which edges share a node. Under "
                    f"[connectomes.{connectome}], {features.order_advice}.",
                    ("connectomes", connectome, "edge_order"),
                )


AnyStudy = Study[Any]


def _splitter(cohort: Cohort, experiment: Experiment, seed: int, inputs: Inputs) -> Splitter:
    sites = None if cohort.site is None else cohort.site.values.astype(np.int64)
    given = cohort.targets, experiment, seed
    by_site, harmonized = experiment.split_by == "site", experiment.harmonize != "none"
    if not (by_site or harmonized):
        return Splitter(cohort.kinship.family, sites, *given)
    key = "harmonize" if harmonized else "split_by"
    if by_site and harmonized:
        problem = 'cannot correct a site that training never saw, so not with split_by = "site"'
    elif experiment.protocol == "published":
        problem = 'needs sites, which protocol = "published" ignores'
    elif sites is None and inputs.sites.name:
        problem = "needs several sites, and the usable subjects are all from one"
    elif sites is None:
        problem = f"needs sites ({inputs.sites.origin}). Name their column with site under [cohort]"
    elif by_site and any(target.sites is None for target in cohort.targets):
        problem = (
            "cannot predict the site itself, as it is never trained on the sites that it tests"
        )
    else:
        return (SiteSplitter if by_site else Splitter)(cohort.kinship.family, sites, *given)
    raise InputError(f'{key} = "{getattr(experiment, key)}" {problem}.', ("experiment", key))
