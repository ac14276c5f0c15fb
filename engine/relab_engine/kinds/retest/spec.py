"""Its keys under [experiment]."""

from typing import Annotated, Literal

from relab_engine.spec.experiments import Resampled
from relab_engine.spec.inputs import Code
from relab_engine.spec.section import Holds, Rare, Several, Text


class Retest(Resampled):
    """Each phenotype's test-retest reliability, beside how well it is predicted."""

    takes_binary_targets = False

    kind: Literal["retest"] = "retest"
    retest_table: Annotated[Text | None, Holds.PATH] = None
    """A table of the second measurements, with the same column names."""
    retest_where: Rare[dict[str, Several[Code | bool]]] = {}
    """Keeps the rows of retest_table with these values, such as a later eventname."""
    retest_columns: dict[Text, Several[Text]] = {}
    """Each target's later measurements, such as { grip = "grip_2" } or a list of several."""
    average: bool = False
    """Also predicts the mean of the measurements, among subjects who have them all."""
