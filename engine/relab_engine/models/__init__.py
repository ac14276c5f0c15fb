"""The registry of models. Importing it loads no numerical code."""

from __future__ import annotations

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from relab_engine.models.problem import Fit, Problem


@dataclass(frozen=True)
class Model:
    function: str  # module:name within this package
    summary: str
    costs_like: Literal["ridge", "lasso", "cpm", "svr", "univariate", "nbs"]  # for estimates
    gives: Literal["predictions", "statistics", "detections"] = "predictions"
    auto_permutations: bool = False  # permutations of a continuous target are just more columns

    @property
    def uses_gram(self) -> bool:
        return self.costs_like in ("ridge", "svr")

    def fit(self, problem: Problem) -> Fit:
        fit: Fit = resolve_name(f"{__name__}.{self.function}")(problem)
        return fit


MODELS = {
    "ridge": Model("ridge:fit", "Ridge regression on all edges", "ridge", auto_permutations=True),
    "lasso": Model("lasso:fit", "Sparse regression that keeps few edges", "lasso"),
    "kernel_ridge": Model(
        "kernel_ridge:fit", "Ridge on similarity to each subject", "ridge", auto_permutations=True
    ),
    "kernel_ridge_dual": Model(
        "kernel_ridge:fit_dual", "Textbook kernel ridge", "ridge", auto_permutations=True
    ),
    "cpm_positive": Model("cpm:fit_positive", "Sum of positively correlated edges", "cpm"),
    "cpm_negative": Model("cpm:fit_negative", "Sum of negatively correlated edges", "cpm"),
    "svr": Model("svr:fit", "Linear support vector regression", "svr"),
    "svr_squared": Model("svr:fit_squared", "Linear SVR with squared loss", "ridge"),
    "univariate": Model(
        "univariate:fit", "Each edge's t", "univariate", "statistics", auto_permutations=True
    ),
    "fdr": Model("fdr:fit", "Edges significant at an FDR of 5%", "univariate", "detections"),
    "nbs": Model("nbs:fit", "Significant components of edges", "nbs", "detections"),
}
