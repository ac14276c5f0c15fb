"""Two cohorts as one, on the features that both have."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from relab_engine.arrays import Floats32, Ints
from relab_engine.data.alignment import Layout, Profile, check_alike, places_in
from relab_engine.data.cohort import Cohort, FeatureSet, numbered_in_order
from relab_engine.data.connectomes.source import Connectomes, random_directions
from relab_engine.data.copies import copies
from relab_engine.data.ids import folded, subject_key
from relab_engine.data.inputs import Inputs
from relab_engine.data.targets import Target
from relab_engine.errors import InputError, some
from relab_engine.stats.confounds import Confound
from relab_engine.stats.kinship import Kinship

_MOST_NODES_LACKING = _MOST_RELATIVES = 0.2
_FEWEST_FEATURES = 3
_COINCIDE = "If the cohorts merely number their people alike, set ids_coincide = true."


def joined(inputs: Inputs, first: Cohort, second: Cohort, ids_coincide: bool) -> Cohort:
    """`second` is of `inputs.second`, and has the first's targets and confounds in their order."""
    exclusions = [
        *first.exclusions,
        *((s, f"second cohort, {why}") for s, why in second.exclusions),
    ]
    if not ids_coincide:
        _refuse_same_ids(first, second)
        related = _relatives(inputs, first, second)
        reason = "second cohort, a relative in the first"
        exclusions += [(second.subjects[row], reason) for row in np.flatnonzero(related)]
        second = second.of(np.flatnonzero(~related), second.targets)
    sizes = [len(first.subjects), len(second.subjects)]
    subjects = first.subjects + [f"second:{s}" if ids_coincide else s for s in second.subjects]
    family = np.r_[first.kinship.family, len(first.kinship.sizes) + second.kinship.family]
    site = _sites(first.site, second.site, sizes)
    subgroups = list(map(_joined_confound, first.subgroups, second.subgroups, strict=True))
    cohort = replace(
        first,
        subjects=subjects,
        table_rows=np.r_[first.table_rows, second.table_rows],
        kinship=Kinship(
            numbered_in_order(family), np.r_[first.kinship.zygosity, second.kinship.zygosity]
        ),
        targets=[_target(a, b, site) for a, b in zip(first.targets, second.targets, strict=True)],
        features={name: _features(inputs, name, first, second) for name in first.features},
        exclusions=exclusions,
        nuisances=[],
        target_costs={},
        site=site,
        subgroups=subgroups,
        is_second=np.repeat([False, True], sizes),
    )
    for name in cohort.features:
        _refuse_same_scans(inputs, cohort, name)
    return cohort


def counterpart(inputs: Inputs, name: str) -> str:
    """The second cohort's name for a set of features: the same, unless each has only one."""
    assert inputs.second is not None
    names = list(inputs.second.connectomes)
    if name not in names and not len(names) == len(inputs.connectomes) == 1:
        raise InputError(f"The second cohort has no connectomes named {name}, only {some(names)}.")
    return name if name in names else names[0]


def analysed_features(
    inputs: Inputs, cohort: Cohort, name: str, rows: Ints | None = None
) -> Iterator[Floats32]:
    """Of the cohort's subjects or some of them, a few at a time. `rows` must rise."""
    features = cohort.features[name]
    rows = np.arange(len(features.rows)) if rows is None else rows
    is_second = np.zeros(len(rows), bool) if cohort.is_second is None else cohort.is_second[rows]
    for _, block in inputs.connectomes[name].batches(features.rows[rows[~is_second]]):
        yield block.take(features.space.kept, axis=1) if features.n_dropped else block
    if inputs.second and features.in_second is not None:
        source = inputs.second.connectomes[counterpart(inputs, name)]
        for _, block in source.batches(features.rows[rows[is_second]]):
            yield block.take(features.in_second, axis=1)


def _refuse_same_ids(first: Cohort, second: Cohort) -> None:
    keys = set(map(subject_key, first.subjects))
    if both := [subject for subject in second.subjects if subject_key(subject) in keys]:
        raise InputError(
            f"{len(both):,} subjects are in both cohorts ({some(both)}), so the second is no "
            f"independent test. Remove them from one, with include. {_COINCIDE}"
        )


def _relatives(inputs: Inputs, first: Cohort, second: Cohort) -> np.ndarray:
    """Those of the second cohort who have the family ID of someone in the first."""
    assert inputs.second is not None
    known = {inputs.families.labels[row] for row in first.table_rows}
    related = np.array([inputs.second.families.labels[row] in known for row in second.table_rows])
    if related.mean() > _MOST_RELATIVES:
        raise InputError(
            f"{related.sum():,} of the second cohort's {len(related):,} subjects have a family ID "
            f"of the first's. Divide the cohorts by family. {_COINCIDE}"
        )
    return related


