"""From a column to a target that a model can be fitted to."""

import re
from dataclasses import dataclass, replace

import numpy as np

from relab_engine.arrays import Bools, Floats, Ints
from relab_engine.data.ids import by_target, subject_key
from relab_engine.data.tables.columns import Column
from relab_engine.data.tables.selection import identifier_columns
from relab_engine.data.tables.subjects import SubjectTable
from relab_engine.errors import InputError, blaming, some, suggest
from relab_engine.spec import Experiment
from relab_engine.spec.inputs import Code
from relab_engine.spec.keys import toml_value
from relab_engine.stats.confounds import Confound, ConfoundModel, sites_in
from relab_engine.stats.extremes import dominant

FEWEST_SUBJECTS = 8
OUTLIER = 3  # SD


@dataclass(frozen=True)
class Target:
    name: str
    values: Floats  # 0 or 1 if binary; NaN only where each target keeps its own cases
    classes: tuple[str, str] | None
    confounds: tuple[Confound, ...]  # never the target itself
    dominated: bool = False  # by one subject, whose connectome its maps then show

    @property
    def binary(self) -> bool:
        return self.classes is not None

    @property
    def sites(self) -> Ints | None:
        """Each subject's, unless there are none or they are the target."""
        return sites_in(self.confounds)

    def of(self, rows: Ints) -> Target:
        confounds = tuple(confound.of(rows) for confound in self.confounds)
        return replace(self, values=self.values[rows], confounds=confounds)


def target_columns(table: SubjectTable, experiment: Experiment) -> dict[str, Column]:
    """By the spec's name. One with `classes` has just those two categories, in that order."""
    classes = by_target(experiment.classes, experiment.targets, "experiment", "classes")
    columns = {}
    for name in experiment.targets:
        with blaming("experiment", "targets"):
            _refuse_identifier(table, name)
            columns[name] = table.usable(name, other_values_count=name not in classes)
        if name in classes:
            with blaming("experiment", "classes"):
                columns[name] = _two_classes(columns[name], classes[name])
    return columns


def _refuse_identifier(table: SubjectTable, name: str) -> None:
    column = table.name_of(name)
    cells = table.text(column).to_pylist()
    if column in identifier_columns(table) or [subject_key(c or "") for c in cells] == table.keys:
        raise InputError(f"'{name}' holds IDs, which cannot be a target.")


def _two_classes(column: Column, classes: list[Code | bool]) -> Column:
    values, labels = np.full(len(column.values), np.nan), []
    for code, wanted in enumerate(classes):
        if not (members := column.equals(wanted)).any():
            known = map(column.label, column.distinct)
            raise InputError(
                f"classes: no subject has {column.name} = {wanted}. {suggest(str(wanted), known)}"
            )
        values[members] = code
        labels.append(column.label(column.values[members][0]))
    if labels[0] == labels[1]:
        raise InputError(f"classes: both of {column.name}'s are {labels[0]}. Name two values.")
    return Column(column.name, values, "category", labels)


def trimmed(column: Column, among: Bools) -> Floats:
    seen = column.values[among & ~np.isnan(column.values)]
    if len(np.unique(seen)) <= 2:
        return column.values
    return np.where(
        np.abs(column.values - seen.mean()) > OUTLIER * seen.std(ddof=1), np.nan, column.values
    )


def coded_target(name: str, column: Column, values: Floats, confounds: list[Confound]) -> Target:
    cases = np.flatnonzero(~np.isnan(values))
    distinct = np.unique(values[cases])
    if len(cases) < FEWEST_SUBJECTS:
        raise InputError(f"Too few usable subjects have the target '{name}': {len(cases)}.")
    if len(distinct) < 2:
        raise InputError(
            f"Target '{name}' has the same value for all {len(cases):,} usable subjects."
        )
    if len(distinct) > 2 and column.kind == "category":
        raise _too_many_classes(name, column, values[cases])
    classes = None
    if len(distinct) == 2:
        classes = (column.label(distinct[0]), column.label(distinct[1]))
        values = np.where(np.isnan(values), np.nan, values == distinct[1])
    own = tuple(confound for confound in confounds if confound.name != column.name)
    for confound in own:
        if confound.is_site:
            _check_sites(name, values, confound, cases)
            continue
        levels = len(np.unique(confound.values))
        if confound.categorical and levels > max(2, len(values) / 4):
            raise InputError(
                f"Confound '{confound.name}' has {levels:,} categories in {len(values):,} "
                "subjects, which is too many to fit.",
                ("experiment", "confounds"),
            )
    if not ConfoundModel(own, cases).residuals(values[cases]).any():
        raise InputError(
            f"The confounds explain all of target '{name}'. Remove the one that restates it.",
            ("experiment", "confounds"),
        )
    return Target(name, values, classes, own)


def _check_sites(name: str, values: Floats, site: Confound, cases: Ints) -> None:
    if (count := len(np.unique(site.values))) > max(2, len(values) / 4):
        raise InputError(
            f"The column {site.name} names {count:,} sites for {len(values):,} subjects, which is "
            "too many to fit. If it holds no sites, set site = false under [cohort], or name the "
            "column that does.",
            ("cohort", "site"),
        )
    if not ConfoundModel((site,), cases).residuals(values[cases]).any():
        raise InputError(
            f"The site ({site.name}) explains target '{name}' entirely: within each site, everyone "
            "has the same value. No study of these subjects can tell an effect of "
            f"{name} from one of the scanner.",
            ("cohort", "site"),
        )


def _too_many_classes(name: str, column: Column, values: Floats) -> InputError:
    distinct, counts = np.unique(values, return_counts=True)
    labels = [column.label(value) for value in distinct]
    largest = [labels[i] for i in sorted(np.argsort(-counts, kind="stable")[:2])]
    advice = ""
    if re.search("age", name, re.IGNORECASE) and re.fullmatch(r"\d+-\d+", labels[0]):
        advice = " For binned ages, use the exact age (in HCP, Age_in_Yrs of the restricted table)."
    return InputError(
        f"Target '{name}' has {len(labels):,} categories ({some(labels, 6)}), but a target is "
        "numeric or binary. Choose two, negative and then positive, with classes = "
        f"{toml_value({name: largest})}.{advice}",
        ("experiment", "classes"),
    )


def checked_for_extremes(target: Target, subjects: list[str], allowed: bool) -> Target:
    if target.binary:
        return target
    cases = np.flatnonzero(~np.isnan(target.values))
    measured = target.values[cases]
    if not len(extremes := dominant(measured)):
        extremes = dominant(ConfoundModel(target.confounds, cases).residuals(measured))
    if allowed or not len(extremes):
        return replace(target, dominated=bool(len(extremes)))
    listed = some(f"{measured[i]:.10g} (subject {subjects[cases[i]]})" for i in extremes)
    codes = ", ".join(f"{value:.10g}" for value in np.unique(measured[extremes]))
    fixes = f'missing = {{ "{target.name}" = [{codes}] }} under [cohort]'
    if (np.abs(measured[extremes] - measured.mean()) > OUTLIER * measured.std(ddof=1)).all():
        fixes += ", or trim_outliers = true"
    raise InputError(
        f"Over three quarters of the variance of target '{target.name}' lies in {listed}; its "
        f"median is {np.median(measured):.4g}. Its maps would show one person's connectome. If "
        f"this is a slip, correct it, or set {fixes}. If it is real, allow_extreme = true runs it "
        "and keeps its maps in private/."
    )
