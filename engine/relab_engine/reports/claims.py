"""One result in words, with what its test makes of it."""

from bisect import bisect
from collections.abc import Mapping
from typing import Any

import pandas as pd

from relab_engine.charts import number, p_text
from relab_engine.facts import TESTS
from relab_engine.reports.p_values import ESTABLISHED, NOT_TESTED, PERMUTATION, T_TEST
from relab_engine.reports.results import Results
from relab_engine.spec.experiments import Permuted
from relab_engine.stats.significance import ALPHA

type Row = Mapping[Any, Any]  # of summary.csv

REPLICATES_FROM = 0.4
_BANDS, _GRADES = (REPLICATES_FROM, 0.6, 0.75), ("poor", "fair", "good", "excellent")
_GRADED = ("icc", "icc_haufe")


def claim(run: Results, name: str, row: Row) -> str:
    if not row["n"]:
        return f"{name}: not tested, as it is undefined in every split."
    value = number(row["mean"])
    if row["n_undefined"]:
        value += f" (defined {row['n']:,} of {row['n'] + row['n_undefined']:,} times)"
    if row["standing"] == NOT_TESTED:
        return f"{name} {value}: not tested, as {_why_untested(run, row)}."
    words = row["standing"]
    if words == ESTABLISHED and row["metric"] in _GRADED:
        # Cicchetti's (1994) bands, of the value as it is shown.
        band = bisect(_BANDS, round(row["mean"], 2))
        words += f" and {_GRADES[band]}, so it replicates" if band else f", but {_GRADES[0]}"
    return f"{name} {value}: {words} ({'; '.join(_evidence(run, row))})."


def replicates(row: Row) -> bool:
    return bool(row["standing"] == ESTABLISHED and round(row["mean"], 2) >= REPLICATES_FROM)


def is_at_floor(row: Row) -> bool:
    """Whether no permutation was as good."""
    return pd.notna(count := row["permutations"]) and bool(row["p"] * (1 + count) < 1.5)


def _evidence(run: Results, row: Row) -> list[str]:
    parts = [f"q = {p_text(row['q'])}"]
    if row["p_method"] == T_TEST:
        return [*parts, "by the published t-test, which overstates it"]
    if row["p_method"] != PERMUTATION:
        return [*parts, "by a former test that had little power"]
    if pd.isna(row["null_high"]):
        return parts
    chance = f"chance reaches {number(row['null_high'])}"
    if number(row["p_statistic"]) != number(row["mean"]):
        unit = "repeat" if "scheme" in row else "split"
        tested = f"{row['p_splits']} {unit}s" if row["p_splits"] > 1 else unit
        chance = f"{number(row['p_statistic'])} in the {tested} tested, where {chance}"
    parts.append(chance)
    if row["q"] > ALPHA and is_at_floor(row):
        parts.append(f"{row['permutations']:,} permutations are too few to tell")
    return parts


def _why_untested(run: Results, row: Row) -> str:
    experiment = run.spec.experiment
    if not isinstance(experiment, Permuted):
        return "this kind of study has no test"
    if not run.has_planned_tests:
        return "the release that ran it stored no test of it"
    if experiment.permutations == 0:
        return "permutations = 0"
    if not experiment.n_permutations:
        return "the published protocol permutes only if permutations is a number"
    if row.get("scheme") == "loo" and all(t["scheme"] != "loo" for t in run.records(TESTS)):
        return "leave-one-out is permuted only if permutations is a number"
    if run.partial:
        return "its permutations have not finished"
    return "no permutation left both classes in every training and test set"
