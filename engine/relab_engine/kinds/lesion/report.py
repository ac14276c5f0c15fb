"""The lesions, told."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import ClassVar

import pandas as pd

from relab_engine.arrays import Floats
from relab_engine.charts import Bars, Brain, Chart, number
from relab_engine.errors import some
from relab_engine.kinds.lesion.schemes import ALL, ALONE, N_RANDOM_SETS, WITHOUT
from relab_engine.kinds.lesion.spec import Lesion
from relab_engine.kinds.lesion.tables import lesions, profile_reliability
from relab_engine.reports.brains import brain
from relab_engine.reports.design_words import counted
from relab_engine.reports.p_values import ESTABLISHED, NOT_TESTED
from relab_engine.reports.reporter import Reporter
from relab_engine.reports.results import KEY, Choice, matching
from relab_engine.reports.verdict import Lead
from relab_engine.reports.views import Listing, NodeMap, View

_WHICH = ("metric", "target", "model", "sample_size", "connectome")
_CAPTIONS = {
    "Without each": "Accuracy without each network, and without as many random nodes.",
    "Each alone": "Accuracy with each network alone, and with as many random nodes alone.",
    "Brain": (
        "Accuracy without each network and with it alone, less that for as many random nodes. A "
        "network that matters is blue on the left and red on the right. This is not tested."
    ),
}


class LesionReporter(Reporter):
    experiment: Lesion
    main_metrics = ("auc", "r")
    tables: ClassVar = {
        name: build for name, build in Reporter.tables.items() if name != "fits"
    } | {
        "lesions": lesions,
        "lesion_reliability": profile_reliability,
    }

    @cached_property
    def observed(self) -> pd.DataFrame:
        return matching(self.run.table("summary"), scheme=ALL)

    def findings(self, lead: Lead) -> list[str]:
        lines = [f"All networks: {line}" for line in self.claims(lead, lead.metric)]
        key, name = (
            lead.key | {"metric": lead.metric},
            self.metric_in_words(lead.metric, lead.key["target"]),
        )
        rows = self.named_columns(self.rows(key, self.run.table("lesions")).dropna(subset="value"))
        for row in matching(rows, scheme=WITHOUT).nsmallest(1, "value").to_dict("records"):
            lines.append(
                f"{name} is lowest without {row['network']}: {number(row['value'])}, beside "
                f"{number(row['random_mean'])} without as many random nodes; not tested."
            )
        alone = matching(rows, scheme=ALONE).sort_values("value", ascending=False)
        for row in alone[:1].to_dict("records"):
            lines.append(
                f"Alone, {row['network']} does best: {number(row['value'])}, beside "
                f"{number(row['random_mean'])} for as many random nodes."
            )
        if (alone["standing"] != NOT_TESTED).any():
            holding = matching(alone, standing=ESTABLISHED)["network"]
            which = f": {some(holding, 8)}" if len(holding) else ""
            lines.append(f"Alone, {len(holding)} of {len(alone)} networks are established{which}.")
        iccs = self.rows(key, self.run.table("lesion_reliability")).dropna(subset="icc")
        if agree := [f"{number(row['icc'])} {row['scheme']}" for row in iccs.to_dict("records")]:
            lines.append(
                f"The halves' own profiles agree at ICC {' and '.join(agree)}; not tested."
            )
        return lines + self.other_candidates(lead)

    def views(self) -> list[View]:
        offered: dict[str, Callable[[Choice], Chart]] = {
            "Without each": lambda choice: self._bars(choice, WITHOUT),
            "Each alone": lambda choice: self._bars(choice, ALONE),
            "Brain": self._brain,
        }
        return [
            View(name, _WHICH, build, of=self._by_metric, caption=_CAPTIONS[name])
            for name, build in offered.items()
        ]

    def node_maps(self) -> Iterator[NodeMap]:
        for row in self._by_metric.drop_duplicates(KEY).to_dict("records"):
            choice = {name: row[name] for name in (*KEY, "metric")}
            for scheme, values in self._by_node(choice).items():
                yield NodeMap(row["connectome"], (*list(choice.values())[1:], scheme), values)

    def listings(self) -> list[Listing]:
        return [Listing("Lesions", _WHICH, self._listed, self._by_metric)]

    def design(self) -> str:
        sizes = self.sizes_in_words(lambda size: f"{size:,} ({self.experiment.per_half(size)})")
        units = {space.unit for space in self.run.spaces.values()}
        own = "its regions" if units == {"region"} else "the edges that touch it"
        return (
            f"We drew {counted(self.repeats, 'random pair')} of halves at a sample size of "
            f"{sizes}{self.keeping_groups}, and each half served once for training and once for "
            f"testing. For each network, the models were fitted again without {own}, and on those "
            f"alone. The same was done for {N_RANDOM_SETS} random sets of as many nodes, as a "
            "description and without a test. The reliability of this profile was the intraclass "
            "correlation over networks of the two halves' own estimates, each from "
            f"cross-validation in at most {self.experiment.folds} folds."
        )

    @property
    def _by_metric(self) -> pd.DataFrame:
        return self.observed.sort_values("metric", key=lambda names: names != "auc", kind="stable")

    def _by_node(self, choice: Choice) -> dict[str, Floats]:
        """Each node has its network's value."""
        rows = self.rows(choice, self.run.table("lesions")).set_index("network")
        own = list(self.run.spaces[choice["connectome"]].networks)
        beyond = rows["value"] - rows["random_mean"]
        return {
            s: beyond[rows["scheme"] == s].reindex(own).to_numpy(float) for s in (WITHOUT, ALONE)
        }

    def _brain(self, choice: Choice) -> Brain:
        quantity = (
            f"{self.axis_label(choice['metric'], choice['target'])}, less that for random nodes"
        )
        return brain(self, choice["connectome"], "Lesions", quantity, self._by_node(choice))

    def _bars(self, choice: Choice, scheme: str) -> Bars:
        rows = self.rows(choice, self.run.table("lesions"), scheme=scheme)
        whole = self.rows(choice, self.observed)["mean"].tolist()
        marks = (rows["standing"] == ESTABLISHED).map({True: " *", False: ""})
        labels = [*["all networks"] * len(whole), *(rows["network"].map(self.name) + marks)]
        series = {
            f"the network{', * established' * (scheme == ALONE)}": [*whole, *rows["value"]],
            "random nodes": [*[None] * len(whole), *rows["random_mean"]],
        }
        values = {name: pd.Series(each, dtype=float).to_numpy() for name, each in series.items()}
        title = "Without each network" if scheme == WITHOUT else "Each network alone"
        return Bars(
            title, self.axis_label(choice["metric"], choice["target"]), "network", labels, values
        )

    def _listed(self, choice: Choice) -> pd.DataFrame:
        rows = self.rows(choice, self.run.table("lesions"))
        without, alone = (
            matching(rows, scheme=name).set_index("network") for name in (WITHOUT, ALONE)
        )
        columns = {"without": without["value"], "without random": without["random_mean"]}
        columns |= {"alone": alone["value"], "random alone": alone["random_mean"]}
        table = pd.DataFrame(columns | {"p": alone["p"], "q": alone["q"]})
        return table.sort_values("alone", ascending=False).reset_index()
