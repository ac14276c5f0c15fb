"""The [experiment] table, as far as kinds of study have it in common."""

from math import prod
from typing import Annotated, Any, ClassVar, Literal

from pydantic import (
    AfterValidator,
    Field,
    JsonValue,
    ValidationInfo,
    field_validator,
    model_validator,
)

from relab_engine.errors import suggest
from relab_engine.preparation import Preparation
from relab_engine.spec.inputs import Code
from relab_engine.spec.section import Holds, Rare, Section, Several, Text

TIAN_GRID, GELL_GRID = (5, -5, 100), (5, 0, 6)  # the papers' penalties, for np.logspace
AUTO_PERMUTATIONS = 199


def _known_model(name: str, info: ValidationInfo) -> str:
    """The context holds the names of the spec's estimators."""
    from relab_engine.models import known_models  # only now, as it loads the numerical libraries

    if name not in (names := [*(info.context or ()), *known_models()]):
        raise ValueError(f"'{name}' is not a model. {suggest(name, names)}")
    return name


ModelName = Annotated[str, AfterValidator(_known_model)]
SampleSizes = Several[Annotated[int, Field(ge=8)]]
Repeats = Annotated[int, Field(ge=1, le=10_000)]
Folds = Annotated[int, Field(ge=2, le=1000)]
Reliability = Annotated[float, Field(gt=0, le=1)]
Share = Annotated[float, Field(ge=0.01, le=0.9)]


class Experiment(Section):
    """Keys of every kind."""

    takes_binary_targets: ClassVar[bool] = True
    hidden: ClassVar[tuple[str, ...]] = ()  # keys that the kind has no use for

    kind: str
    """The kind of study."""
    targets: Annotated[Several[Text], Holds.COLUMN] = Field(min_length=1)
    """The columns to predict. A column with two distinct values is binary."""
    classes: dict[Text, Annotated[Several[Code | bool], Field(min_length=2, max_length=2)]] = {}
    """The two values of a target to compare, negative and then positive, such as
    { DX_GROUP = [2, 1] }. Others count as missing. By default, the later in sort order is
    positive."""
    samples: Literal["shared", "per_target"] = "shared"
    """"shared" gives all targets the same subjects. "per_target" gives each all who have it."""
    confounds: Annotated[Several[Text], Holds.COLUMN] = []
    """Columns whose effect is removed, fitted on the training set alone."""
    models: Several[ModelName] = Field(["ridge"], min_length=1)
    """The models to fit: built-in ones, or the names of [estimators.NAME] tables."""
    l1_ratio: Rare[float] = Field(0.5, ge=0.01, le=1)
    """For elastic_net: the share of the penalty that is the lasso's."""
    repeats: Repeats = 100
    """How many random splits. Raising it extends a finished run."""
    split_by: Literal["family", "site"] = "family"
    """What stays on one side of a split. "site" asks whether a model and its weights carry over
    to other scanners."""
    harmonize: Literal["none", "combat"] = "none"
    """"combat" also evens out the sites' variances, by ComBat fitted on each training set."""
    inner_folds: Rare[Folds | Literal["loo"]] = 20
    """Folds for tuning, or "loo" to leave out one family at a time."""
    standardize: Rare[Literal["auto", "none", "subjects", "edges", "both"]] = "auto"
    """Z-scores each subject's vector, each edge or region within the training set, or both.
    "auto" z-scores regional measures, and leaves connectomes as they are."""
    confounds_from: Rare[Literal["auto", "target", "edges", "both"]] = "auto"
    """What the confounds are removed from. "auto" is the target, and with sites the edges or
    regions too. For a binary target it is always the edges or regions."""
    trim_outliers: Rare[bool] = False
    """Treats target values beyond 3 SD of the mean as missing."""
    allow_extreme: Rare[bool] = False
    """Runs a target of whose variance one subject holds over three quarters. Its maps show that
    subject's connectome, so they go to private/."""
    protocol: Rare[Literal["default", "published"]] = "default"
    """"published" restores the papers' own choices, for comparison with them."""

    @model_validator(mode="before")
    @classmethod
    def _without_idle_keys(cls, table: Any) -> Any:
        """A kind that has no tests can be told so, which lets a spec change its kind."""
        idle: dict[str, tuple[Any, ...]] = {
            "chance": (False,),
            "permutations": (0, "auto"),
            "subgroups": ([],),
        }
        if not isinstance(table, dict):
            return table
        return {k: v for k, v in table.items() if k in cls.model_fields or v not in idle.get(k, ())}

    @property
    def in_halves(self) -> bool:
        """Whether a sample size counts two halves."""
        return False

    @property
    def subgroup_columns(self) -> list[str]:
        return []

    @property
    def fitted_models(self) -> list[str]:
        return self.models

    @property
    def second_cohort(self) -> str | None:
        """The path of its spec."""
        return None

    def per_half(self, size: int) -> str:
        return f"{'about ' * (self.split_by == 'site')}{size // 2:,} per half"

    def preparation(
        self, binary: bool, has_confounds: bool, unit: str = "edge", has_sites: bool = False
    ) -> Preparation:
        """For one target and set of features. A binary target must stay 0 or 1."""
        published = self.protocol == "published"
        usual = "both" if has_sites else "target"
        asked = usual if self.confounds_from == "auto" else self.confounds_from
        by_unit = self.standardize == "auto" and unit == "region"  # whose units may differ
        from_features = has_confounds and (asked != "target" or (binary and not published))
        paper = TIAN_GRID if self.in_halves else GELL_GRID
        return Preparation(
            confounds_from_target=not binary and asked != "edges",
            confounds_from_features=from_features,
            # Gell et al. removed them from the edges once.
            refit_in_inner_folds=from_features and not (published and asked == "edges"),
            zscore_subjects=self.standardize in ("subjects", "both"),
            zscore_features=by_unit or self.standardize in ("edges", "both"),
            published_grid=paper if published else None,
            harmonize=has_sites and self.harmonize == "combat",
        )


