"""Choosing among a run's results, by target, metric, size and the like."""

from functools import cached_property
from typing import Any

import pandas as pd

from relab_engine.reports.results import METRICS, Choice, Results, matching
from relab_engine.reports.views import Listing, View


class Selectors:
    def __init__(self, run: Results) -> None:
        self.run, self.experiment = run, run.spec.experiment
        self.results = run.table("results")

    def options(self, selector: str, view: View | None = None) -> list[Any]:
        if selector == "weights":
            return ["raw", "haufe"] if "icc_haufe" in self.options("metric") else ["raw"]
        if selector == "scale":
            return ["corrected", "uncorrected"]
        if selector not in self._present:
            self._present[selector] = self.results[selector].drop_duplicates().tolist()
        present = list(self._present[selector])
        if selector == "metric":
            leading = dict.fromkeys(("auc", *METRICS))  # a binary target leads with it
            offered = view.metrics if view and view.metrics else leading
            return [name for name in offered if name in present]
        return present

    def alternatives(self, view: View | Listing, choice: Choice) -> dict[str, list[Any]]:
        """Each selector's options; of metrics and sizes, only those that the chosen target has."""
        if view.of is not None:
            return _narrowing(view.choices, view.selectors, choice)
        assert isinstance(view, View)
        options = {name: self.options(name, view) for name in view.selectors}
        if "target" in options:
            present = self._of_targets.get(_chosen(choice.get("target"), options["target"]), {})
            for selector in options.keys() & present.keys():
                options[selector] = [v for v in options[selector] if v in present[selector]]
        return options

    def completed(self, view: View | Listing, choice: Choice) -> Choice:
        options = self.alternatives(view, choice)
        return {name: _chosen(choice.get(name), available) for name, available in options.items()}

    def rows(self, choice: Choice, table: pd.DataFrame | None = None, **more: Any) -> pd.DataFrame:
        table = self.results if table is None else table
        return matching(table, **{k: v for k, v in (choice | more).items() if k in table})

    def sizes_of(self, target: str | None) -> list[int]:
        return self._of_targets[target]["sample_size"] if target in self._of_targets else []

    @property
    def compares_sizes(self) -> bool:
        """Not if the sizes differ only between targets."""
        return bool((self.results.groupby("target")["sample_size"].nunique() > 1).any())

    @cached_property
    def _present(self) -> dict[str, list[Any]]:
        return {}

    @cached_property
    def _of_targets(self) -> dict[Any, dict[str, list[Any]]]:
        """The metrics and sizes that each has."""
        names = self.results.columns.intersection(["metric", "sample_size"])
        rows = self.results[["target", *names]].drop_duplicates()
        return {
            target: {name: own[name].unique().tolist() for name in names}
            for target, own in rows.groupby("target")
        }


def _narrowing(
    rows: list[Choice], selectors: tuple[str, ...], choice: Choice
) -> dict[str, list[Any]]:
    """The options of each selector that go with those chosen before it, from the target on."""
    options = {}
    for name in sorted(selectors, key=lambda name: name != "target"):
        options[name] = list(dict.fromkeys(row[name] for row in rows))
        if name == "sample_size":
            options[name].reverse()  # the largest first
        chosen = _chosen(choice.get(name), options[name])
        rows = [row for row in rows if row[name] == chosen]
    return {name: options[name] for name in selectors}


def _chosen(wanted: Any, options: list[Any]) -> Any:
    return wanted if wanted in options else next(iter(options), None)
