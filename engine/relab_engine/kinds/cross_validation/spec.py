"""Its keys under [experiment]."""

from typing import Literal

from relab_engine.spec.experiments import Folds, Permuted, Repeats, SampleSizes, Share
from relab_engine.spec.section import Rare, Several


class CrossValidation(Permuted):
    """k-fold cross-validation: inside each half, beside the half split, or on the whole cohort."""

    kind: Literal["cross_validation"] = "cross_validation"
    repeats: Repeats = 10
    """How many random samples or partitions. Raising it extends a finished run."""
    scope: Literal["halves", "cohort"] = "halves"
    """"halves" compares within-sample with out-of-sample reliability. "cohort" compares models
    on accuracy and fitting time."""
    sample_sizes: SampleSizes = []
    """For halves: subjects in both together. By default, as many as there are."""
    folds: Several[Folds | Literal["loo"]] = []
    """Numbers of folds, or "loo". By default [10, "loo"] for halves, and 10 for the cohort. With
    split_by = "site", "loo" leaves out one site at a time, and is the default."""
    test_share: Rare[Share | None] = None
    """For the cohort: replaces the folds by one family-grouped shuffle split for each repeat."""

    @property
    def in_halves(self) -> bool:
        return self.scope == "halves"
