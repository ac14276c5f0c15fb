"""The solvers for large training sets, forced on small ones, against the plain routes."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from relab_engine.data.simulate import simulate
from relab_engine.fitting import Design, Rows, Targets, TrainingSet
from relab_engine.fitting.maps import written_out
from relab_engine.fitting.tuning import PastTuning
from relab_engine.models import MODELS, ridge
from relab_engine.models.solvers import (
    lanczos,
    linear_ridge,
    logistic_ridge,
    penalty_search,
    primal_dual,
)
from relab_engine.models.solvers.leading_eigen import leading_eigenpairs
from relab_engine.models.solvers.penalty_curves import curves_over
from relab_engine.models.solvers.routes import RidgeRoute
from relab_engine.models.solvers.spectrum import gram_of
from relab_engine.preparation import Preparation
from relab_engine.stats.confounds import Confound, ConfoundModel
from tests.fitting import awkward, training

SEEDS = st.integers(0, 10**6)


def assert_alike(weights, expected):
    assert np.abs(weights - expected).max() <= 1e-4 * np.abs(expected).max()


def with_sites(x, n, removed_from=None, n_folds=5):
    """The last site lies wholly in one fold."""
    rows = np.arange(n)
    sites = np.where(np.isin(rows, [0, n_folds]), 9.0, rows // 5 % 4)
    confounds = (Confound("site", sites, True, True),) * bool(removed_from)
    return TrainingSet.of(
        Design(Rows.of(x[:n], confounds)),
        rows % n_folds,
        confounds=ConfoundModel(confounds, rows),
        preparation=Preparation(removed_from == "both", bool(removed_from), bool(removed_from)),
    )


def falling_spectrum(seed, n, p):
    """Eigenvalues over eight decades, and a target that lies along weak components too."""
    rng = np.random.default_rng(seed)
    vectors = np.linalg.qr(rng.normal(size=(n, n)))[0]
    x = vectors * np.logspace(0, -4, n) @ rng.normal(size=(n, p))
    return x, vectors[:, rng.integers(n // 2, size=3)].sum(axis=1) + rng.normal(0, 0.03, n)


@given(
    SEEDS, st.sampled_from([awkward, falling_spectrum]), st.sampled_from([None, "edges", "both"])
)
def test_lanczos_finds_the_lowest_of_the_exact_errors(seed, data, removed_from):
    x, y = data(seed, 90, 300)
    case = with_sites(x, 90, removed_from)
    centred = Targets.of([y, y[::-1], 0 * y]).centred
    gram, inner = gram_of(case.design), case.inner
    offsets = centred - inner.held_out_residuals(centred) if removed_from == "edges" else None
    problem = centred, inner, gram.scale * np.logspace(4, -4, 100), offsets
    errors = lanczos.held_out_errors(gram, *problem)
    exact = linear_ridge.held_out_errors(gram.spectrum, *problem)
    at_chosen = exact[range(3), errors.argmin(axis=1)]
    assert at_chosen == pytest.approx(exact.min(axis=1), rel=1e-6)
    assert errors.min(axis=1) == pytest.approx(at_chosen, rel=0.05)


@pytest.mark.parametrize("model", ["ridge", "kernel_ridge"])
@pytest.mark.parametrize("most_steps", [240, 6], ids=["converging", "giving up"])
def test_ridge_is_the_same_without_a_decomposition(monkeypatch, model, most_steps):
    x, y = awkward(4, 80, 200)
    plain = MODELS[model].fit(with_sites(x, 80, "both"), Targets.of(y))
    monkeypatch.setattr(ridge, "ridge_route", lambda *shape: RidgeRoute.LANCZOS)
    monkeypatch.setattr(lanczos, "_MOST_STEPS", most_steps)
    fitted = MODELS[model].fit(with_sites(x, 80, "both"), Targets.of(y))
    weights = written_out(plain.weights)
    assert fitted.tuning.value == plain.tuning.value
    assert_alike(written_out(fitted.weights), weights)
    assert fitted.train_scores == pytest.approx(plain.train_scores, abs=1e-5 * np.ptp(y))


@settings(max_examples=12)
@given(SEEDS, st.sampled_from([awkward, falling_spectrum]), st.sampled_from([None, "edges"]))
def test_logistic_ridge_is_the_same_on_the_gram_matrix(seed, data, removed_from):
    x, y = data(seed, 60, 200)
    targets = Targets.of(y > np.quantile(y, 0.75), True)
    case, fits = with_sites(x, 60, removed_from), []
    for on_gram in (False, True):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(logistic_ridge, "is_logistic_on_gram", lambda *_, so=on_gram: so)
            fits.append(MODELS["ridge"].fit(case, targets))
    assert fits[1].tuning.value == fits[0].tuning.value
    assert fits[1].train_scores == pytest.approx(fits[0].train_scores, abs=1e-3)


@given(st.floats(-9, 3), st.floats(0, 9))
def test_a_few_penalties_give_every_term_at_all_of_them(highest, decades):
    penalties, values = np.logspace(4, -4, 100), np.logspace(highest - decades, highest, 777)
    few, mix = curves_over(penalties, values[0], values[-1])
    exact = 1 / np.add.outer(penalties, values)
    assert np.abs(mix @ (1 / np.add.outer(few, values)) / exact - 1).max() < 1e-6
    assert len(few) < 45


@given(SEEDS, st.sampled_from([awkward, falling_spectrum]), st.sampled_from([30, 70]))
def test_leading_eigenpairs_are_lapacks(seed, data, n):
    x = data(seed, n, 60)[0][:n]
    for matrix in (x.T @ x, np.kron(np.eye(2), x.T @ x)):  # the second has each value twice
        values, vectors = leading_eigenpairs(matrix.copy(), 12)
        assert values == pytest.approx(np.linalg.eigvalsh(matrix)[:-13:-1], abs=1e-12 * values[0])
        assert vectors @ vectors.T == pytest.approx(np.eye(12), abs=1e-7)
        assert vectors @ matrix == pytest.approx(values[:, None] * vectors, abs=1e-10 * values[0])


def chosen_in_lockstep(model, case, targets, start):
    """The fit, and how many searches were finished in lockstep."""
    finished, losses_of = [], penalty_search.lockstep_losses
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(penalty_search, "lockstep_from", lambda *shape, has_l2: start)
        patch.setattr(
            penalty_search,
            "lockstep_losses",
            lambda *a: finished.append(losses_of(*a)) or finished[-1],
        )
        return MODELS[model].fit(case, targets), len(finished)


@pytest.mark.parametrize("model", ["lasso", "elastic_net"])
@pytest.mark.parametrize("binary", [False, True])
@settings(max_examples=3, phases=[Phase.generate])
@given(SEEDS, st.booleans(), st.booleans())
def test_paths_in_lockstep_choose_as_the_exact_ones(model, binary, seed, is_awkward, has_sites):
    rng, removed_from = np.random.default_rng(seed), has_sites and ("edges" if binary else "both")
    x = awkward(seed, 120, 400)[0] if is_awkward else simulate(120, 30, seed).edges
    y = x[:120, 5:25] @ rng.normal(size=20) / x[1:].std() + rng.normal(size=120)
    case, targets = (
        with_sites(x, 120, removed_from),
        Targets.of(y > np.median(y) if binary else y, binary),
    )
    exact, _ = chosen_in_lockstep(model, case, targets, np.inf)
    fitted, _ = chosen_in_lockstep(model, case, targets, 10)
    assert fitted.tuning.value == exact.tuning.value
    assert_alike(fitted.weights, exact.weights)


def test_exact_paths_take_over_if_lockstep_does_not_converge(monkeypatch):
    x = simulate(100, 25, 1).edges
    case, targets = (
        training(x, 100),
        Targets.of(x[:, :30].sum(axis=1) - x[:, 30:60].sum(axis=1) + np.arange(100) % 2),
    )
    fitted, finished = chosen_in_lockstep("lasso", case, targets, 10)
    monkeypatch.setattr(primal_dual, "_MOST_ITERATIONS", 2)
    exact, none_finished = chosen_in_lockstep("lasso", case, targets, 10)
    assert (finished, none_finished) == (1, 0)
    assert fitted.tuning.value == exact.tuning.value


@pytest.mark.parametrize("model", ["ridge", "kernel_ridge", "lasso", "elastic_net"])
@pytest.mark.parametrize(("binary", "p"), [(False, 200), (True, 200), (True, 20)])
def test_a_fit_at_its_known_penalty_needs_no_inner_folds(model, binary, p):
    x, y = awkward(5, 50, p)
    targets = Targets.of(y > np.median(y) if binary else y, binary)
    tuned = MODELS[model].fit(with_sites(x, 50, "edges"), targets)
    other_folds = with_sites(x, 50, "edges")
    other_folds = replace(other_folds, folds=np.arange(50) // 2 % 2)
    again = MODELS[model].fit(other_folds, replace(targets, tuned=PastTuning(tuned.tuning.value)))
    weights = written_out(tuned.weights)
    assert again.tuning.value == tuned.tuning.value
    assert_alike(written_out(again.weights), weights)
