"""A saved model in another cohort, told."""

from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd
from scipy.special import ndtr

from relab_engine.charts import Bars, Distributions, Sample, number
from relab_engine.errors import some
from relab_engine.facts import SAMPLE
from relab_engine.kinds.apply.spec import Apply
from relab_engine.kinds.apply.stored import APPLIED, AppliedModel
from relab_engine.reports.predicting import PredictingReporter
from relab_engine.reports.predictions import intervals
from relab_engine.reports.reporter import ACCURACY
from relab_engine.reports.results import Choice, Results, matching
from relab_engine.reports.summary import summary
from relab_engine.reports.verdict import Lead, block
from relab_engine.reports.views import View
from relab_engine.saved.model import MOST_MISSING, About
from relab_engine.studies.bootstrap import N_SAMPLES

_ONE_SIDED_Z = 1.645


def power(r: float | None, n_subjects: int) -> float:
    """Of a one-sided test at 0.05, if r holds in the new cohort (Rosenblatt et al. 2024)."""
    if r is None:
        return np.nan
    return float(
        ndtr(np.arctanh(np.clip(r, -0.999999, 0.999999)) * np.sqrt(n_subjects - 3) - _ONE_SIDED_Z)
    )


def summary_with_intervals(run: Results) -> pd.DataFrame:
    everyone = matching(intervals(run), column="")[["metric", "low", "high"]]
    table = (
        summary(run)
        .astype({"metric": str})
        .merge(everyone.astype({"metric": str}), "left", "metric")
    )
    table["cross_validated"] = table["power"] = np.nan
    for applied in run.records(APPLIED) if len(table) else ():
        accuracy = About.model_validate_json(applied["about"]).accuracy
        table["cross_validated"] = table["metric"].map(accuracy).astype(float)
        table.loc[table["metric"] == "r", "power"] = power(accuracy.get("r"), applied["scored"])
    return table


