"""How often each default test rejects at 0.05, on synthetic cohorts.

python -m benchmarks.error_rates NAME [NAME ...], with the names in SIMULATIONS
"""

import sys
from functools import partial
from itertools import product
from operator import call

import pandas as pd

from relab_engine.models import MODELS
from relab_engine.workers import pool, usable_cores
from tests import null_studies
from tests.null_studies import COUNT_DESIGNS, COUNT_TARGETS, TARGETS

TESTED = [name for name, model in MODELS.items() if model.gives != "detections"]
MAIN = ["r", "auc", "balanced_accuracy", "icc", "icc_haufe"]


def gathered(function, jobs, **keywords):
    with pool(call, usable_cores()) as run:
        return pd.concat(
            table for _, table in run(partial(function, *job, **keywords) for job in jobs)
        )


def show(found, rows, columns="metric"):
    rates = found.pivot_table("rejected", rows, columns, margins=True)
    counts = found.pivot_table("rejected", rows, columns, "count").max(axis=1)
    print((100 * rates).round(1).join(counts.rename("targets")).to_string(), end="\n\n", flush=True)


def models():
    """400 null targets for each model, with families and a confound."""
    jobs = product(TARGETS, [True], [True], range(20))
    found = gathered(
        null_studies.rejections, jobs, n_targets=5, n=96, models=TESTED, repeats=1, inner_folds=3
    )
    show(found[found["metric"].isin(MAIN)], "model")
    show(found, "metric", "kind")


def power():
    """The same, where the edges explain a third of each target's variance."""
    jobs = product(("normal", "binary"), [True], [True], range(10))
    chosen = ["ridge", "lasso", "kernel_ridge", "pls", "cpm", "univariate"]
    settings = {"n_targets": 5, "signal": 0.58, "models": chosen, "repeats": 10}
    found = gathered(null_studies.rejections, jobs, **settings)
    show(found[found["metric"].isin(MAIN)], ["kind", "model"])


def designs():
    """Ridge alone is quick enough to tell 5% from 6%."""
    jobs = product(("normal", "skewed"), (False, True), (False, True), range(30))
    found = gathered(null_studies.rejections, jobs, n_targets=50, repeats=3)
    show(found[found["metric"].isin([*MAIN, "r2", "mae"])], ["relatives", "confounds"])


def cross_validation():
    for scope, sizes in (("halves", [96]), ("cohort", None)):
        study = {"kind": "cross_validation", "scope": scope, "folds": 3, "sample_sizes": sizes}
        for kinds, count, seeds in ((["normal", "skewed"], 25, 10), (["binary"], 5, 20)):
            jobs = product(kinds, [True], [True], range(seeds))
            found = gathered(null_studies.rejections, jobs, n_targets=count, n=120, **study)
            print(scope)
            show(found, ["scheme", "kind"])


def detections():
    jobs = product(TARGETS, (False, True), (False, True), range(2))
    show(
        gathered(null_studies.rejections, jobs, models=["fdr", "nbs"], repeats=40), "model", "kind"
    )


def comparisons():
    for name, settings in {
        "halves": {"sample_sizes": [120, 230], "repeats": 20},
        "folds": {"kind": "cross_validation", "scope": "cohort", "repeats": 2},
    }.items():
        print(name)
        jobs = [*product([False], (0, 0.7), [settings], range(20), [20])]
        jobs += product([True], (0, 0.7), [settings], range(20), [4])
        show(gathered(null_studies.differences, jobs), ["signal", "factor"])


def sites():
    study = {"models": ["ridge", "fdr"]}
    for kinds, count, more in (
        (["normal", "skewed"], 100, {}),
        (["binary"], 50, {"permutations": 19, "repeats": 1}),
    ):
        jobs = product(kinds, ("family", "site"), range(10))
        found = gathered(null_studies.site_rejections, jobs, n_targets=count, **study | more)
        show(found, ["split_by", "kind"])
        print(found.pivot_table("mean", ["split_by", "kind"], "metric").round(3).to_string())


def more_seeds():
    """The two designs whose rates above are highest, on cohorts that those do not use."""
    study = {"kind": "cross_validation", "scope": "halves", "folds": 3, "sample_sizes": [96]}
    jobs = product(["normal", "skewed"], [True], [True], range(1000, 1040))
    show(gathered(null_studies.rejections, jobs, n_targets=25, n=120, **study), "scheme")
    jobs = product(["binary"], ["family"], range(1000, 1040))
    study = {"permutations": 19, "repeats": 1}
    show(gathered(null_studies.site_rejections, jobs, n_targets=50, **study), "model")


def replication():
    for kinds, count, more in (
        (["normal", "skewed"], 50, {}),
        (["binary"], 20, {"permutations": 19, "repeats": 1}),
    ):
        jobs = product(kinds, range(10))
        found = gathered(null_studies.replication_rejections, jobs, n_targets=count, **more)
        show(found, ["kind", "scheme"])


def association():
    """1,000 null targets with families, sites and a confound, and again for one tail."""
    for tail in ("both", "positive"):
        jobs = product(TARGETS, range(10))
        found = gathered(null_studies.association_rejections, jobs, n_targets=25, tail=tail)
        show(found, ["metric", "level"], "kind")


def lesion():
    """Each network alone."""
    study = {"kind": "lesion", "repeats": 1, "folds": 2, "permutations": 19}
    for kinds, count in ((["normal", "skewed"], 50), (["binary"], 4)):
        jobs = product(kinds, ["family"], range(5))
        found = gathered(null_studies.site_rejections, jobs, n_targets=count, **study)
        show(found[found["scheme"] == "alone"], "kind")


def counts():
    """fdr on sparse counts."""
    for target, design in product(COUNT_TARGETS, COUNT_DESIGNS):
        print(f"{target:12}{design:9}{null_studies.detections_on_counts(target, design, 1000):.1%}")


def folds():
    """Cross-validated accuracy of noise."""
    found = gathered(null_studies.cross_validated, product((False, True), range(10)))
    print(found.groupby(["binary", "metric", "scheme", "condition"])["value"].agg(["mean", "sem"]))


SIMULATIONS = (
    models,
    power,
    designs,
    cross_validation,
    detections,
    comparisons,
    sites,
    more_seeds,
    replication,
    association,
    lesion,
    counts,
    folds,
)

if __name__ == "__main__":
    for name in sys.argv[1:]:
        print(f"== {name}")
        {simulation.__name__: simulation for simulation in SIMULATIONS}[name]()
