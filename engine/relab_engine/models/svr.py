"""Linear support vector regression: minimise ‖w‖² / 2 + C Σᵢ loss(yᵢ - b - xᵢw), without tuning.

The target is z-scored, X is divided by its overall RMS, and C = 1 / the mean norm of its rows.
"""

import numpy as np

from relab_engine.arrays import Floats
from relab_engine.fitting import (
    Cost,
    Costs,
    DualMaps,
    Model,
    Predictor,
    Targets,
    TrainingSet,
    Workload,
)
from relab_engine.fitting.costs import FLOP
from relab_engine.fitting.tuning import Tuning
from relab_engine.models.solvers.interior_point import InFeatures, InSubjects, svr_coefficients
from relab_engine.models.solvers.routes import is_svr_on_gram
from relab_engine.models.solvers.spectrum import Spectrum, spectrum_costs, spectrum_of

_EPSILON = 0.1
_TOLERANCE = 1e-5


class SVR(Model):
    """Linear support vector regression"""

    uses_gram = True

    def fit(self, training: TrainingSet, targets: Targets) -> Predictor:
        design, spectrum = training.design, spectrum_of(training.design)
        squared_norms = spectrum.diagonal
        mean_square = squared_norms.mean() / design.n_features or 1.0
        c = 1 / (np.sqrt(squared_norms / mean_square).mean() or 1.0)
        intercepts, dual = self._solve(spectrum, targets, mean_square, c)
        scores = intercepts + spectrum.times(dual)
        tuning = Tuning("C", np.full(len(dual), c), np.zeros(len(dual), bool))
        return Predictor(DualMaps(design, dual), design, intercepts, scores, tuning)

    def _solve(
        self, spectrum: Spectrum, targets: Targets, mean_square: float, c: float
    ) -> tuple[Floats, Floats]:
        """Intercepts and dual coefficients, for the loss max(|error| - ε, 0)."""
        sds, roots = targets.values.std(axis=1)[:, None], np.sqrt(spectrum.values / mean_square)
        components, zscored = spectrum.vectors * roots, targets.centred / np.where(sds, sds, 1)
        space = (InSubjects if is_svr_on_gram(*components.shape) else InFeatures)(components)
        found = np.empty((len(zscored), 1 + len(roots)))
        for place, target in enumerate(zscored):
            try:
                found[place] = svr_coefficients(space, target, c, _EPSILON)
            except np.linalg.LinAlgError:
                found[place] = _by_libsvm(components, target, c)
        dual = sds * found[:, 1:] / (roots * mean_square) @ spectrum.vectors.T
        return targets.means + sds * found[:, :1], dual

    def words(self) -> str:
        return "linear support vector regression with a heuristic C"

    def costs(self, work: Workload) -> Costs:
        n, rank = work.n_train, work.rank
        each, held = 0.003 + 30 * FLOP * n * rank * (rank + 300), 24 * n * rank
        if is_svr_on_gram(n, rank):
            each, held = 0.003 + 6e-8 * n**2 + 5 * FLOP * n**3, 24 * n * n
        return spectrum_costs(work) | {self: Cost(work.n_targets * each, held)}


class SquaredSVR(SVR):
    """Linear SVR with squared loss"""

    cheap_permutations = True

    def _solve(
        self, spectrum: Spectrum, targets: Targets, mean_square: float, c: float
    ) -> tuple[Floats, Floats]:
        """With squared loss and no insensitive zone, SVR is ridge with the penalty 1 / 2C."""
        return targets.means, spectrum.solve(targets.centred, mean_square / (2 * c))

    def words(self) -> str:
        return "linear support vector regression with squared loss and a heuristic C"

    def costs(self, work: Workload) -> Costs:
        return spectrum_costs(work)


def _by_libsvm(features: Floats, target: Floats, c: float) -> Floats:
    """The intercept, then the weights."""
    from sklearn import svm

    model = svm.SVR(kernel="precomputed", C=c, epsilon=_EPSILON, tol=_TOLERANCE)
    model.fit(features @ features.T, target)
    return np.append(model.intercept_, model.dual_coef_[0] @ features[model.support_])
