"""Targets, and versions of them, that one training set can fit together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Unpack

import numpy as np

from relab_engine.arrays import Floats
from relab_engine.data.targets import Target
from relab_engine.fitting import Model
from relab_engine.fitting.tuning import PastTuning
from relab_engine.records import Label


@dataclass(frozen=True)
class TargetSet:
    first: Target  # the others have its type, confounds and cases
    values: Floats  # (n_targets, n_subjects), over the whole dataset
    labels: list[Label]
    tuned: PastTuning | None = None  # as in `Targets`

    @classmethod
    def of(cls, targets: list[Target], **label: Unpack[Label]) -> TargetSet:
        labels: list[Label] = [
            {"target": t.name, "condition": "observed", **label} for t in targets
        ]
        return cls(targets[0], np.array([target.values for target in targets]), labels)

    def __len__(self) -> int:
        return len(self.labels)

    def __add__(self, other: TargetSet) -> TargetSet:
        return TargetSet(self.first, np.r_[self.values, other.values], self.labels + other.labels)

    def batches(self, model: Model) -> Iterator[TargetSet]:
        step = 1200 if model.uses_gram else 100  # the others write out a map for each target
        for start in range(0, len(self), step):
            rows = slice(start, start + step)
            yield TargetSet(self.first, self.values[rows], self.labels[rows])


def grouped(targets: Sequence[Target]) -> list[list[Target]]:
    """By type, confounds and cases."""
    groups: dict[object, list[Target]] = {}
    for target in targets:
        names = tuple(confound.name for confound in target.confounds)
        key = target.binary, names, np.isnan(target.values).tobytes()
        groups.setdefault(key, []).append(target)
    return list(groups.values())
