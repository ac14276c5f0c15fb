"""The learning curve, told."""

import pandas as pd

from relab_engine.charts import Curves, number
from relab_engine.kinds.learning_curve.spec import LearningCurve
from relab_engine.reports import planner_views
from relab_engine.reports.charting import mean_curve
from relab_engine.reports.design_words import counted
from relab_engine.reports.reporter import ACCURACY, Reporter
from relab_engine.reports.results import Choice
from relab_engine.reports.summary import describe
from relab_engine.reports.verdict import Lead
from relab_engine.reports.views import View


class LearningCurveReporter(Reporter):
    tables = Reporter.tables | planner_views.PLANNER_TABLES
    experiment: LearningCurve

    def headline(self) -> pd.DataFrame:
        levels = ["reliability"] if self.experiment.reliabilities else []
        keys = ["connectome", "target", "model", *levels, "sample_size"]
        table = self.run.ordered(describe(self.results, [*keys, "metric"]), ["mean", "sd"])
        return self.wide(table, keys, list(ACCURACY))

    def findings(self, lead: Lead) -> list[str]:
        target, lines = lead.key["target"], super().findings(lead)
        every_size = lead.key | {"sample_size": self.sizes_of(target)}
        if len(rows := self.rows(every_size, self.observed, metric=lead.metric)) > 1:
            first, last = rows.iloc[0], rows.iloc[-1]
            lines.append(
                f"{self.metric_in_words(lead.metric, target)} goes from {number(first['mean'])} "
                f"with {first['sample_size']:,} training subjects to {number(last['mean'])} with "
                f"{last['sample_size']:,}."
            )
        return lines + planner_views.answers(self, lead.key)

    def about(self, view: str, choice: Choice) -> list[str]:
        planned = planner_views.sentences(self, choice) if view == "Planner" else []
        return planned or super().about(view, choice)

    def views(self) -> list[View]:
        which = ("metric", "target", "model", "connectome")
        caption = "Mean accuracy in held-out subjects, as the training set grows."
        views = [View("Learning curve", which, self._curves, caption=caption)]
        return [*views, planner_views.view(self)] if self.compares_sizes else views

    def design(self) -> str:
        experiment = self.experiment
        sizes = self.sizes_in_words(lambda size: f"{size:,}", ", ")
        levels = ", ".join(f"{level:g}" for level in experiment.reliabilities)
        noisy = f" Each draw also had noisy copies of the target at reliabilities of {levels}."
        return (
            f"Following Gell et al. (2024), we drew {counted(self.repeats, 'test set')} of "
            f"{experiment.test_share:.0%} of subjects{self.keeping_groups}, and trained on "
            f"nested subsets of the rest ({sizes} subjects).{noisy if levels else ''}"
        )

    def _curves(self, choice: Choice) -> Curves:
        rows = self.rows(choice)
        groups = rows.groupby([rows["copy"] > 0, "reliability"], sort=False)
        curves = [
            mean_curve(f"reliability {level:g}" if noisy else "measured", draws, "sample_size")
            for (noisy, level), draws in groups
        ]
        axes = "Training subjects", self.axis_label(choice["metric"], choice["target"])
        return Curves("Learning curve", *axes, curves, log_x=True, band="± 2 SD over draws")
