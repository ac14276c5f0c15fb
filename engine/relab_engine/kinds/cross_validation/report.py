"""Cross-validation, told. Within-sample reliability never stands without the out-of-sample one."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import pandas as pd

from relab_engine.charts import Bars, Distributions, number
from relab_engine.kinds.cross_validation.fold_accuracy import FOLD_ACCURACY
from relab_engine.kinds.cross_validation.spec import CrossValidation
from relab_engine.kinds.cross_validation.timings import timings
from relab_engine.reports.charting import bars
from relab_engine.reports.design_words import counted
from relab_engine.reports.predicting import PredictingReporter
from relab_engine.reports.reporter import ACCURACY
from relab_engine.reports.results import KEY, METRICS, Choice, matching
from relab_engine.reports.summary import comparisons
from relab_engine.reports.verdict import Lead
from relab_engine.reports.views import View

_NAMES = {"icc": "out-of-sample", "icc_within": "within-sample", "loo": "leave-one-out"}


class CrossValidationReporter(PredictingReporter):
    tables = PredictingReporter.tables | {"comparisons": comparisons, "timings": timings}
    experiment: CrossValidation

    def label(self, selector: str, value: Any) -> str:
        if value == "loo" and self.experiment.split_by == "site":
            return "leave-one-site-out"
        if selector in ("metric", "scheme"):
            return _NAMES.get(value, str(value).replace("_", "-"))
        return super().label(selector, value)

    def headline(self) -> pd.DataFrame:
        summary = self.run.table("summary")
        if self.experiment.scope == "halves":
            observed = summary["condition"] == "observed"
            shuffled = summary["metric"].where(observed, "chance " + summary["metric"])
            metrics = ["auc", "r", "chance r", "icc_within", "icc"]
            return self.wide(summary.assign(metric=shuffled), [*KEY, "scheme"], metrics)
        seconds = [f"{value:.3g}" for value in self.run.table("timings")["median_seconds"]]
        return super().headline().assign(**{"s per fit": seconds})

    @property
    def key(self) -> str:
        if "chance" not in self.options("condition"):
            return super().key
        return f"{super().key} Pooled folds also show chance, the r of a shuffled target."

    @cached_property
    def observed(self) -> pd.DataFrame:
        """Of the first scheme of folds that is tested, or else of the first."""
        rows = self._observed_schemes
        folds = rows[rows["scheme"] != "half_split"] if self.experiment.in_halves else rows
        schemes = [*folds.dropna(subset="p")["scheme"], *folds["scheme"], *rows["scheme"]]
        return matching(rows, scheme=schemes[:1])

    @property
    def _observed_schemes(self) -> pd.DataFrame:
        return self.rows({}, self.run.table("summary"), condition="observed")

    def findings(self, lead: Lead) -> list[str]:
        lines, metrics = [], self.accuracy_metrics(lead.key["target"])
        rows = self.rows(lead.key, self._observed_schemes)
        folds = rows[rows["scheme"] != "half_split"]
        for scheme, own in (rows if folds.empty else folds).groupby("scheme", sort=False):
            claims = self.claims(lead, *metrics, "icc", rows=own)
            for within in matching(own, metric="icc_within")["mean"].dropna():
                claims.append(
                    f"Folds agree at ICC {number(within)}, but they share their subjects; the "
                    "raw ICC is between independent people."
                )
            lines += [f"{self.label('scheme', scheme)}: {line}" for line in claims]
        (scheme,) = self.observed["scheme"].unique()
        return lines + self.other_candidates(lead) + self.about_predictions(lead, scheme=scheme)

    def views(self) -> list[View]:
        where = ("target", "sample_size", "connectome")
        caption = "Each model's accuracy in held-out subjects: its range, quartiles and median."
        accuracy = View("Accuracy", ("metric", *where), self._accuracy, ACCURACY, caption=caption)
        if self.experiment.scope == "cohort":
            time = View("Fitting time", where, self._time, caption="The time to tune and fit once.")
            return [accuracy, time, *self.prediction_views()]
        caption = (
            "The agreement of raw weights between folds, which share subjects (within-sample), "
            "and between separate halves (out-of-sample): its range, quartiles and median."
        )
        within = View(
            "Within and out of sample", ("model", *where), self._reliability, caption=caption
        )
        return [within, accuracy, *self.prediction_views()]

    def design(self) -> str:
        return f"{self._resampling()} {self.design_of_predictions()}".strip()

    def _resampling(self) -> str:
        experiment = self.experiment
        if experiment.scope == "cohort":
            words = self.resampling_words(experiment.folds[0], experiment.test_share)
            return f"Accuracy was estimated by {words}."
        schemes = " and ".join(
            self.label("scheme", k if k == "loo" else f"{k}_fold") for k in experiment.folds
        )
        sizes = self.sizes_in_words(
            lambda size: experiment.per_half(size).removesuffix(" per half")
        )
        return (
            f"We drew {counted(self.repeats, 'random pair')} of halves of {sizes} subjects, and "
            f"ran {schemes} cross-validation inside each half{self.keeping_groups}. Within-sample "
            "reliability was ICC(1,1) across the folds' z-scored weights (Shrout & Fleiss 1979), "
            "and out-of-sample reliability the ICC of the two halves' average weights, following "
            f"Tian & Zalesky (2021). {self._accuracy_words()}"
        )

    def _accuracy_words(self) -> str:
        if not self.run.has_methods(FOLD_ACCURACY):
            return "Accuracy was computed on the pooled predictions of all folds."
        words = FOLD_ACCURACY.sentence
        if "chance" in self.options("condition"):
            words += (
                " Where a fold was too small for that or lacked a class, predictions were pooled "
                "after z-scoring them by each fold's training predictions, and the same was done "
                "for a shuffled target."
            )
        return words

    def _accuracy(self, choice: Choice) -> Distributions:
        rows = self.rows(choice)
        scheme = rows["scheme"].map(lambda name: self.label("scheme", name))
        scheme = scheme.where(rows["condition"] == "observed", scheme + ", chance")
        return replace(
            self.distributions(rows.assign(scheme=scheme), "model", "scheme"), style="box"
        )

    def _reliability(self, choice: Choice) -> Distributions:
        chart = self.distributions(
            self.rows(choice, metric=["icc", "icc_within"]), "scheme", "metric"
        )
        return replace(chart, value_label=METRICS["icc"], style="box")

    def _time(self, choice: Choice) -> Bars:
        rows, series = (
            self.named_columns(self.rows(choice, self.run.table("timings"))),
            {"median": "median_seconds"},
        )
        return bars("Tuning and fitting", "seconds per fold", rows, "model", series)
