"""Its keys under [experiment]."""

from typing import Annotated, Literal

from pydantic import Field

from relab_engine.spec.experiments import Experiment
from relab_engine.spec.section import Rare


class Association(Experiment):
    """Which edges, nodes, pairs of networks and components go with the target, and how well that
    replicates."""

    hidden = ("models", "l1_ratio", "inner_folds", "confounds_from")

    kind: Literal["association"] = "association"
    repeats: Annotated[int, Field(ge=0, le=10_000)] = 10
    """How many pairs of halves measure replicability; 0 leaves it out. Raising it extends a
    finished run."""
    tail: Literal["both", "positive", "negative"] = "both"
    """The sign of the associations that are sought."""
    permutations: Annotated[int, Field(ge=19, le=100_000)] | Literal["auto"] = "auto"
    """Permutations of the target, in the whole cohort and in each half. "auto" is 5,000."""
    nbs_threshold: Rare[float] = Field(2.0, gt=0)
    """Edges with t beyond this form the components."""

    @property
    def fitted_models(self) -> list[str]:
        return []

    @property
    def n_permutations(self) -> int:
        return 5000 if self.permutations == "auto" else self.permutations
