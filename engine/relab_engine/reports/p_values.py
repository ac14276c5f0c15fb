"""The tests in summary.csv, and what each makes of its claim."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from relab_engine.facts import TESTS
from relab_engine.part import StoredSum
from relab_engine.records import TestKey
from relab_engine.reports.results import KEY, Results
from relab_engine.stats.significance import ALPHA, benjamini_hochberg, published_t_test_p
from relab_engine.studies.null_distributions import (
    Outcome,
    key_of,
    outcome,
    outcomes,
    stored_blocks,
)

ESTABLISHED, NOT_ESTABLISHED, NOT_TESTED = "established", "not established", "not tested"
PERMUTATION, T_TEST = "cohort_permutation", "t_test"
COLUMNS = ["p", "q", "p_method", *Outcome._fields[1:], "standing"]
_NO_BETTER = {"auc": 0.5, "balanced_accuracy": 0.5, "mae": -np.inf}  # and else 0

type _Tests = dict[tuple[Any, ...], dict[str, Any]]  # by TestKey and metric


class _EarlierKey(NamedTuple):
    connectome: str
    sample_size: int
    target: str
    model: str
    metric: str


_EARLIER_NULL = StoredSum("null", _EarlierKey)  # over all splits: observed, then each permutation


def with_tests(run: Results, summary: pd.DataFrame) -> pd.DataFrame:
    tests = _t_tests(run) | (_permutation_tests(run) if run.has_planned_tests else _earlier(run))
    keys = summary.reindex(columns=[*TestKey._fields, "metric"], fill_value="")
    rows = [
        tests.get(key, {}) if condition == "observed" and n else {}
        for key, condition, n in zip(
            keys.itertuples(index=False), summary["condition"], summary["n"], strict=True
        )
    ]
    table = summary.join(pd.DataFrame(rows, columns=COLUMNS))
    numbers = dict.fromkeys(["p", "p_statistic", "null_mean", "null_high"], float)
    table = table.astype(numbers | {"p_splits": "Int64", "permutations": "Int64"})
    table["p_method"] = table["p_method"].where(table["p"].notna(), "").astype(str)
    table["q"] = adjusted(table["p"], [keys[name] for name in keys if name != "model"])
    table["standing"] = standing(table, table["q"]).where(table["condition"] == "observed", "")
    return table


def adjusted(p: pd.Series, families: list[pd.Series]) -> pd.Series:
    tested = p.dropna().groupby(families, sort=False)
    return tested.transform(lambda own: benjamini_hochberg(own.to_numpy())).reindex(p.index)


def standing(rows: pd.DataFrame, q: pd.Series) -> pd.Series:
    """A value may beat its permutations and still be no better than a guess."""
    holds = (q <= ALPHA) & (rows["mean"] > [_NO_BETTER.get(name, 0) for name in rows["metric"]])
    words = np.select([holds, q.notna()], [ESTABLISHED, NOT_ESTABLISHED], NOT_TESTED)
    return pd.Series(words, rows.index, dtype=str)


def _permutation_tests(run: Results) -> _Tests:
    planned = run.records(TESTS)
    blocks = stored_blocks(run.sums) if planned else {}
    return {
        (*key_of(test), metric): found._asdict() | {"p_method": PERMUTATION}
        for test in planned
        for metric, found in outcomes(test, blocks.get(key_of(test), {})).items()
    }


def _t_tests(run: Results) -> _Tests:
    """The published test of halves, which stands in where there is no other."""
    results = run.table("results")
    if run.spec.experiment.protocol != "published" or "fold" in results or "scheme" in results:
        return {}
    planned, tests = set(map(key_of, run.records(TESTS))), {}
    for (*key, metric), rows in results.groupby([*KEY, "metric"], sort=False):
        values = rows["value"].to_numpy(float) * (-1 if metric == "mae" else 1)
        observed = (rows["condition"] == "observed").to_numpy()
        if (*key, "", "") not in planned:
            p = published_t_test_p(values[observed], values[~observed])
            tests[*key, "", "", metric] = {"p": p, "p_method": T_TEST}
    return tests


def _earlier(run: Results) -> _Tests:
    """A run of release 0.1.0 keeps the p-values that it stored."""
    tests: _Tests = {}
    for (*key, metric), means in run.sums.means_of(_EARLIER_NULL).items():
        if not np.isnan(means[0]) and len(defined := means[~np.isnan(means)]) > 1:
            found = outcome(defined, run.spec.experiment.repeats)._asdict()
            if metric == "mae":  # on a scale that was not stored
                found = {name: found[name] for name in ("p", "p_splits", "permutations")}
            tests[*key, "", "", metric] = found | {"p_method": PERMUTATION}
    for row in run.written("summary").to_dict("records"):
        if row.get("p"):
            key = [row["connectome"], int(row["sample_size"]), row["target"], row["model"]]
            stored = {"p": float(row["p"]), "p_method": row["p_method"]}
            tests.setdefault((*key, "", "", row["metric"]), {}).update(stored)
    return tests
