"""The replication, told. What holds across cohorts never stands without what holds within them."""

from functools import cached_property
from typing import Any

import pandas as pd

from relab_engine.charts import Distributions, number
from relab_engine.facts import SITES
from relab_engine.kinds.replication.spec import Replication
from relab_engine.kinds.replication.stored import ACROSS, COHORT_SIZES, WITHIN
from relab_engine.reports.design_words import counted
from relab_engine.reports.predicting import PredictingReporter
from relab_engine.reports.results import KEY, Choice, matching
from relab_engine.reports.verdict import Lead
from relab_engine.reports.views import View
from relab_engine.stats.icc import ICC_OF


class ReplicationReporter(PredictingReporter):
    experiment: Replication
    main_metrics = ("auc", "r", "icc", "icc_haufe")
    permuted_over = "within each cohort"

    @cached_property
    def observed(self) -> pd.DataFrame:
        return matching(self.run.table("summary"), scheme=ACROSS)

    @property
    def scores_within_sites(self) -> bool:
        return bool(self.run.records(SITES))

    def label(self, selector: str, value: Any) -> str:
        if selector == "sample_size" and value:
            return f"n = {value:,} ({value // 2:,} per fit)"
        return super().label(selector, value)

    def headline(self) -> pd.DataFrame:
        return self.wide(self.run.table("summary"), [*KEY, "scheme"], list(self.main_metrics))

    def findings(self, lead: Lead) -> list[str]:
        metrics = (*self.accuracy_metrics(lead.key["target"]), *ICC_OF.values())
        lines = [f"Across cohorts: {line}" for line in self.claims(lead, *metrics)]
        rows = self.rows(lead.key, self.run.table("summary"), metric=[metrics[0], *ICC_OF.values()])
        for scheme, which in zip(WITHIN, ("first", "second"), strict=True):
            values = [
                f"{self.metric_in_words(row['metric'], row['target'])} {number(row['mean'])} "
                f"({row['standing']})"
                for row in matching(rows, scheme=scheme).to_dict("records")
            ]
            lines += [f"Within the {which}: {', '.join(values)}."] if values else []
        directions = self.rows(lead.key, scheme=ACROSS, metric=metrics[0]).groupby("half")["value"]
        if len(means := directions.mean()) == 2:
            name = self.metric_in_words(metrics[0], lead.key["target"])
            lines.append(
                f"{name} is {number(means.iloc[0])} from the first cohort to the second, and "
                f"{number(means.iloc[1])} the other way."
            )
        return lines + self.other_candidates(lead)

    def views(self) -> list[View]:
        where = ("metric", "target", "sample_size", "connectome")
        caption = "The spread over repeats, from one cohort to the other and within each."
        return [
            View("Across and within", where, self._by_scheme, caption=caption),
            *self.prediction_views(),
        ]

    def design(self) -> str:
        sizes = {(row["first"], row["second"]) for row in self.run.records(COHORT_SIZES)}
        cohorts = "two cohorts"
        if len(sizes) == 1:
            cohorts += " of {:,} and {:,}".format(*sizes.pop())
        training = self.sizes_in_words(lambda size: f"{size // 2:,}")
        sentences = [
            f"The subjects were {cohorts}, analysed on the features that both had.",
            f"In {counted(self.repeats, 'repeat')}, we drew {training} subjects from each cohort"
            f"{self.keeping_groups}, fitted each draw, and tested it on the other.",
            "The reliability of a map was the intraclass correlation of the two fits' z-scored "
            "maps (Tian & Zalesky 2021).",
            "The same was done with two halves of that size within each cohort.",
        ]
        if self.scores_within_sites:
            sentences.append(
                "Across cohorts, observed and predicted values were centred within each test site."
            )
        return " ".join([*sentences, self.design_of_predictions()]).strip()

    def _by_scheme(self, choice: Choice) -> Distributions:
        return self.distributions(self.rows(choice), "model", "scheme")
