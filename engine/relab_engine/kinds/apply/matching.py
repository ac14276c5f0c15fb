"""A saved model's columns and features, found in another cohort."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from relab_engine.arrays import Floats32, Ints
from relab_engine.data.alignment import Layout, Profile
from relab_engine.data.cohort import Cohort, FeatureSet, select_cohort
from relab_engine.data.connectomes.source import Connectomes
from relab_engine.data.ids import plain_name
from relab_engine.data.inputs import Inputs, blaming_table
from relab_engine.data.screening import Screening
from relab_engine.data.tables.columns import Column
from relab_engine.data.targets import FEWEST_SUBJECTS
from relab_engine.errors import InputError, blaming, some, suggest
from relab_engine.kinds.apply.spec import Apply
from relab_engine.saved.model import MOST_MISSING, SavedModel
from relab_engine.saved.overlap import overlap, sketch
from relab_engine.stats.confounds import Confound


@dataclass(frozen=True)
class Match:
    experiment: Apply  # with what the model decides filled in
    cohort: Cohort  # with all its features, and without a target unless it has one
    target: str
    places: Ints  # of the model's features among the cohort's
    confounds: tuple[Confound, ...]  # as the model codes them
    unseen: Ints  # each subject's site if the model never saw it, and else -1
    filled: float
    overlap: int  # of the rows with the target and the training cohort, as far as that shows

    @property
    def scored(self) -> Ints:
        """The rows with the target, unless the model was fitted on some of them."""
        return np.empty(0, np.int64) if self.overlap else _with_target(self.cohort)


def match(model: SavedModel, inputs: Inputs, asked: Apply) -> Match:
    name = _features_for(model, inputs)
    source, names = inputs.connectomes[name], _column_names(model, asked)
    inputs = replace(inputs, connectomes={name: source})
    with blaming_table(name, type(source)):
        places = model.places_in(Layout.of(source))
    experiment = _experiment(model, inputs, asked, names)

    def allow_few_gaps(screening: Screening) -> dict[str, Ints]:
        lacking = np.array([_n_lacking(source.gaps.get(row), places) for row in inputs.rows[name]])
        reason = f"over {MOST_MISSING:.0%} of the model's {source.unit}s missing"
        screening.exclude(lacking > MOST_MISSING * len(places), reason)
        complete = np.ones(source.n_edges, bool)
        for row in inputs.rows[name][screening.usable]:
            complete[source.gaps.get(row, [])] = False
        return {name: np.flatnonzero(complete)}

    cohort = select_cohort(inputs, experiment, keep_everyone=True, settle_gaps=allow_few_gaps)
    features = cohort.features[name]
    profile = Profile.read(source, features.rows)
    with blaming_table(name, type(source)):
        model.check_alike(profile, places)
    space = replace(features.space, kept=np.arange(source.n_edges))
    cohort = replace(cohort, features={name: FeatureSet(features.rows, space, 0)})

    with blaming("experiment", "rename"):
        columns = _columns(model, inputs, cohort, experiment, names)
        confounds = model.coded(columns)
    lacking = sum(_n_lacking(source.gaps.get(row), places) for row in features.rows)
    shared = _overlap(model, source, features.rows[_with_target(cohort)], places)
    if shared:
        experiment = experiment.model_copy(update={"targets": [], "classes": {}})
    return Match(
        experiment,
        cohort,
        names[model.about.target],
        places,
        confounds,
        _unseen_sites(cohort, confounds),
        lacking / len(places) / len(features.rows),
        shared,
    )


def _with_target(cohort: Cohort) -> Ints:
    if not cohort.targets:
        return np.empty(0, np.int64)
    return np.flatnonzero(np.isfinite(cohort.targets[0].values))


def _n_lacking(gaps: Ints | None, places: Ints) -> int:
    return 0 if gaps is None else int(np.isin(gaps, places).sum())


def _features_for(model: SavedModel, inputs: Inputs) -> str:
    names, wanted = list(inputs.connectomes), model.about.connectome
    if wanted not in names and len(names) > 1:
        raise InputError(
            f"The model was fitted to {wanted}, and this cohort has {some(names)}. Keep one of "
            f"them, or name it {wanted}.",
            ("experiment", "model"),
        )
    return wanted if wanted in names else names[0]


def _column_names(model: SavedModel, asked: Apply) -> dict[str, str]:
    """From the model's to this cohort's."""
    own = [model.about.target, *(confound.name for confound in model.about.confounds)]
    renamed = {plain_name(old): new for old, new in asked.rename.items()}
    for name in asked.rename:
        if plain_name(name) not in map(plain_name, own):
            raise InputError(
                f"rename: the model has no column '{name}'. {suggest(name, own)}",
                ("experiment", "rename"),
            )
    return {name: renamed.get(plain_name(name), name) for name in own}


def _experiment(model: SavedModel, inputs: Inputs, asked: Apply, names: dict[str, str]) -> Apply:
    about, table = model.about, inputs.table
    target = names[about.target]
    if any(plain_name(name) != plain_name(target) for name in asked.targets):
        raise InputError(
            f"The model predicts {about.target}, so remove targets. If this cohort has it under "
            f'another name, set rename = {{ "{about.target}" = "{asked.targets[0]}" }}.',
            ("experiment", "rename"),
        )
    with blaming("experiment", "rename"):
        for name in asked.rename.values():
            table.name_of(name)
    is_known = bool(table.find(target))
    is_known = is_known and np.isfinite(table.column(target).values).sum() >= FEWEST_SUBJECTS
    wanted = is_known or model.needed_columns
    confounds = [c.name for c in about.confounds if wanted and not c.is_site]
    if lacking := [name for name in confounds if not table.find(names[name])]:
        raise InputError(
            f"The model's confounds are needed, and this cohort lacks {some(lacking, 100)}. If it "
            f'has them under other names, set rename = {{ "{lacking[0]}" = "NAME" }}.',
            ("experiment", "rename"),
        )
    classes = asked.classes
    if is_known and about.classes and not classes:
        classes = {target: list(about.classes)}
    settled = {
        "targets": [target] if is_known else [],
        "classes": classes if is_known else {},
        "confounds": [names[name] for name in confounds],
        "confounds_from": "target" if about.is_residual or about.classes else "edges",
        "models": [about.model],
        "repeats": 1,
    }
    defaults = {name: Apply.model_fields[name].default for name in Apply.hidden}
    return asked.model_copy(update=defaults | settled)


def _columns(
    model: SavedModel, inputs: Inputs, cohort: Cohort, experiment: Apply, names: dict[str, str]
) -> dict[str, Column]:
    """Sites count as the model's only in a column of its name: codes such as 1 and 2 recur."""
    columns = {}
    for confound in model.about.confounds:
        name = names[confound.name]
        if name in experiment.confounds or (confound.is_site and inputs.table.find(name)):
            column = inputs.table.usable(name)
            values = column.values[cohort.table_rows]
            columns[confound.name] = replace(
                column, values=np.nan_to_num(values, nan=-1) if confound.is_site else values
            )
        elif confound.is_site:
            columns[confound.name] = Column(name, np.zeros(len(cohort.subjects)), "category", [""])
    return columns


