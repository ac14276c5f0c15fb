"""results.csv, and what is said about it: summaries, p-values and differences."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from relab_engine.arrays import Floats
from relab_engine.reports.results import KEY, Results, matching
from relab_engine.stats import significance

DRAWS = ("repeat", "half", "fold")
_COMPARED = ["r", "r2", "mae", "auc", "icc", "icc_haufe", "dice"]


def results(run: Results) -> pd.DataFrame:
    columns = [*KEY, "condition", "repeat", "half", "metric", "value"]
    return run.ordered(run.frame(run.rows, "results", columns), ["value"])


def fits(run: Results) -> pd.DataFrame:
    last = ["hyperparameter", "at_grid_edge", "n_edges"]
    table = run.frame(run.rows, "fits", [*KEY, "condition", "repeat", "half", *last])
    return run.ordered(table.astype({"at_grid_edge": "boolean"}), last)


def describe(values: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """n counts the defined values."""
    groups = values.groupby(keys, sort=False, dropna=False)["value"]
    table = groups.agg(n="count", n_undefined="size", mean="mean", sd="std", median="median")
    table["n_undefined"] -= table["n"]
    return table.reset_index()


def timings(run: Results) -> pd.DataFrame:
    """Seconds to tune, fit and predict in one fold. Unlike all else, they vary from run to run."""
    table = describe(run.frame(run.rows, "timings", [*KEY, "value"]), KEY)
    return run.ordered(table.rename(columns={"median": "median_seconds"}), ["n", "median_seconds"])


def summary(run: Results) -> pd.DataFrame:
    keys = [name for name in run.table("results").columns if name not in (*DRAWS, "value")]
    table = run.ordered(
        describe(run.table("results"), keys), ["n", "n_undefined", "mean", "sd", "median"]
    )
    table = table.assign(p=np.nan, q=np.nan, p_method="")
    if run.spec.experiment.kind != "half_split" or table.empty:
        return table
    groups = run.table("results").groupby([*KEY, "metric", "condition"], sort=False)["value"]
    values = {key: own.to_numpy() for key, own in groups}
    observed = matching(table, condition="observed")
    tests = [
        _test(run, key, values)
        for key in observed[[*KEY, "metric"]].itertuples(index=False, name=None)
    ]
    table.loc[observed.index, "p"] = [p for p, _ in tests]
    table.loc[observed.index, "p_method"] = ["" if np.isnan(p) else method for p, method in tests]
    across_models = table.groupby(["connectome", "sample_size", "target", "metric"])["p"]
    table["q"] = across_models.transform(lambda p: significance.benjamini_hochberg(p.to_numpy()))
    return table


def _test(run: Results, key: tuple[Any, ...], values: dict[Any, Floats]) -> tuple[float, str]:
    if ("null", *key) in run.sums.sums:
        means = run.sums.mean(("null", *key))
        null = means[1:][~np.isnan(means[1:])]
        p = significance.permutation_p(means[0], null) if not np.isnan(means[0]) else np.nan
        return float(p), "cohort_permutation"
    if (*key, "chance") not in values:
        return np.nan, ""
    sign = -1 if key[-1] == "mae" else 1
    observed, chance = sign * values[*key, "observed"], sign * values[*key, "chance"]
    if run.spec.experiment.protocol == "published":
        return significance.published_t_test_p(observed, chance), "t_test"
    return significance.multi_split_p(observed, chance), "multi_split"


def comparisons(run: Results) -> pd.DataFrame:
    """Differences between sizes, models and connectomes, b less a, with the rest held fixed."""
    values = matching(run.table("results"), condition="observed", metric=_COMPARED)
    extra = ["scheme"] if "scheme" in values else []
    rows = []
    for factor in ("sample_size", "model", "connectome"):
        fixed = [name for name in (*KEY, *extra, "metric") if name != factor]
        for key, own in values.groupby(fixed, sort=False) if values[factor].nunique() > 1 else ():
            draws = [name for name in ("repeat", "fold") if name in own and own[name].notna().all()]
            by_draw = own.groupby([*draws, factor], sort=False)["value"].mean().unstack()
            share = getattr(run.spec.experiment, "test_share", None)
            share = share or (1 / max(2, own["fold"].max()) if "fold" in draws else 0.5)
            for a, b in combinations(own[factor].unique(), 2):
                differences = by_draw[b] - by_draw[a]
                p = significance.corrected_t_test_p(
                    differences.to_numpy(float), share / (1 - share)
                )
                named = dict(zip(fixed, key, strict=True)) | {
                    "factor": factor,
                    "a": str(a),
                    "b": str(b),
                }
                rows.append(named | {"difference": differences.mean(), "p": p})
    columns = [*KEY, *extra, "metric", "factor", "a", "b", "difference", "p"]
    return pd.DataFrame(rows, columns=columns).astype({"sample_size": "Int64"})
