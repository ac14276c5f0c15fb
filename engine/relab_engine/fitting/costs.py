"""The terms in which a model states its cost.

The constants are those of the machine of docs/speed.md; benchmarks/shapes.py and studies.py
compare them with real runs.
"""

from typing import ClassVar, NamedTuple, Protocol

FLOP = 1 / 90e9  # seconds, in a single-precision matrix product
DOUBLE = 2.4 * FLOP
READ = 0.55e-9  # seconds for each value, to read a training set once


class Cost(NamedTuple):
    seconds: float
    bytes: float = 0
    spared: float = 0  # of the seconds, if the data let it stop early
    reused: float = 0  # of the seconds, which later targets on the same training set are spared


type Costs = dict[object, Cost]  # by step. Models that name the same step pay for it once


class Workload(NamedTuple):
    """One fit of several targets."""

    n_train: int
    n_test: int
    n_features: int
    n_targets: int
    n_folds: int  # 0 for a fit whose tuning is known
    binary: bool
    writes_maps: bool
    has_gram: bool  # the cohort's
    shuffled: float = 0  # the share of the targets that are, and so hold no signal
    n_removed: int = 0  # columns of confounds, which each inner fold removes from the features

    @property
    def rank(self) -> int:
        return min(self.n_train, self.n_features)

    @property
    def is_half(self) -> bool:
        return 2 * self.n_test > self.n_train

    @property
    def read(self) -> float:
        """Seconds for one pass over X."""
        return READ * self.n_train * self.n_features

    def product(self, n_rows: int) -> float:
        """Seconds to multiply so many rows by X."""
        return self.read + 2.5 * FLOP * n_rows * self.n_train * self.n_features


class Priced(Protocol):
    """A model, or other work on a set of subjects that can state its cost."""

    uses_gram: ClassVar[bool]

    def costs(self, work: Workload) -> Costs: ...


def eigh_seconds(size: int) -> float:
    return 6e-8 * size**2 + 1.4e-10 * size**3
