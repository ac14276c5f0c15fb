"""Its keys under [experiment]."""

from typing import Annotated, Literal

from relab_engine.spec.experiments import Permuted, SampleSizes
from relab_engine.spec.section import Holds, Rare, Text


class Replication(Permuted):
    """Whether accuracy and weights hold in a second cohort, beside how well they do within each."""

    hidden = ("split_by", "harmonize")

    kind: Literal["replication"] = "replication"
    other: Annotated[Text, Holds.PATH]
    """A spec whose data tables give the second cohort."""
    rename: Rare[dict[Text, Text]] = {}
    """From this cohort's names of columns to the second's, such as { FIQ = "WISC_FSIQ" }."""
    ids_coincide: Rare[bool] = False
    """Declares that the same subject or family ID means different people in the two cohorts."""
    sample_sizes: SampleSizes = []
    """Subjects in two training sets together. By default, as many as the smaller cohort's halves
    hold."""

    @property
    def in_halves(self) -> bool:
        return True

    @property
    def second_cohort(self) -> str:
        return self.other
