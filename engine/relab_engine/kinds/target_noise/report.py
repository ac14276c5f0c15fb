"""The target-noise study, told."""

import numpy as np
import pandas as pd

from relab_engine.charts import Curves, Distributions, number
from relab_engine.kinds.target_noise.spec import TargetNoise
from relab_engine.reports.charting import mean_curve
from relab_engine.reports.reporter import Reporter
from relab_engine.reports.results import KEY, Choice, Results, matching
from relab_engine.reports.summary import describe
from relab_engine.reports.verdict import Lead
from relab_engine.reports.views import View

_ORDER = ("r2", "r", "mae", "icc", "icc_haufe")
_AXES = {
    "corrected": "Reliability of the target",
    "uncorrected": "Reliability, as a share of the measured target's",
}


def noise(run: Results) -> pd.DataFrame:
    """At each reliability, the spread of the copies' mean values."""
    copies = matching(run.table("summary"), condition="observed").rename(columns={"mean": "value"})
    copies = copies.reindex(columns=[*KEY, "reliability", "copy", "metric", "value"])
    table = describe(
        copies.assign(measured=copies["copy"] == 0), [*KEY, "reliability", "measured", "metric"]
    )
    table["uncorrected"] = table["reliability"] / table.groupby(KEY)["reliability"].transform("max")
    return run.ordered(
        table, ["measured", "uncorrected", "n", "n_undefined", "mean", "sd", "median"]
    )


class TargetNoiseReporter(Reporter):
    tables = Reporter.tables | {"noise": noise}
    experiment: TargetNoise
    spread = "Mean ± SD over the noisy copies."

    def headline(self) -> pd.DataFrame:
        levels = self.run.table("noise")
        named: pd.Series = levels["reliability"].map("{:g}".format) + np.where(
            levels["measured"], " (measured)", ""
        )
        return self.wide(
            levels.assign(reliability=named), [*KEY, "reliability"], ["r2", "r", "mae", "icc"]
        )

    def findings(self, lead: Lead) -> list[str]:
        lines = self.claims(lead, "r", "icc")
        rows = self.rows(lead.key, self.run.table("noise"))
        for metric in ("r2", "icc"):
            if len(levels := matching(rows, metric=metric).to_dict("records")) > 1:
                first, last = levels[0], levels[-1]
                lines.append(
                    f"As reliability falls from {first['reliability']:g} to "
                    f"{last['reliability']:g}, {self.metric_in_words(metric, first['target'])} "
                    f"goes from {number(first['mean'])} to {number(last['mean'])}."
                )
        return lines

    def views(self) -> list[View]:
        which = ("metric", "target", "model", "sample_size")
        return [
            View(
                "Mean and 2 SD",
                (*which, "scale"),
                self._curves,
                _ORDER,
                caption="The mean over noisy copies of the target, at each reliability.",
            ),
            View(
                "Spread over copies",
                (*which, "connectome", "scale"),
                self._violins,
                _ORDER,
                caption="The spread over noisy copies of the target, at each reliability.",
            ),
        ]

    def options(self, selector: str, view: View | None = None) -> list[object]:
        options = super().options(selector, view)
        has_baseline = any(value < 1 for value in self.experiment.baseline_reliability.values())
        return options[:1] if selector == "scale" and not has_baseline else options

    def design(self) -> str:
        experiment = self.experiment
        levels = ", ".join(f"{level:g}" for level in experiment.reliabilities)
        resampling = self.resampling_words(experiment.folds, experiment.test_share)
        halves = (
            " The reliability of the weights was their ICC between independent "
            "halves (Tian & Zalesky 2021)."
        )
        return (
            f"Following Gell et al. (2024), we made {experiment.copies} noisy copies of each "
            f"target at each reliability ({levels}), with the target's mean and SD and a "
            "correlation with it of the square root of that reliability over the measured one. "
            f"Accuracy was estimated by {resampling}.{halves if experiment.weight_icc else ''}"
        )

    def _copies(self, choice: Choice) -> pd.DataFrame:
        """Each copy's mean over its splits."""
        rows = self.rows(choice, self.run.table("summary")).rename(columns={"mean": "value"})
        if choice["scale"] == "uncorrected":
            rows["reliability"] /= rows["reliability"].max()
        return rows

    def _curves(self, choice: Choice) -> Curves:
        groups = self._copies(choice | {"condition": "observed"}).groupby("connectome", sort=False)
        curves = [mean_curve(self.name(name), levels, "reliability") for name, levels in groups]
        axes = _AXES[choice["scale"]], self.axis_label(choice["metric"], choice["target"])
        return Curves("Noisy copies", *axes, curves, band="± 2 SD over copies")

    def _violins(self, choice: Choice) -> Distributions:
        rows = self._copies(choice)
        level: pd.Series = rows["reliability"].map("{:.3g}".format) + np.where(
            rows["copy"], "", " measured"
        )
        level = level.mask(rows["condition"] == "chance", "chance")
        rows = rows.assign(reliability=level, series="each copy's mean")
        return self.distributions(rows, "reliability", "series", "By reliability")