def _unseen_sites(cohort: Cohort, confounds: tuple[Confound, ...]) -> Ints:
    of_model = next((confound.values for confound in confounds if confound.is_site), None)
    if of_model is None and cohort.site is None:
        return np.full(len(cohort.subjects), -1)
    sites = (
        cohort.site.values.astype(np.int64)
        if cohort.site
        else np.zeros(len(cohort.subjects), np.int64)
    )
    return sites if of_model is None else np.where(of_model < 0, sites, -1)


def _overlap(model: SavedModel, source: Connectomes, rows: Ints, places: Ints) -> int:
    def blocks() -> Iterator[Floats32]:
        return (block[:, places] for _, block in source.batches(rows))

    means, sds, n_trained = model.arrays["means"], model.arrays["sds"], model.about.n_subjects
    if len(rows) == n_trained:  # its own cohort has its means, however few the features are
        own_means = sum(block.sum(axis=0, dtype=float) for block in blocks()) / n_trained
        if np.all(np.abs(own_means - means) <= 1e-3 * sds + 1e-6):
            return n_trained
    if not len(rows) or (trained := model.arrays.get("sketch")) is None:
        return 0
    own = sketch(chain.from_iterable(blocks()), means, sds, len(trained))
    return overlap(trained, own, n_trained, len(rows))
