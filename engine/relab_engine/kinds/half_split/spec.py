"""Its keys under [experiment]."""

from typing import Literal

from pydantic import Field

from relab_engine.spec.experiments import Permuted, SampleSizes
from relab_engine.spec.section import Rare


class HalfSplit(Permuted):
    """Accuracy, and the reliability of weights between independent halves."""

    kind: Literal["half_split"] = "half_split"
    sample_sizes: SampleSizes = []
    """Subjects in both halves together. By default, as many as there are."""
    chance: Rare[bool] = True
    """Also fits each half with its target shuffled."""
    nbs_threshold: Rare[float] = Field(2.0, gt=0)
    """For nbs: edges with |t| above this form the components."""
    nbs_permutations: Rare[int] = Field(5000, ge=19, le=1_000_000)
    """For nbs: permutations in each half."""

    @property
    def in_halves(self) -> bool:
        return True
