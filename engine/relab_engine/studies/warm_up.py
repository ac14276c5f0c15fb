"""A tiny fit that makes Numba compile and cache the kernels, so that workers need not."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import product

import numpy as np

from relab_engine.fitting import Design, FeatureSpace, Model, Rows, Targets, TrainingSet
from relab_engine.fitting.maps import agreement
from relab_engine.part import Part
from relab_engine.records import MapKey
from relab_engine.stats.confounds import Confound, ConfoundModel
from relab_engine.studies.map_sums import add_maps


def compile_kernels(models: Iterable[Model]) -> None:
    subjects = np.arange(12)
    labels, values = subjects % 2, np.random.default_rng(0).random((len(subjects), 28))
    values[:, 0] += 9 * labels  # for the tests to find
    rows, space = Rows.of(values), FeatureSpace(np.arange(28), list("abcdefgh"), [""] * 8)
    training = TrainingSet.of(Design(rows), subjects % 3, space=space)
    ours = [model for model in models if model.digest() is None]  # a user's may not take it
    for model, binary in product(ours, (False, True)):
        model.fit(training, Targets.of(labels, binary))
    confounds = ConfoundModel((Confound("", values[:, 1], False),), subjects)
    training.design.without_confounds(confounds).combine(np.ones((1, len(rows))))
    gram = np.eye(len(rows))
    gram.flags.writeable = False
    replace(rows, gram=gram).products(rows)
    maps = training.design.combine(np.ones((1, len(rows))))
    agreement(maps, maps)
    space.by_node(maps)
    add_maps(Part(), MapKey("", 0, "", "", ""), [*maps, *maps], [])
