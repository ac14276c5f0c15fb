"""The seconds and bytes that a study's units take, from what their models state."""

from relab_engine.fitting import Cost, Costs, Model, Workload
from relab_engine.fitting.costs import READ
from relab_engine.fitting.rows import WIDE_BLOCK
from relab_engine.part import Unit
from relab_engine.studies.study import AnyStudy, Load

_FREED = 0.8


def typical(unit: Unit) -> Unit:
    """One that costs about as much."""
    return unit._replace(repeat=1, block=min(unit.block, 1))


def loads_of(study: AnyStudy, unit: Unit) -> list[Load]:
    return study.permuted_loads(unit) if unit.block else study.loads(unit)


def unit_seconds(study: AnyStudy, unit: Unit) -> float:
    return 0.003 + _seconds(study, unit, loads_of(study, unit))


def spared_seconds(study: AnyStudy, unit: Unit) -> float:
    """Of `unit_seconds`, if every path stops as early as it would on noise."""
    return sum(load.times * _cost(study, unit, load).spared for load in loads_of(study, unit))


def seconds_by_model(study: AnyStudy, unit: Unit) -> dict[str, float]:
    """What each would take alone."""
    seconds: dict[str, float] = {}
    for load in loads_of(study, unit):
        for name, model in load.models.items():
            alone = _seconds(study, unit, [load._replace(models={name: model})])
            seconds[name] = seconds.get(name, 0) + alone
    return seconds


def closing_seconds(study: AnyStudy, unit: Unit) -> float:
    return _seconds(study, unit, study.closing_loads(unit))


def unit_bytes(study: AnyStudy, unit: Unit) -> float:
    return max((_cost(study, unit, load).bytes for load in loads_of(study, unit)), default=0)


def sums_bytes(study: AnyStudy, unit: Unit) -> float:
    summed = any(load.writes_maps for load in loads_of(study, unit))
    n_maps = 1.6 * len(study.cohort.targets) * len(study.models) if summed else 0
    return 12 * n_maps * len(study.cohort.features[unit.connectome].space)


def _seconds(study: AnyStudy, unit: Unit, loads: list[Load]) -> float:
    costs = ((load, _cost(study, unit, load)) for load in loads)
    return sum(load.times * (cost.seconds - load.follows * cost.reused) for load, cost in costs)


def _cost(study: AnyStudy, unit: Unit, load: Load) -> Cost:
    n, k, p = load.n_train, load.n_targets, len(study.cohort.features[unit.connectome].space)
    preparation = study.preparation(load.first, unit.connectome)
    folds = study.experiment.inner_folds
    has_gram = preparation.keeps_gram and (load.own_gram or unit.connectome in study.with_gram)
    n_folds = 0 if load.is_tuned else n if folds == "loo" else min(n, folds)
    if study.experiment.split_by == "site":  # inner folds keep sites whole too
        n_sites = study.splitter.groups.max() + 1
        n_folds = min(n_folds, max(3, round(n_sites * n / len(study.cohort.subjects))))
    columns = sum(max(1, len(confound.levels) - 1) for confound in load.first.confounds)
    removed = columns * preparation.confounds_from_features
    how = load.first.binary, load.writes_maps, has_gram, load.shuffled, removed
    work = Workload(n, load.n_test, p, k, n_folds, *how)

    width = min(p, WIDE_BLOCK // 8 if has_gram else WIDE_BLOCK)
    steps: Costs = {"blocks": Cost(0, 8 * n * (width + 20 * k))}
    steps["beside"] = Cost(0, load.bytes_per_product * n * work.rank)
    if preparation.confounds_from_features:
        steps["removal"] = Cost(work.product(20) * (1 if has_gram else 3), 100 * p)
    if load.copies_features:
        n_subjects = len(study.cohort.subjects)
        steps["copies"] = Cost(
            0.05 * READ * n_subjects * p, 4 * n_subjects * (p + 4 * n_subjects * has_gram)
        )
    if load.own_gram:  # the maps of its folds are summed in each half
        steps["fold maps"] = Cost(0, 70 * k * p)
    if preparation.harmonize:
        values = (n + load.n_test) * p
        steps["copy"] = Cost(12 * READ * values, 6 * values * min(load.times, 2))
    for name, model in load.models.items():
        steps |= model.costs(work)
        scoring = 1e-3 + k * (1e-5 + 1e-7 * (n + load.n_test))
        steps[name] = Cost(scoring, 0 if model.uses_gram else 12 * p * min(k, 200))
        if load.writes_maps:
            steps[name] = Cost(
                scoring + work.read + work.product(2 * k) + k * (1.6e-4 + 6e-9 * p), 16 * p * k
            )
    # Models work one after the other, and each frees most of what it worked in.
    own = sorted(cost.bytes for step, cost in steps.items() if isinstance(step, Model))
    total = Cost(*map(sum, zip(*steps.values(), strict=True)))
    return total._replace(bytes=total.bytes - _FREED * sum(own[:-1]))
