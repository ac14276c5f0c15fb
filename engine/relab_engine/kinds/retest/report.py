"""The retest study, told."""

from functools import cached_property

import numpy as np
import pandas as pd

from relab_engine.charts import Bars, Curve, Curves, number
from relab_engine.kinds.retest.spec import Retest
from relab_engine.kinds.retest.tables import association, retest
from relab_engine.reports.charting import bars
from relab_engine.reports.reporter import Reporter
from relab_engine.reports.results import METRICS, Choice
from relab_engine.reports.verdict import Lead, block
from relab_engine.reports.views import View

_WHICH = ("model", "connectome")

_AVERAGING = {"single": "r_single", "average": "r_average", "Spearman-Brown": "r_expected"}


class RetestReporter(Reporter):
    tables = Reporter.tables | {"retest": retest, "association": association}
    experiment: Retest
    spread = "ICC(2,1) and retest r are of the retested; r and R² are mean accuracies in n."

    def headline(self) -> pd.DataFrame:
        rows = self.named_columns(self.run.table("retest"))
        names = ["connectome", "target", "model"][int(rows["connectome"].nunique() < 2) :]
        table = rows[names].assign(retested=rows["retested"])
        table["ICC (95%)"] = [
            f"{number(a)} ({number(b)} to {number(c)})"
            for a, b, c in rows[["icc", "icc_low", "icc_high"]].to_numpy()
        ]
        table["retest r"], table["n"] = rows["retest_r"].map(number), rows["sample_size"]
        for heading, name in (("r", "r"), (self.metric_name("r2", {"r2": "R²"}), "r2")):
            table[heading] = rows[name].map(number)
        return table.astype(str)

    @cached_property
    def observed(self) -> pd.DataFrame:
        return self.rows({"measure": "first"}, self.run.table("summary"))

    def findings(self, lead: Lead) -> list[str]:
        lines = super().findings(lead)
        for row in self.rows(lead.key, self.run.table("retest")).to_dict("records"):
            lines.append(
                f"Retest ICC {number(row['icc'])} (95% interval {number(row['icc_low'])} to "
                f"{number(row['icc_high'])}), in the {row['retested']:,} who were retested."
            )
            which = lead.key | {"sample_size": self.options("sample_size"), "measure": "average"}
            for size in self.rows(which, self.run.table("summary"), metric="r")["sample_size"]:
                single, average, expected = (number(row[name]) for name in _AVERAGING.values())
                lines.append(
                    f"Averaging takes r from {single} to {average} in {size:,} subjects; "
                    f"Spearman-Brown expects {expected}."
                )
        return lines

    def verdict(self, choice: Choice) -> list[str]:
        return [block("Across phenotypes", self._associations(choice)), *super().verdict(choice)]

    def _associations(self, choice: Choice) -> list[str]:
        chosen = {name: choice[name] for name in _WHICH if name in choice}
        lines = []
        pairs = self.rows(chosen, self.run.table("association"), reliability="icc", metric="r")
        for row in pairs.to_dict("records"):
            name, r = (
                f"{self.name(row['connectome'])}, {self.name(row['model'])}",
                number(row["correlation"]),
            )
            finding = (
                f"across {row['phenotypes']} phenotypes, accuracy correlates with retest ICC at "
                f"{r} (not tested)"
            )
            if np.isnan(row["correlation"]):
                finding = "relating accuracy to reliability takes three phenotypes or more"
            lines.append(f"{name}: {finding}.")
        return lines

    def views(self) -> list[View]:
        views = [
            View(
                "Accuracy and retest ICC",
                ("metric", *_WHICH),
                self._scatter,
                ("r", "r2"),
                caption="Each phenotype's accuracy, against its agreement with its own retest.",
            ),
            View(
                "Retest reliability",
                (),
                self._reliabilities,
                caption="How well each phenotype agrees with its own retest.",
            ),
            View(
                "Gain from averaging",
                _WHICH,
                self._averaging,
                caption="Accuracy for one measurement and for their mean, and what "
                "Spearman and Brown's formula expects.",
            ),
        ]
        return views if self.experiment.average else views[:2]

    def design(self) -> str:
        experiment = self.experiment
        resampling = self.resampling_words(experiment.folds, experiment.test_share)
        averaged = " Among subjects with every measurement, we also predicted their mean."
        return (
            "Following Gell et al. (2024), each phenotype's test-retest reliability was its "
            "ICC(2,1) (Shrout & Fleiss 1979) and its Pearson correlation between occasions. Its "
            f"accuracy was estimated in all subjects who had it, by {resampling}."
            f"{averaged if experiment.average else ''}"
        )

    def _scatter(self, choice: Choice) -> Curves:
        rows, metric = self.rows(choice, self.run.table("retest")), choice["metric"] or "r"
        x, y = rows[["icc", metric]].to_numpy(float).T
        points = Curve(
            "phenotypes", x, y, style="points", labels=list(map(self.name, rows["target"]))
        )
        return Curves(
            "Each phenotype", "Retest reliability, ICC(2,1)", self.metric_name(metric), [points]
        )

    def _reliabilities(self, choice: Choice) -> Bars:
        rows = (
            self.run.table("retest").drop_duplicates("target").sort_values("icc", ascending=False)
        )
        series = {"ICC(2,1)": "icc", "retest r": "retest_r"}
        return bars(
            "Test-retest reliability", "Reliability", self.named_columns(rows), "target", series
        )

    def _averaging(self, choice: Choice) -> Bars:
        rows = self.named_columns(self.rows(choice, self.run.table("retest")))
        return bars("Subjects with every measurement", METRICS["r"], rows, "target", _AVERAGING)
