"""The registry of a run's tables."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import pandas as pd

from relab_engine.reports import audit, phenotypes, planner, summary, weights
from relab_engine.reports.results import Results
from relab_engine.spec import KINDS


@dataclass(frozen=True)
class Table:
    build: Callable[[Results], pd.DataFrame]
    kinds: Collection[str] = tuple(KINDS)
    on_request: bool = False  # too large to write for every run


TABLES = {
    "summary": Table(summary.summary),
    "results": Table(summary.results),
    "fits": Table(summary.fits),
    "comparisons": Table(summary.comparisons, ["half_split", "cross_validation"]),
    "consistency": Table(weights.consistency, ["half_split"]),
    "regions": Table(weights.regions, ["half_split"]),
    "representative": Table(weights.representative, ["half_split"]),
    "edges": Table(weights.edges, ["half_split"], on_request=True),
    "timings": Table(summary.timings, ["cross_validation"]),
    "noise": Table(phenotypes.noise, ["target_noise"]),
    "retest": Table(phenotypes.retest, ["retest"]),
    "association": Table(phenotypes.association, ["retest"]),
    "planner": Table(planner.sizes_needed, ["half_split", "learning_curve"]),
    "planner_options": Table(planner.options, ["half_split", "learning_curve"]),
    "audit": Table(audit.audit),
}