def _target(first: Target, second: Target, site: Confound | None) -> Target:
    classes = [tuple(map(folded, each.classes or ())) for each in (first, second)]
    if classes[0] != classes[1]:
        one, other = (" and ".join(each.classes or ["continuous"]) for each in (first, second))
        raise InputError(
            f"Target '{first.name}' is {one} in the first cohort, and {other} in the second. Code "
            "it alike in both."
        )
    own, others = ([c for c in each.confounds if not c.is_site] for each in (first, second))
    confounds = [*map(_joined_confound, own, others, strict=True), *filter(None, [site])]
    values, dominated = np.r_[first.values, second.values], first.dominated or second.dominated
    return Target(first.name, values, first.classes, tuple(confounds), dominated)


def _joined_confound(first: Confound, second: Confound) -> Confound:
    if first.categorical != second.categorical:
        raise InputError(
            f"Column '{first.name}' holds categories in one cohort, and numbers in the other."
        )
    if not first.categorical:
        return replace(first, values=np.r_[first.values, second.values])
    spelled = {folded(level): level for level in (*first.levels, *second.levels)}
    codes = np.array([*(list(spelled).index(folded(level)) for level in second.levels), -1])
    values = np.r_[first.values, codes[second.values.astype(np.int64)]]
    return replace(first, values=values, levels=tuple(spelled.values()))


def _sites(first: Confound | None, second: Confound | None, sizes: list[int]) -> Confound | None:
    """No site is taken to be in both, as equal codes need not mean that."""
    if not (named := first or second):
        return None
    one, other = (
        site or Confound("", np.zeros(size), True, levels=("all",))
        for site, size in zip((first, second), sizes, strict=True)
    )
    levels = (*one.levels, *(f"{level} (second cohort)" for level in other.levels))
    return replace(named, values=np.r_[one.values, len(one.levels) + other.values], levels=levels)


def _features(inputs: Inputs, name: str, first: Cohort, second: Cohort) -> FeatureSet:
    assert inputs.second is not None
    other_name, whose = counterpart(inputs, name), "the first cohort's"
    own, other = first.features[name], second.features[other_name]
    source, other_source = inputs.connectomes[name], inputs.second.connectomes[other_name]
    try:
        places = places_in(Layout.of(other_source), Layout.of(source), whose, _MOST_NODES_LACKING)
        kept = own.space.kept[np.isin(places[own.space.kept], other.space.kept)]
        if len(kept) < _FEWEST_FEATURES:
            raise InputError(
                f"Fewer than {_FEWEST_FEATURES} features are complete in both cohorts."
            )
        profile = Profile.read(source, own.rows).at(kept)
        check_alike(
            Profile.read(other_source, other.rows), places[kept], profile, source.unit, whose
        )
    except InputError as error:
        raise InputError(f"{other_source.spec.path}: {error}") from None
    rows, space = np.r_[own.rows, other.rows], replace(own.space, kept=kept)
    return FeatureSet(rows, space, source.n_edges - len(kept), own.order_advice, places[kept])


@dataclass(frozen=True)
class _BothCohorts:
    inputs: Inputs
    cohort: Cohort
    name: str

    def read(self, subjects: Ints) -> Floats32:
        order = np.argsort(subjects)
        blocks = analysed_features(self.inputs, self.cohort, self.name, subjects[order])
        return np.vstack(list(blocks))[np.argsort(order)]

    @cached_property
    def projections(self) -> Floats32:
        directions = random_directions(len(self.cohort.features[self.name].space))
        blocks = analysed_features(self.inputs, self.cohort, self.name)
        return np.vstack([block @ directions for block in blocks])


def _refuse_same_scans(inputs: Inputs, cohort: Cohort, name: str) -> None:
    source: Connectomes = inputs.connectomes[name]
    if source.shows_copies and cohort.is_second is not None:
        everyone, kept = (
            np.arange(len(cohort.subjects)),
            np.arange(len(cohort.features[name].space)),
        )
        both, sides = _BothCohorts(inputs, cohort, name), cohort.is_second.astype(np.int64)
        for pair in copies(both, everyone, kept, sides):
            one, other = (cohort.subjects[row] for row in sorted(pair))
            raise InputError(
                f"Both cohorts hold the same scans under different IDs, such as {one} and {other}, "
                "so the second is no independent test. Remove them from one."
            )
