"""What a run's targets, classes and metrics are called in print."""

from functools import cached_property
from typing import Any

import pandas as pd

from relab_engine.data.ids import plain_name
from relab_engine.facts import SITES, TARGETS, TargetFacts
from relab_engine.reports.labels import Labels
from relab_engine.reports.results import KEY, METRICS
from relab_engine.reports.selectors import Selectors


class Naming(Selectors):
    @cached_property
    def name(self) -> Labels:
        """Gives the printed name of a target, a column, a model, a connectome or a network."""
        return Labels(self.run.spec)

    def label(self, selector: str, value: Any) -> str:
        if selector == "sample_size" and value and self.experiment.in_halves:
            return f"n = {value:,} ({self.experiment.per_half(value)})"
        if selector == "sample_size" and value:
            return f"n = {value:,}"
        if selector == "scheme":
            return str(value).replace("_", "-")
        if selector in ("target", "model", "connectome"):
            return self.name(value)
        return {"raw": "raw", "haufe": "Haufe"}[value] if selector == "weights" else str(value)

    def subject_of(self, row: Any) -> str:
        """Names a result, leaving out what does not vary."""
        varying = [name for name in KEY[:2] if name in row and len(self.options(name)) > 1]
        return ", ".join(self.label(name, row[name]) for name in ("target", *varying, "model"))

    def named_columns(self, table: pd.DataFrame) -> pd.DataFrame:
        present = table.columns.intersection(["connectome", "target", "model", "network"])
        return table.assign(**{column: table[column].map(self.name) for column in present})

    @cached_property
    def target_facts(self) -> dict[str, TargetFacts]:
        return {row["target"]: row for row in self.run.records(TARGETS)}

    def classes(self, target: str) -> tuple[str, str] | None:
        """As they are printed, the negative one first."""
        facts = self.target_facts[target]
        if not facts["positive"]:
            return None
        return self.name.of_class(target, facts["negative"]), self.name.of_class(
            target, facts["positive"]
        )

    def signed(self, quantity: str, target: str) -> str:
        """For a scale."""
        classes = self.classes(target)
        return f"{quantity} (positive: {classes[1]})" if classes else quantity

    def direction(self, target: str) -> str:
        if classes := self.classes(target):
            return (
                f"Positive values point to class {classes[1]}, and negative ones to {classes[0]}."
            )
        return f"Positive values point to higher {self.name(target)}."

    def with_positive_class(self, target: str) -> str:
        classes = self.classes(target)
        return self.name(target) + (f" (positive class {classes[1]})" if classes else "")

    def confounds_of(self, target: str | None = None) -> list[str]:
        """With the site last. By default, of all targets."""
        sites = [row["column"] for row in self.run.records(SITES)[:1]]
        taken = {plain_name(name) for name in sites}
        named = [name for name in self.experiment.confounds if plain_name(name) not in taken]
        return [name for name in named + sites if plain_name(name) != plain_name(target or "")]

    def kind_of_r(self, target: str) -> str:
        """Whether the confounds have been taken out of it."""
        confounds = self.confounds_of(target)
        binary = bool(self.target_facts[target]["positive"])
        if confounds and binary:
            return "partial"
        removed = self.experiment.preparation(binary, True).confounds_from_target
        return "residual" if confounds and removed else ""

    @property
    def scores_within_sites(self) -> bool:
        return self.experiment.split_by == "site"

    def metric_name(self, metric: str, names: dict[str, str] = METRICS) -> str:
        within = self.scores_within_sites and metric in ("r2", "mae")
        return names.get(metric, metric) + " within site" * within

    def metric_in_words(self, metric: str, target: str) -> str:
        if metric == "r":
            return f"{self.kind_of_r(target).capitalize()} r" if self.kind_of_r(target) else "r"
        return self.metric_name(metric, METRICS | {"auc": "AUC", "r2": "R²"})

    def axis_label(self, metric: str | None, target: str | None) -> str:
        kind = self.kind_of_r(target) if target and metric == "r" else ""
        return f"Accuracy ({kind} r)" if kind else self.metric_name(metric or "")