class ApplyReporter(PredictingReporter):
    experiment: Apply
    tables: ClassVar = {
        name: build for name, build in PredictingReporter.tables.items() if name != "fits"
    } | {"summary": summary_with_intervals}
    fits_models = False
    spread = ""

    @classmethod
    def table_names(cls, run: Results) -> list[str]:
        return list(cls.tables) if run.spec.experiment.targets else ["audit"]

    def headline(self) -> pd.DataFrame:
        if self.experiment.targets:
            return super().headline()
        row = {"target": self._applied["target"], "model": self._about.model}
        return pd.DataFrame([row | {"predicted": f"{self._n_subjects:,} subjects"}])

    @property
    def key(self) -> str:
        return " ".join(super().key.split()) if self.experiment.targets else ""

    def verdict(self, choice: Choice) -> list[str]:
        if self.experiment.targets:
            return super().verdict(choice)
        target, (connectome,) = self._applied["target"], self.run.spaces
        heading = f"{target}: {connectome}, {self._about.model}, n = {self._n_subjects:,}"
        if overlap := self._applied.get("overlap"):
            lines = [
                f"Accuracy: not tested, as the model was fitted on about {overlap:,} of these "
                "subjects, which would flatter it.",
                "To test it, leave them out with include, and run this in another folder.",
            ]
        else:
            lines = [f"Accuracy: not tested, as this cohort lacks {target}."]
        lines.append("The predictions are in private/predictions.csv.")
        return [block(heading, lines)]

    def findings(self, lead: Lead) -> list[str]:
        metrics, applied = self.accuracy_metrics(lead.key["target"]), self._applied
        rows = {row["metric"]: row for row in self.observed.to_dict("records")}
        lines = self.claims(lead, *metrics)
        first = rows[metrics[0]]
        if pd.notna(first["low"]):
            lines.append(
                f"Its 95% interval is {number(first['low'])} to {number(first['high'])}; in the "
                f"model's own {self._about.n_subjects:,} subjects, cross-validation gave "
                f"{number(first['cross_validated'])}."
            )
        if pd.notna(chance := rows["r"]["power"]):
            share = "over 99%" if chance > 0.99 else f"{chance:.0%}"
            lines.append(
                f"This cohort had {share} power to find the model's cross-validated r of "
                f"{number(rows['r']['cross_validated'])}."
            )
        if applied["unseen_sites"]:
            lines.append("Sites that the model never saw are each scored within themselves.")
        return lines + self.about_predictions(lead)

    def kind_of_r(self, target: str) -> str:
        if self._about.classes:
            return super().kind_of_r(target)
        return "residual" if self._about.is_residual else ""

    @property
    def scores_within_sites(self) -> bool:
        return bool(self._applied["unseen_sites"])

    def views(self) -> list[View]:
        if not self.experiment.targets:
            caption = "The spread of the predictions over the subjects."
            return [View("Predictions", (), self._nothing, points=self._spread, caption=caption)]
        return [
            View(
                "Accuracy",
                ("metric", "target"),
                self._accuracy,
                ACCURACY,
                caption="The saved model's accuracy in this cohort, beside that in its own.",
            ),
            *self.prediction_views(),
        ]

    def design(self) -> str:
        about, applied = self._about, self._applied
        confounds = [confound.name for confound in about.confounds]
        removed = f", and with the effects of {some(confounds, 1000)} that were fitted there"
        sentences = [
            f"We applied a model of {about.target}, which was {about.description}, with the "
            f"weights that it had from {about.n_subjects:,} training subjects"
            f"{removed if confounds else ''}."
        ]
        if overlap := applied.get("overlap"):
            sentences.append(
                f"About {overlap:,} of those were also in this cohort, so accuracy was not scored."
            )
        if applied["filled"]:
            sentences.append(
                f"Missing {about.unit}s ({applied['filled']:.2%} of values) took their training "
                f"mean, in subjects who lacked at most {MOST_MISSING:.0%}."
            )
        if not self.experiment.targets:
            return " ".join(sentences)
        if applied["unseen_sites"]:
            sentences.append(
                "Within each site that the model never saw, observed and predicted values were "
                "centred before scoring."
            )
        sentences.append(
            f"Accuracy was scored in {applied['scored']:,} subjects, with a 95% interval from "
            f"{N_SAMPLES} bootstrap samples of {'families' if self.has_relatives else 'subjects'}. "
            "Power was that of a one-sided test at the model's cross-validated r (Rosenblatt et "
            "al. 2024)."
        )
        return " ".join([*sentences, self.design_of_predictions(averaged=False)]).strip()

    @cached_property
    def _applied(self) -> AppliedModel:
        return self.run.records(APPLIED)[0]

    @cached_property
    def _about(self) -> About:
        return About.model_validate_json(self._applied["about"])

    @property
    def _n_subjects(self) -> int:
        return self.run.records(SAMPLE)[0]["subjects"]

    def _accuracy(self, choice: Choice) -> Bars:
        columns = ["mean", "cross_validated", "null_high", "low", "high"]
        rows = self.rows(choice, self.observed)[columns].to_numpy(float)
        values, (low, high) = (
            (rows[0, :3], rows[0, 3:]) if len(rows) else (np.full(3, np.nan), (0, 0))
        )
        interval = np.r_[low, values[1:]], np.r_[high, values[1:]]
        labels = ["this cohort", "its own, cross-validated", "chance reaches"]
        axis = self.axis_label(choice["metric"], choice["target"])
        return Bars(
            "Accuracy", axis, "cohort", labels, {"value, and 95% interval": values}, interval
        )

    def _nothing(self, choice: Choice) -> Distributions:
        return Distributions("Predictions", self._applied["target"], "", [])

    def _spread(self, choice: Choice) -> Distributions:
        sample = Sample("", "subjects", self.run.table("predictions")["predicted"].to_numpy(float))
        return Distributions(
            "Predictions", f"Predicted {self._applied['target']}", "", [sample], "histogram"
        )
