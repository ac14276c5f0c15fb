"""Finding the facts that a run keeps about its cohort."""

from collections import Counter

import numpy as np

from relab_engine.arrays import Floats
from relab_engine.data.inputs import Inputs
from relab_engine.data.targets import Target
from relab_engine.facts import (
    ASSOCIATIONS,
    ATLASES,
    BALANCE,
    COMPOSITES,
    EXCLUSIONS,
    FEATURES,
    FEW_SPLITS,
    KEPT,
    NODES,
    NOTES,
    RULES,
    SAMPLE,
    SITES,
    TARGETS,
    TESTS,
    Association,
    Balance,
    CompositeFacts,
    Exclusion,
    FeatureFacts,
    FeatureKey,
    Node,
    RuleFacts,
    SampleFacts,
    SiteFacts,
    SplitFacts,
    StoredAtlas,
    TargetFacts,
)
from relab_engine.part import Part
from relab_engine.pipeline.design_notes import design_notes
from relab_engine.stats.confounds import Confound, ConfoundModel
from relab_engine.stats.metrics import pearson
from relab_engine.studies.splitter import Split
from relab_engine.studies.study import AnyStudy
from relab_engine.studies.target_sets import grouped

_AUDITED_SPLITS = 200


def cohort_facts(study: AnyStudy, inputs: Inputs, splits: list[Split]) -> Part:
    cohort, part = study.cohort, study.facts()
    family, reasons = cohort.kinship.family, dict(cohort.reasons())
    sample = SampleFacts(
        subjects=len(family),
        families=len(cohort.kinship.sizes),
        splits=len(splits),
        family_overlap=sum(len(np.intersect1d(family[s.train], family[s.test])) for s in splits),
        family_origin=inputs.families.origin,
    )
    part.add_rows(SAMPLE, [sample])
    part.add_rows(EXCLUSIONS, (Exclusion(reason=r, subjects=n) for r, n in reasons.items()))
    part.add_rows(
        RULES, (RuleFacts(rule=r.words, excluded=reasons[r.reason]) for r in inputs.include)
    )
    part.add_rows(
        COMPOSITES, (CompositeFacts(name=c.name, words=c.describe()) for c in inputs.composites)
    )
    part.add_rows(TESTS, study.tests())
    part.add_rows(NOTES, design_notes(study, inputs, splits))
    for size, count in study.repeats_by_size().items():
        if count < study.experiment.repeats:
            part.add_rows(FEW_SPLITS, [SplitFacts(sample_size=size, repeats=count)])
    if site := cohort.site:
        for code, n in sorted(Counter(site.values.astype(int).tolist()).items()):
            name = site.levels[code]
            part.add_rows(SITES, [SiteFacts(column=site.name, site=name, subjects=n)])
    for name, features in cohort.features.items():
        source, space, cifti = inputs.connectomes[name], features.space, ""
        if positions := inputs.positions.get(name):
            cifti, content = positions.cifti, positions.atlas.to_bytes()
            part.add_rows(ATLASES, [StoredAtlas(connectome=name, content=content)])
        derived = []
        if space.unit == "edge" and source.stored.content == "timeseries":
            derived = [f"from {source.spec.correlation.title()} correlations of time series"]
        row = FeatureFacts(
            connectome=name,
            unit=space.unit,
            nodes=len(space.nodes) or None,
            edges=len(space),
            dropped=features.n_dropped,
            preparation=", ".join([*derived, *source.preparation]),
            cifti=cifti,
        )
        part.add_rows(FEATURES, [row])
        part.add_sum(KEPT, FeatureKey(name), space.kept)
        nodes = zip(space.nodes, space.networks, strict=True)
        part.add_rows(NODES, (Node(connectome=name, node=a, network=b) for a, b in nodes))

    audited = splits[:_AUDITED_SPLITS]
    alone: dict[str, float] = {}
    for group in grouped(cohort.targets):
        alone |= zip((t.name for t in group), _by_confounds_alone(group, audited), strict=True)
    part.add_rows(TARGETS, (_target_facts(t, alone[t.name]) for t in cohort.targets))
    variables = {c.name: c for target in cohort.targets for c in target.confounds}
    for target in cohort.targets:
        for other in (*target.confounds, *(c for c in cohort.nuisances if c.name != target.name)):
            r = _association(target.values, other)
            part.add_rows(ASSOCIATIONS, [Association(target=target.name, variable=other.name, r=r)])
        if target.binary:
            variables.setdefault(target.name, Confound(target.name, target.values, True))
    variables |= {c.name: c for c in cohort.nuisances if c.name not in variables}
    if site and (
        study.experiment.split_by == "site" or inputs.second
    ):  # the sides have no site in common
        variables.pop(site.name, None)
    if audited:
        part.add_rows(BALANCE, (_balance(variable, audited) for variable in variables.values()))
    return part


def _by_confounds_alone(group: list[Target], splits: list[Split]) -> list[float]:
    """Each target's mean r over the splits. They share their confounds and cases."""
    values, confounds = np.array([target.values for target in group]), group[0].confounds
    accuracies = [np.full(len(group), np.nan)]
    for train, test, *_ in splits if confounds else ():
        if not np.isnan(values[0, np.r_[train, test]]).any():
            model = ConfoundModel(confounds, train)
            predicted = model.predict(values[:, train], model.coordinates(confounds, test))
            accuracies.append(pearson(values[:, test], predicted))
    return [float(np.mean(r[~np.isnan(r)].tolist() or np.nan)) for r in np.transpose(accuracies)]


def _target_facts(target: Target, confounds_alone_r: float) -> TargetFacts:
    negative, positive = target.classes or ("", "")
    return TargetFacts(
        target=target.name,
        subjects=int(np.isfinite(target.values).sum()),
        negative=negative,
        positive=positive,
        confounds_alone_r=confounds_alone_r,
        dominated=target.dominated,
    )


def _association(values: Floats, confound: Confound) -> float:
    """Pearson r; for more than two categories, the multiple correlation."""
    cases = np.flatnonzero(~np.isnan(values + confound.values))
    if len(cases) < 3:
        return np.nan
    other = confound.values[cases]
    if confound.categorical and len(np.unique(other)) > 2:
        other = values[cases] - ConfoundModel((confound,), cases).residuals(values[cases])
    return float(pearson(values[cases], other))


def _balance(variable: Confound, splits: list[Split]) -> Balance:
    """How far the two sides differ: in SDs, or for categories in the share of the most uneven."""
    known = ~np.isnan(variable.values)
    levels = np.unique(variable.values[known])
    by_share = variable.categorical or len(levels) == 2
    column = variable.values[:, None]
    coded = column == levels if by_share else column / (np.nanstd(column) or 1)
    sides = ([rows[known[rows]] for rows in split[:2]] for split in splits)
    means = ([coded[rows].mean(axis=0) for rows in pair] for pair in sides if all(map(len, pair)))
    gaps = [np.abs(first - second).max() for first, second in means]
    unit = "share" if by_share else "SD"
    return {
        "variable": variable.name,
        "unit": unit,
        "mean_gap": float(np.mean(gaps or np.nan)),
        "largest_gap": float(max(gaps, default=np.nan)),
    }
