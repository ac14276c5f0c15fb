"""Its keys under [experiment]."""

from typing import Literal

from relab_engine.spec.experiments import Noisy, Repeats, Resampled, SampleSizes
from relab_engine.spec.section import Rare


class TargetNoise(Noisy, Resampled):
    """Accuracy and weight reliability as noise makes the target less reliable."""

    kind: Literal["target_noise"] = "target_noise"
    repeats: Repeats = 5
    """How many partitions into folds. Raising it extends a finished run."""
    sample_sizes: SampleSizes = []
    """Subjects drawn for each repeat. By default, all."""
    chance: Rare[bool] = False
    """Also fits the measured target shuffled, in each fold."""
    weight_icc: Rare[bool] = True
    """Also fits one pair of independent halves for each repeat, for the ICC of the weights."""
