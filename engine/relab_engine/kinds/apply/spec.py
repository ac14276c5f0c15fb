"""Its keys under [experiment]."""

from typing import Annotated, Literal

from relab_engine.spec.experiments import Permuted
from relab_engine.spec.section import Holds, Rare, Several, Text


class Apply(Permuted):
    """A saved model's predictions for this cohort, and their accuracy if it has the target."""

    hidden = (
        "targets", "samples", "confounds", "models", "l1_ratio", "repeats", "split_by", "harmonize",
        "inner_folds", "standardize", "confounds_from", "protocol",
    )  # fmt: skip

    kind: Literal["apply"] = "apply"
    targets: Several[Text] = []
    models: Several[Text] = []
    model: Annotated[Text, Holds.PATH]
    """A file from models/ in a run of kind = "final_model"."""
    rename: Rare[dict[Text, Text]] = {}
    """From the model's names of columns to this cohort's, such as { FIQ = "WISC_FSIQ" }."""

    @property
    def fitted_models(self) -> list[str]:
        return []
