"""What every kind's reporter provides, and the pieces that they share."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from relab_engine.charts import Chart, Distributions, Sample, number
from relab_engine.errors import some
from relab_engine.reports.audit import audit
from relab_engine.reports.claims import claim
from relab_engine.reports.design_words import DesignWords
from relab_engine.reports.glossary import GLOSSARY
from relab_engine.reports.naming import Naming
from relab_engine.reports.p_values import ESTABLISHED, NOT_ESTABLISHED, NOT_TESTED
from relab_engine.reports.results import KEY, METRICS, Choice, Results, matching
from relab_engine.reports.summary import fits, results_table, summary
from relab_engine.reports.verdict import Lead, across_targets, block, leads
from relab_engine.reports.views import Composite, Listing, NodeMap, View
from relab_engine.spec.experiments import Permuted

ACCURACY = ("auc", "balanced_accuracy", "r", "r2", "mae")
_MARKS = {ESTABLISHED: "*", NOT_ESTABLISHED: " ns", NOT_TESTED: " ?"}
_NO_CLAIM = ("dice", "detected", "icc_refit", "icc_haufe_refit")  # of tests, and of seeds
_SHORT = {
    "r": "r",
    "r2": "R²",
    "mae": "MAE",
    "auc": "AUC",
    "balanced_accuracy": "bal. acc.",
    "icc": "raw ICC",
    "icc_haufe": "Haufe ICC",
    "icc_within": "within ICC",
    "icc_refit": "refit ICC",
    "dice": "Dice",
}


class Reporter(Naming, DesignWords):
    """By default, it tells each model's accuracy."""

    # By the name of its CSV file, what builds each table.
    tables: ClassVar[dict[str, Callable[[Results], pd.DataFrame]]] = {
        "summary": summary,
        "results": results_table,
        "fits": fits,
        "audit": audit,
    }
    inner_tables: ClassVar[dict[str, Callable[[Results], pd.DataFrame]]] = {}  # never written
    private_tables: ClassVar[dict[str, Callable[[Results], pd.DataFrame]]] = {}
    in_pieces: ClassVar[dict[str, Callable[[Results], Iterator[pd.DataFrame]]]] = {}  # if large
    glossary: ClassVar[dict[str, str]] = GLOSSARY
    map_tables: ClassVar[tuple[str, ...]] = ("regions", "edges")  # they show a dominating subject
    fits_models = True
    permuted_over = "over the whole cohort"
    spread = "Mean ± SD: the spread over splits."
    main_metrics = tuple(METRICS)  # that get a figure in the report

    @classmethod
    def table_names(cls, run: Results) -> list[str]:
        return list(cls.tables)

    def files(self) -> dict[str, bytes]:
        """Any others that a finished run holds, by their path within its folder."""
        return {}

    def listings(self) -> list[Listing]:
        return []

    def composites(self) -> list[Composite]:
        """The first is each target's main figure; without any, the first view is."""
        return []

    def node_maps(self) -> Iterator[NodeMap]:
        """For export as volumes."""
        return iter(())

    def leading(self) -> dict[str, Choice]:
        """For each target, the result that the verdict speaks of."""
        return {lead.key["target"]: lead.key for lead in self._leads}

    @cached_property
    def _leads(self) -> list[Lead]:
        return leads(self.observed)

    def headline(self) -> pd.DataFrame:
        """The main numbers, as text."""
        return self.wide(self.observed, KEY, list(ACCURACY))

    def verdict(self, choice: Choice) -> list[str]:
        """A block of lines for each target; for all of them, where nothing is chosen."""
        chosen = leads(self.rows(choice, self.observed)) if choice else self._leads
        blocks = [block(self._heading(lead), self.findings(lead)) for lead in chosen]
        if choice:
            return blocks
        return [*blocks, *across_targets(self.observed, chosen, self.name)]

    def whole_verdict(self) -> list[str]:
        terms = list(self.terms().values())
        return [*self.verdict({}), *([block("How to read this", terms)] if terms else [])]

    @cached_property
    def observed(self) -> pd.DataFrame:
        """The rows of summary.csv that the verdict chooses from."""
        return self.rows({"copy": 0}, self.run.table("summary"), condition="observed")

    def findings(self, lead: Lead) -> list[str]:
        """The lines of a target's block."""
        lines = self.claims(lead, *self.accuracy_metrics(lead.key["target"]))
        return [*lines, *self.other_candidates(lead)]

    def claims(self, lead: Lead, *metrics: str, rows: pd.DataFrame | None = None) -> list[str]:
        rows = self.rows(lead.key, self.observed if rows is None else rows)
        by_metric = {row["metric"]: row for row in rows.to_dict("records")}
        return [
            claim(self.run, self.metric_in_words(name, lead.key["target"]), by_metric[name])
            for name in metrics
            if name in by_metric
        ]

    def other_candidates(self, lead: Lead) -> list[str]:
        if lead.n_candidates < 2 or not lead.n_established:
            return []
        name = self.metric_in_words(lead.metric, lead.key["target"])
        return [f"{name} is established for {lead.n_established} of the {lead.n_candidates}."]

    def accuracy_metrics(self, target: str) -> tuple[str, ...]:
        return ("auc", "balanced_accuracy") if self.target_facts[target]["positive"] else ("r",)

    def _heading(self, lead: Lead) -> str:
        connectome, size, target, model = lead.key.values()
        model = self.name(model)
        if lead.n_candidates > 1:
            model += f" (best of {lead.n_candidates} on these results)"
        where = f"{self.name(connectome)}, {model}, {self.label('sample_size', size)}"
        return f"{self.with_positive_class(target)}: {where}"

    def terms(self) -> dict[str, str]:
        """What the verdict's words mean, in brief."""
        terms: dict[str, str] = {}
        if not self.experiment.targets:
            return terms
        if self.observed["null_high"].notna().any():
            terms["established"] = (
                "Established means q ≤ 0.05, adjusted across models. Chance reaches the 95th "
                "percentile of permuted targets."
            )
        if any(self.kind_of_r(target) == "residual" for target in self.target_facts):
            confounds = some(map(self.name, self.confounds_of()), 8)
            terms["residual r"] = (
                f"Residual r is of what the confounds ({confounds}) leave of the target."
            )
        if any(lead.n_candidates > 1 for lead in self._leads):
            terms["best"] = (
                "A model that is chosen as the best on these results is flattered by that."
            )
        return terms

    def views(self) -> list[View]:
        selectors = ("metric", "target", "sample_size", "connectome")
        caption = "Each model's accuracy in held-out subjects, as its spread over the test sets."
        return [View("Accuracy", selectors, self.spread_by("condition"), ACCURACY, caption=caption)]

    def spread_by(self, series: str, **only: Any) -> Callable[[Choice], Distributions]:
        """Builds a chart of the chosen metric, with a row for each model."""
        return lambda choice: self.distributions(self.rows(choice, **only), "model", series)

    def distributions(
        self, rows: pd.DataFrame, row: str, series: str, title: str = "Spread over splits"
    ) -> Distributions:
        groups: dict[tuple[Any, Any], list[float]] = {}
        for a, b, value in zip(
            *(rows[name].tolist() for name in (row, series, "value")), strict=True
        ):
            groups.setdefault((a, b), []).append(value)
        samples = [
            Sample(self.label(row, a), self.label(series, b), np.array(values, float))
            for (a, b), values in groups.items()
        ]
        first = (rows["metric"].iloc[0], rows["target"].iloc[0]) if len(rows) else ("", "")
        return Distributions(title, self.axis_label(*first), row, samples)

    @property
    def key(self) -> str:
        """To the headline table."""
        sizes = self.options("sample_size")
        parts = [self.spread]
        if self.experiment.in_halves and len(sizes) == 1:
            parts.insert(0, f"{self.label('sample_size', sizes[0])}.")
        if isinstance(self.experiment, Permuted):
            parts.insert(0, "* established (q ≤ 0.05), ns not established, ? not tested.")
        if kinds := sorted(set(map(self.kind_of_r, self.target_facts)) - {""}):
            parts.append(f"With confounds, r is {' or '.join(kinds)}.")
        return " ".join(parts)

    def about(self, view: str, choice: Choice) -> list[str]:
        """The sentences to show above a view."""
        return self.verdict({name: choice[name] for name in KEY if name in choice})

    def chart(self, view: View, choice: Choice, private: bool = False) -> Chart:
        """Titled with what it shows. An open selector takes its first option."""
        full = self.completed(view, choice)
        shows_subjects = private and view.points and self.run.private.tables
        chart = (view.points if shows_subjects and view.points else view.build)(full)
        lone = ["metric", "connectome"] if len(self.options("connectome")) < 2 else ["metric"]
        named = [self.label(name, value) for name, value in full.items() if name not in lone]
        return replace(chart, title=f"{chart.title}: {', '.join(named)}" if named else chart.title)

    def wide(self, table: pd.DataFrame, keys: list[str], metrics: list[str]) -> pd.DataFrame:
        """A column of "mean ± SD" for each metric. A lone connectome or size is left out."""
        table = matching(table, metric=metrics)
        text = table["mean"].map(number).astype(str)
        text += ("±" + table["sd"].map(number).astype(str)).where(table["sd"].notna(), "")
        if "standing" in table and isinstance(self.experiment, Permuted):
            claimed = table["mean"].notna() & ~table["metric"].isin(_NO_CLAIM)
            text += table["standing"].map(_MARKS).where(claimed).fillna("").astype(str)
        if "n_undefined" in table:
            total = (table["n"] + table["n_undefined"]).astype(str)
            share = " (" + table["n"].astype(str) + " of " + total + ")"
            text += share.where((table["n_undefined"] > 0) & (table["n"] > 0), "")
        rows = table[keys].drop_duplicates()
        for metric in (name for name in metrics if (table["metric"] == name).any()):
            cells = table[keys].assign(**{self.metric_name(metric, _SHORT): text})
            rows = rows.merge(cells[table["metric"] == metric], "left", keys)
        constant = [key for key in keys if key in KEY[:2] and rows[key].nunique() == 1]
        if self.experiment.in_halves:
            times = "2x~" if self.experiment.split_by == "site" else "2x"
            rows["sample_size"] = [f"{size} ({times}{size // 2})" for size in rows["sample_size"]]
        return (
            self.named_columns(rows.drop(columns=constant))
            .rename(columns={"sample_size": "size"})
            .fillna("")
            .astype(str)
        )
