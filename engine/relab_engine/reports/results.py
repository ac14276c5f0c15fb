"""What tables and charts are built from, and the vocabulary that they share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from relab_engine.atlas import Atlas
from relab_engine.facts import ATLASES, FEATURES, KEPT, NODES
from relab_engine.fitting import FeatureSpace
from relab_engine.fitting.space import SPACES
from relab_engine.method_changes import PLANNED_TESTS, Change, version_of
from relab_engine.part import Part, StoredTable
from relab_engine.records import Label
from relab_engine.spec import Spec

Choice = dict[str, Any]  # a value for each selector, such as target or metric

KEY = ["connectome", "sample_size", "target", "model"]

_LONG = 5000  # rows
METRICS = {
    "r": "Accuracy (r)",
    "r2": "Accuracy (R²)",
    "mae": "Mean absolute error",
    "auc": "Accuracy (AUC)",
    "balanced_accuracy": "Balanced accuracy",
    "icc": "Raw ICC",
    "icc_haufe": "Haufe ICC",
    "icc_within": "Within-sample ICC",
    "icc_refit": "Raw ICC of two seeds",
    "icc_haufe_refit": "Haufe ICC of two seeds",
    "dice": "Overlap (Dice)",
    "detected": "Any edge detected",
    "icc_unscaled": "Raw ICC, not z-scored",
    "icc_haufe_unscaled": "Haufe ICC, not z-scored",
    "icc_nodes": "Raw ICC of nodes",
    "icc_haufe_nodes": "Haufe ICC of nodes",
    "icc_networks": "Raw ICC of networks",
    "icc_haufe_networks": "Haufe ICC of networks",
}


class Results(ABC):
    spec: Spec
    provenance: dict[str, Any]
    rows: Part  # the tables of the finished units

    @property
    @abstractmethod
    def facts(self) -> Part: ...

    @property
    @abstractmethod
    def sums(self) -> Part: ...

    @property
    @abstractmethod
    def closing(self) -> Part: ...

    @property
    @abstractmethod
    def private(self) -> Part:
        """The closing tables that show single subjects. Empty for anyone but the run's owner."""

    @abstractmethod
    def table(self, name: str) -> pd.DataFrame: ...

    @property
    @abstractmethod
    def table_names(self) -> list[str]: ...

    @abstractmethod
    def written(self, name: str) -> pd.DataFrame:
        """NAME.csv as the run folder holds it, in text. Empty if it is gone."""

    @property
    def has_planned_tests(self) -> bool:
        """Runs of release 0.1.0 had other tests."""
        return bool(self.provenance.get(PLANNED_TESTS))

    @property
    def partial(self) -> bool:
        return bool(len(self.rows.units) < self.provenance["units"])

    @property
    def progress_note(self) -> str:
        done, total = len(self.rows.units), self.provenance["units"]
        return f"PARTIAL: {done:,} of {total:,} steps" if self.partial else ""

    def has_methods(self, change: Change) -> bool:
        """Whether the run's numbers were computed with this change to the methods."""
        return version_of(self.provenance) >= change.version

    def records[R: Mapping[str, object]](self, table: StoredTable[R]) -> list[R]:
        """The rows of a table of facts about the cohort."""
        return self.facts.records(table)

    @cached_property
    def spaces(self) -> dict[str, FeatureSpace]:
        spaces, units = {}, {row["connectome"]: row["unit"] for row in self.records(FEATURES)}
        for (name,), kept in self.facts.sums_of(KEPT).items():
            nodes = matching(frame(self.facts, NODES), connectome=name)
            spaces[name] = SPACES[units[name]](
                kept.astype(int), list(nodes["node"]), list(nodes["network"])
            )
        return spaces

    @cached_property
    def atlases(self) -> dict[str, Atlas]:
        """Of the connectomes whose nodes have known positions."""
        stored = {r["connectome"]: Atlas.from_bytes(r["content"]) for r in self.records(ATLASES)}
        for row in self.records(FEATURES):
            if row["cifti"] and row["connectome"] not in stored:  # a run of release 0.1.0
                from relab_engine.data.connectomes.cifti import parcellation_of
                from relab_engine.data.connectomes.positions import placed

                stored[row["connectome"]] = placed(parcellation_of(row["cifti"]), row["nodes"] or 0)
        return stored

    def ordered(self, table: pd.DataFrame, last: list[str]) -> pd.DataFrame:
        """Known columns first, and rows in the order of the spec. Equal rows keep their order."""
        experiment = self.spec.experiment
        keys = [name for name in (*Label.__annotations__, "metric") if name in table]
        listed = {
            "connectome": [*self.spec.connectomes, *self.spec.features],
            "target": experiment.targets,
            "model": experiment.models,
            "weights": ["raw", "haufe"],
            "condition": ["observed", "chance"],
            "metric": list(METRICS),
        }

        def rank(name: str) -> np.ndarray:
            """What is missing or not listed comes last."""
            codes, values = pd.factorize(table[name], sort=name not in listed)
            if name in listed:
                places = {value: place for place, value in enumerate(listed[name])}
                return np.array([*(places.get(v, len(places)) for v in values), len(places)])[codes]
            return np.where(codes < 0, len(values), -codes if name == "reliability" else codes)

        order = np.lexsort([np.arange(len(table)), *map(rank, reversed(keys))])
        table = table[[*keys, *(name for name in last if name not in keys)]].take(order)
        whole = {name: table[name].astype("Int64") for name in ("half", "fold") if name in table}
        return table.assign(**whole).reset_index(drop=True)


def frame(part: Part, table: StoredTable[Any], *labels: str) -> pd.DataFrame:
    """A stored table. Even an empty one has the columns that every record has, and these."""
    stored = part.tables[table.name].to_pandas() if table.name in part.tables else pd.DataFrame()
    required = sorted(table.record.__required_keys__)
    return stored.reindex(columns=list(dict.fromkeys([*stored.columns, *labels, *required])))


def matching(table: pd.DataFrame, **values: Any) -> pd.DataFrame:
    if len(table) > _LONG and "target" in values and len(values) > 1:
        table = matching(table, target=values.pop("target"))  # which leaves few to compare
    kept = np.ones(len(table), bool)
    for name, value in values.items():
        column = table[name].array
        found = column.isin(value) if isinstance(value, list) else column == value
        kept &= found if isinstance(found, np.ndarray) else found.to_numpy(bool, na_value=False)
    return table.take(np.flatnonzero(kept))
