"""What a model is given: a training set, and targets. Neither holds a test subject."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from relab_engine.arrays import Floats, Ints
from relab_engine.fitting.caching import Caching
from relab_engine.fitting.design import Design
from relab_engine.fitting.space import FeatureSpace
from relab_engine.fitting.tuning import PastTuning
from relab_engine.preparation import Preparation
from relab_engine.stats.confounds import ConfoundModel
from relab_engine.stats.inner_sets import InnerSets
from relab_engine.stats.kinship import Kinship
from relab_engine.stats.seeds import generator
from relab_engine.stats.shuffles import Exchangeability


@dataclass(frozen=True, eq=False)
class Targets(Caching):
    """Targets of one type that are fitted together."""

    values: Floats  # (n_targets, n_subjects): 0 or 1 if binary, else perhaps residuals
    binary: bool
    names: Sequence[str]
    measured: Floats  # the values before any confound removal
    tuned: PastTuning | None = None  # what tuning chose when they were last fitted to this set

    @classmethod
    def of(cls, values: np.ndarray, binary: bool = False) -> Targets:
        values = np.atleast_2d(values).astype(np.float64)
        return cls(values, binary, [str(row) for row in range(len(values))], values)

    def __len__(self) -> int:
        return len(self.values)

    def first(self, count: int) -> Targets:
        return Targets(self.values[:count], self.binary, self.names[:count], self.measured[:count])

    def places_in(self, grids: Floats) -> Ints | None:
        """Of the tuned values, if they are known. A model may then skip its inner folds."""
        if self.tuned is None:
            return None
        return np.asarray(np.abs(grids - self.tuned.value[:, None]).argmin(axis=1))

    @cached_property
    def means(self) -> Floats:
        """(n_targets, 1)"""
        return np.asarray(self.values.mean(axis=1, keepdims=True))

    @cached_property
    def centred(self) -> Floats:
        return self.values - self.means


@dataclass(frozen=True, eq=False)
class TrainingSet(Caching):
    design: Design
    folds: Ints  # each subject's inner fold, from 0
    confounds: ConfoundModel
    exchangeable: Exchangeability
    space: FeatureSpace
    preparation: Preparation
    seed: int = 0
    purpose: tuple[object, ...] = ()  # with the seed, it tells this set's draws from all others

    @classmethod
    def of(cls, design: Design, folds: Ints, **given: Any) -> TrainingSet:
        """By default, unrelated subjects without confounds, whose features stay as they are."""
        defaults: dict[str, Any] = {
            "confounds": ConfoundModel((), np.arange(len(design))),
            "exchangeable": Exchangeability(Kinship.unrelated(len(design))),
            "space": FeatureSpace(np.arange(design.n_features)),
            "preparation": Preparation(),
        }
        return cls(design, folds, **defaults | given).prepared()

    def prepared(self) -> TrainingSet:
        """With the features preprocessed. The Gram matrix and its caches stay where they can."""
        design, preparation = self.design, self.preparation
        if preparation.harmonize:
            design = design.harmonized(self.confounds.of_training)
        if preparation.confounds_from_features:
            design = design.without_confounds(self.confounds)
        if preparation.zscore_subjects:
            design = design.with_zscored_subjects
        if preparation.zscore_features:
            design = replace(design, zscore_features=True)
        return replace(self, design=design)

    def rng(self, use: str, *more: object) -> np.random.Generator:
        return generator(self.seed, use, *self.purpose, *more)

    @property
    def published_grid(self) -> Floats | None:
        """Absolute and falling."""
        grid = self.preparation.published_grid
        return np.logspace(*grid) if grid else None

    @cached_property
    def inner(self) -> InnerSets:
        n_confounds = None if self.preparation.refit_in_inner_folds else 0
        return InnerSets(self.confounds.basis[:, :n_confounds], self.folds)

    def target_by_set(self, target: Floats) -> Floats:
        """One target as each inner training set sees it: (n_sets, n_subjects)."""
        by_set = np.broadcast_to(target, self.inner.masks.shape)
        if self.preparation.confounds_from_target:
            return self.inner.residuals_by_set(by_set)
        return by_set
