"""Inner folds that each hold a whole site, whose effect the other folds cannot fit."""

import numpy as np
import pytest

from relab_engine.fitting import Design, Rows, Targets, TrainingSet
from relab_engine.models import MODELS
from relab_engine.preparation import Preparation
from relab_engine.stats.confounds import Confound, ConfoundModel
from tests import references

N = 80
TUNED = ["ridge", "kernel_ridge", "lasso", "elastic_net", "pls", "pcr", "cpm_positive"]


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize(("model", "n_features"), [("ridge", 100), *((name, 12) for name in TUNED)])
def test_tuning_is_the_literal_one(model, binary, n_features):
    """One class is rare, so that a wrong intercept in the held-out site would show."""
    rng, rows = np.random.default_rng(0), np.arange(N)
    sites, age, signal = rows % 4, rng.normal(size=N), rng.normal(size=N)
    x = rng.normal(size=(N, n_features)) + np.outer(signal, rng.random(n_features) < 0.3)
    y = signal + rng.normal(0, 0.7, N)
    y = (y > np.quantile(y, 0.8)).astype(float) if binary else y + 3
    columns = np.c_[np.eye(4)[sites], age]
    x = references.removed(x, columns, np.ones(N, bool)).astype(np.float32).astype(float)

    confounds = Confound("site", sites * 1.0, True, True), Confound("age", age, False)
    training = TrainingSet.of(
        Design(Rows.of(x, confounds)),
        sites,
        confounds=ConfoundModel(confounds, rows),
        preparation=Preparation(False, True, True),
    )
    fitted = MODELS[model].fit(training, Targets.of(y, binary))
    literal = getattr(references, model)(
        x, y, sites, x, binary, anew=lambda x, y, inner: (references.removed(x, columns, inner), y)
    )
    assert fitted.train_scores[0] == pytest.approx(literal.test_scores, abs=2e-3)
