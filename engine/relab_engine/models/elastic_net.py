"""The elastic net: minimise mean loss + alpha (l1_ratio ‖w‖₁ + (1 - l1_ratio) ‖w‖² / 2)."""

from dataclasses import dataclass

from relab_engine.fitting.costs import Workload
from relab_engine.models.lasso import Lasso


@dataclass(frozen=True)
class ElasticNet(Lasso):
    """Between the lasso and ridge"""

    l1_ratio: float = 0.5

    references = (
        "Zou H, Hastie T (2005). Journal of the Royal Statistical Society B 67, 301-320.",
    )

    @property
    def _l1_share(self) -> float:
        return self.l1_ratio

    def words(self) -> str:
        return f"the elastic net (Zou & Hastie 2005) with an L1 ratio of {self.l1_ratio:g}"

    def _path_seconds(self, work: Workload) -> float:
        return 0.026 + 3 * super()._path_seconds(work)

    def _working_bytes(self, work: Workload) -> float:
        return 5e7 + 75 * work.n_train * min(work.n_features, 20 * work.n_train)