class Permuted(Experiment):
    """Keys of the kinds that have the permutation test, and keep their predictions."""

    permutations: Annotated[int, Field(ge=0, le=100_000)] | Literal["auto"] = "auto"
    """Permutations of the target over the whole cohort, which give the p-values. "auto" is 199,
    and leaves out leave-one-out and the published protocol. 0 turns the test off."""
    subgroups: Annotated[Several[Text], Holds.COLUMN] = []
    """Columns of categories, such as sex, within which to give the accuracy too. Sites always get
    that. Changing it refits next to nothing."""

    @property
    def subgroup_columns(self) -> list[str]:
        return self.subgroups

    @property
    def n_permutations(self) -> int:
        if self.permutations != "auto":
            return self.permutations
        return 0 if self.protocol == "published" else AUTO_PERMUTATIONS


class Resampled(Experiment):
    """Keys of the kinds that cross-validate on the whole cohort."""

    repeats: Repeats = 5
    """How many partitions into folds. Raising it extends a finished run."""
    folds: Folds | Literal["loo"] = 10
    """Folds of each partition, which keep families whole. With split_by = "site", "loo" leaves
    out one site at a time."""
    test_share: Rare[Share | None] = None
    """Replaces the folds by one family-grouped shuffle split for each repeat."""


class Noisy(Experiment):
    """Keys of the kinds that add noise to the target."""

    takes_binary_targets = False

    reliabilities: Several[Reliability] = []
    """Reliabilities of the noisy copies. None may exceed the target's baseline. For target_noise
    the default is 0.99, and 0.95 to 0.5 in steps of 0.05."""
    baseline_reliability: dict[Text, Reliability] = {}
    """Each target's reliability as measured, such as { cIQ = 0.92 }. Otherwise it is 1."""
    copies: int = Field(100, ge=1, le=10_000)
    """Noisy copies at each reliability."""


class PlannerSpec(Section):
    """Questions for the planner, which needs a run with several sample sizes."""

    icc: float = Field(0.6, gt=0, lt=1)
    """The raw ICC to reach."""
    r: float | None = Field(None, gt=0, lt=1)
    """The accuracy to reach."""
    reliability: dict[Text, Reliability] = {}
    """Each target's reliability, such as { cIQ = 0.7 }, to weigh more subjects against a better
    measure. Otherwise 0.5, 0.7 and 0.9 are all shown."""


class EstimatorSpec(Section):
    """A scikit-learn estimator, to list under models. Checking or running the study imports it."""

    class_: Annotated[Text, Field(alias="class")]
    """Its module and class, such as "sklearn.ensemble.RandomForestRegressor"."""
    params: dict[Text, JsonValue] = {}
    """Its fixed parameters, such as { n_estimators = 200 }. "None" stands for None, and a table
    with a class, and perhaps params, for another estimator."""
    grid: dict[Text, Annotated[list[JsonValue], Field(min_length=1)]] = {}
    """The values to choose from in the inner folds, such as { max_depth = [3, 6] }."""
    folder: Annotated[Text | None, Holds.PATH] = None
    """Where its module is, if that is a file of your own that is not installed."""

    @field_validator("grid")
    @classmethod
    def _not_too_large(cls, grid: dict[str, list[JsonValue]]) -> dict[str, list[JsonValue]]:
        if (size := prod(map(len, grid.values()))) > 10_000:
            raise ValueError(f"has {size:,} combinations, and the limit is 10,000.")
        return grid
