"""Its keys under [experiment]."""

from typing import Literal

from pydantic import Field

from relab_engine.spec.experiments import Noisy, SampleSizes, Share
from relab_engine.spec.section import Rare


class LearningCurve(Noisy):
    """Accuracy against training size, optionally crossed with the target's reliability."""

    kind: Literal["learning_curve"] = "learning_curve"
    sample_sizes: SampleSizes = []
    """Training sizes. By default, up to seven in equal ratios, ending at all there are."""
    test_share: Rare[Share] = 0.1
    """The share of subjects in the test set, which all sizes of one draw have in common."""
    copies: int = Field(1, ge=1, le=10_000)
    """Noisy copies at each reliability, made anew for each draw."""
