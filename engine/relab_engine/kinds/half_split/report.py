"""The half-split study, told."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd

from relab_engine.charts import Chart, Curve, Curves, Distributions, HeatMap, number, p_text
from relab_engine.facts import NODES
from relab_engine.kinds.half_split.ladder import finest_level, ladder
from relab_engine.kinds.half_split.maps import WHICH, Maps
from relab_engine.kinds.half_split.spec import HalfSplit
from relab_engine.kinds.half_split.tables import (
    audit_with_likeness,
    consistency,
    representative_splits,
)
from relab_engine.reports import planner_views
from relab_engine.reports.brains import with_pictures
from relab_engine.reports.design_words import counted
from relab_engine.reports.p_values import ESTABLISHED, NOT_ESTABLISHED
from relab_engine.reports.predicting import PredictingReporter
from relab_engine.reports.results import KEY, METRICS, Choice, matching
from relab_engine.reports.summary import comparisons, has_valid_test
from relab_engine.reports.verdict import Lead
from relab_engine.reports.views import Composite, Listing, NodeMap, View
from relab_engine.reports.weights import edges, edges_by_map, regions, signed_node_maps
from relab_engine.stats.icc import ICC_OF
from relab_engine.stats.significance import ALPHA

_WHERE = ("target", "sample_size", "connectome")
_CAPTIONS = {
    "Observed and chance": "The spread of each model's results over the splits.",
    "Accuracy and reliability": "Accuracy, against the agreement of the two halves' maps.",
    "Sample sizes": "The spread over the splits, at each sample size.",
    "Connectomes": "The spread over the splits, for each set of features.",
    "Model agreement": "The mean agreement of two models' maps.",
    "Edges, nodes, networks": "The agreement of the halves' maps at each level, over the splits.",
}
_MEASURES = {
    "r": " Each half served once for training and once for testing.",
    "icc": (
        " The reliability of the weights was the intraclass correlation (ICC) "
        "of the two halves' z-scored weights."
    ),
    "icc_haufe": (
        " The reliability of Haufe maps (Haufe et al. 2014) was the ICC of the two halves' "
        "z-scored maps."
    ),
    "icc_nodes": " Maps were also compared as each node's sum.",
    "icc_networks": " Maps were also compared as means by network.",
    "icc_refit": (
        " For a model with randomness of its own, the first half was fitted again with another "
        "seed, and the ICC of the two fits was the ceiling of that reliability."
    ),
    "dice": " The overlap of the halves' significant edges was their Dice coefficient.",
}


class HalfSplitReporter(PredictingReporter):
    experiment: HalfSplit
    tables: ClassVar = {
        **PredictingReporter.tables,
        **planner_views.PLANNER_TABLES,
        "audit": audit_with_likeness,
        "comparisons": comparisons,
        "consistency": consistency,
        "regions": regions,
        "representative": representative_splits,
        "edges": edges,
    }
    in_pieces: ClassVar = {"edges": edges_by_map}
    main_metrics = ("auc", "r", "r2", "icc", "icc_haufe", "dice")

    def headline(self) -> pd.DataFrame:
        metrics = ["auc", "r", "icc", "icc_haufe", "balanced_accuracy", "icc_refit"]
        return self.wide(self.observed, KEY, [*metrics, "dice", "detected"])

    def findings(self, lead: Lead) -> list[str]:
        lines = self.claims(lead, *self.accuracy_metrics(lead.key["target"]), *ICC_OF.values())
        lines += finest_level(self._ladder(lead.key))
        for row in self.rows(lead.key, self.observed, metric="icc_refit").to_dict("records"):
            if row["n"]:
                lines.append(f"Two seeds on the same subjects agree at ICC {number(row['mean'])}.")
        lines += self.other_candidates(lead) + self.about_predictions(lead) + self._detections(lead)
        for change in self._changes(lead.key | {"metric": "icc"}, "sample_size"):
            lines.append(change[0].upper() + change[1:])
        return lines + planner_views.answers(self, lead.key)

    def about(self, view: str, choice: Choice) -> list[str]:
        if view == "Planner":
            return planner_views.sentences(self, choice)
        factor = {"Sample sizes": "sample_size", "Connectomes": "connectome"}.get(view)
        lines = [
            f"{self.name(choice['target'])}, {self.name(model)}: {change}"
            for model in (self.options("model") if factor else ())
            for change in self._changes(choice | {"model": model}, str(factor))
        ]
        return lines or super().about(view, choice)

    def views(self) -> list[View]:
        views = [
            self._view("Observed and chance", ("metric", *_WHERE), self.spread_by("condition")),
            self._view("Accuracy and reliability", ("weights", *_WHERE[:2]), self._trade_off),
        ]
        if self.compares_sizes:
            by_size = self.spread_by("sample_size", condition="observed")
            views.append(self._view("Sample sizes", ("metric", "target", "connectome"), by_size))
            views.append(planner_views.view(self))
        if len(self.options("connectome")) > 1:
            by_connectome = self.spread_by("connectome", condition="observed")
            views.append(self._view("Connectomes", ("metric", *_WHERE[:2]), by_connectome))
        if sum(model.gives != "detections" for model in self.run.spec.models().values()) > 1:
            views.append(self._view("Model agreement", ("weights", *_WHERE), self._agreement))
        if self.run.records(NODES):
            views.append(self._view("Edges, nodes, networks", WHICH, self._levels))
        return views + self._map_views + self.prediction_views()

    def composites(self) -> list[Composite]:
        """The first is in the form of Tian & Zalesky's Figure 2."""
        metrics = [{}, *({"metric": name} for name in ICC_OF.values())]
        overview = Composite("Overview", [[("Observed and chance", each) for each in metrics]])
        return [overview, *(Maps(self).composites() if with_pictures(self) else ())]

    def node_maps(self) -> Iterator[NodeMap]:
        return signed_node_maps(self.run)

    @staticmethod
    def _view(name: str, selectors: tuple[str, ...], build: Callable[[Choice], Chart]) -> View:
        return View(name, selectors, build, caption=_CAPTIONS[name])

    @cached_property
    def _map_views(self) -> list[View]:
        return Maps(self).views()

    def listings(self) -> list[Listing]:
        steps = Listing(
            "Ladder", ("model", *_WHERE), self._ladder, matching(self.observed, metric="icc")
        )
        return ([steps] if len(steps.of) else []) + super().listings()

    def _ladder(self, choice: Choice) -> pd.DataFrame:
        return ladder(self.rows(choice, self.observed), self.run.spaces[choice["connectome"]].unit)

    def design(self) -> str:
        experiment = self.experiment
        sizes = self.sizes_in_words(lambda size: f"{size:,} ({experiment.per_half(size)})")
        apart = ", with no family in both halves" if self.has_relatives else ""
        pairs = counted(self.repeats, "random pair")
        text = (
            f"Following Tian & Zalesky (2021), we drew {pairs} of halves at a sample size of "
            f"{sizes}{apart}."
        )
        defined = set(self.observed["metric"][self.observed["n"] > 0])
        text += "".join(words for metric, words in _MEASURES.items() if metric in defined)
        if "chance" in self.options("condition"):
            text += " To show chance, each half was also trained on its target shuffled."
        return f"{text} {self.design_of_predictions()}".strip()

    def _detections(self, lead: Lead) -> list[str]:
        rows = self.rows(lead.key | {"model": self.options("model")}, self.observed)
        overlaps = {row["model"]: row for row in matching(rows, metric="dice").to_dict("records")}
        lines, unit = [], self.run.spaces[lead.key["connectome"]].unit
        for row in matching(rows, metric="detected").to_dict("records"):
            found, dice = round(row["mean"] * row["n"]), overlaps[row["model"]]
            line = f"{self.name(row['model'])} finds {unit}s in {found:,} of {row['n']:,} halves"
            if dice["n"]:
                splits = f"{dice['n']:,} of {dice['n'] + dice['n_undefined']:,} splits"
                line += f"; they overlap at Dice {number(dice['mean'])}, in the {splits} with any"
            lines.append(f"{line}.")
        return lines

    def _changes(self, choice: Choice, factor: str) -> list[str]:
        """From the first size or connectome to the last."""
        options = self.sizes_of(choice["target"]) if factor == "sample_size" else None
        first, last = ((options or self.options(factor))[place] for place in (0, -1))
        fixed = {name: value for name, value in choice.items() if name != factor}
        rows = self.rows(fixed, self.run.table("comparisons"), a=str(first), b=str(last))
        span = (
            f"n = {first:,} to {last:,}" if options else f"{self.name(first)} to {self.name(last)}"
        )
        lines = []
        for row in matching(rows, factor=factor).dropna(subset="difference").to_dict("records"):
            test = "not tested, as no test is known to hold for it"
            if has_valid_test(self.run, row["metric"]):
                standing = ESTABLISHED if row["p"] <= ALPHA else NOT_ESTABLISHED
                test = f"{standing} (p = {p_text(row['p'])})"
                test = "not tested, as it takes two splits" if np.isnan(row["p"]) else test
            name = self.metric_in_words(row["metric"], row["target"])
            lines.append(f"from {span}, {name} changes by {row['difference']:+z.2f}: {test}.")
        return lines

    def _trade_off(self, choice: Choice) -> Curves:
        """Each split is a point. With several connectomes, each one's mean is."""
        metric = ICC_OF[choice["weights"]]
        rows = self.rows(choice, condition="observed", metric=["r", metric])
        several = len(self.options("connectome")) > 1
        curves, point = [], "connectome" if several else "repeat"
        means = rows.groupby(["model", point, "metric"], sort=False)["value"].mean()
        for model, own in (
            means.unstack(sort=False).reindex(columns=["r", metric]).groupby("model", sort=False)
        ):
            x, y = own.to_numpy(float).T
            labels = [self.name(name) for _, name in own.index] if several else None
            if np.isfinite(x + y).any():
                curves.append(Curve(self.name(model), x, y, style="points", labels=labels))
        title = "Each connectome's mean" if several else "Each split"
        return Curves(title, self.axis_label("r", choice["target"]), METRICS[metric], curves)

    def _agreement(self, choice: Choice) -> HeatMap:
        rows = self.rows(choice, self.run.table("consistency"))
        models = rows["model_a"].drop_duplicates().tolist()
        within, out = (
            matching(rows, scope=scope)["icc"].to_numpy(float).reshape(len(models), len(models))
            for scope in ("within", "out")
        )
        title = "same half above the diagonal; opposite halves on and below"
        panel = {title: np.triu(within, 1) + np.tril(out)}
        return HeatMap(
            "Agreement of models", "ICC", panel, list(map(self.name, models)), numbers=True
        )

    def _levels(self, choice: Choice) -> Distributions:
        metric = ICC_OF[choice["weights"]]
        unit = self.run.spaces[choice["connectome"]].unit
        levels = {metric: f"{unit}s", f"{metric}_nodes": "nodes", f"{metric}_networks": "networks"}
        rows = self.rows(choice, metric=list(levels))
        rows = rows.sort_values(
            "metric", key=lambda names: names.map(list(levels).index), kind="stable"
        )
        return self.distributions(
            rows.assign(level=rows["metric"].map(levels)), "level", "condition", "By level"
        )
