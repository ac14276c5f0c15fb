"""The [experiment] table, in one form for each kind of study."""

from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator, Field

from relab_engine.errors import suggest
from relab_engine.models import MODELS
from relab_engine.spec.section import Holds, Section, Several, Text

MOST_REPEATS = 100_000


def _known_model(name: str) -> str:
    if name not in MODELS:
        raise ValueError(f"'{name}' is not a model. {suggest(name, MODELS)}")
    return name


ModelName = Annotated[str, AfterValidator(_known_model)]
SampleSizes = Several[Annotated[int, Field(ge=20)]]


class Experiment(Section):
    """Keys of every kind."""

    paper: ClassVar[str] = "Tian"  # whose choices the published protocol restores

    kind: str
    """The kind of study."""
    targets: Annotated[Several[Text], Holds.COLUMN] = Field(min_length=1)
    """The columns to predict. A column with two distinct values is binary."""
    confounds: Annotated[Several[Text], Holds.COLUMN] = []
    """Columns whose effect is removed, fitted on the training set alone."""
    models: Several[ModelName] = Field(["ridge"], min_length=1)
    """The models to fit."""
    repeats: int = Field(100, ge=1, le=MOST_REPEATS)
    """How many random splits. Raising it extends a finished run."""
    inner_folds: Annotated[int, Field(ge=2, le=1000)] | Literal["loo"] = 20
    """Folds for tuning, or "loo" to leave out one family at a time."""
    standardize: Literal["none", "subjects", "edges", "both"] = "none"
    """Z-scores each subject's vector, each edge within the training set, or both."""
    confounds_from: Literal["target", "edges", "both"] = "target"
    """What the confounds are removed from. For a binary target it is always the edges."""
    trim_outliers: bool = False
    """Treats target values beyond 3 SD of the mean as missing."""
    protocol: Literal["default", "published"] = "default"
    """"published" restores the papers' own choices, for comparison with them."""


class HalfSplit(Experiment):
    """Accuracy, and the reliability of weights between independent halves."""

    kind: Literal["half_split"] = "half_split"
    sample_sizes: SampleSizes = []
    """Subjects in both halves together. By default, as many as there are."""
    chance: bool = True
    """Also fits each half with its target shuffled."""
    permutations: Annotated[int, Field(ge=0, le=100_000)] | Literal["auto"] = "auto"
    """Permutations of the whole cohort, for exact p-values. "auto" is 199 where they are cheap.
    A count applies to every model; 0 turns the test off."""
    nbs_threshold: float = Field(2.0, gt=0)
    """For nbs: edges with |t| above this form the components."""
    nbs_permutations: int = Field(5000, ge=19, le=1_000_000)
    """For nbs: permutations in each half."""


KINDS: dict[str, type[Experiment]] = {
    "half_split": HalfSplit,
}
