import warnings
from unittest import mock

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge
from sklearn.svm import SVR

from relab_engine.data.simulate import simulate
from relab_engine.fitting import Design, DualMaps, Predictor, Rows, Targets, TrainingSet
from relab_engine.fitting.gram import cohort_gram
from relab_engine.fitting.maps import agreement, written_out
from relab_engine.fitting.tuning import Tuning
from relab_engine.models import MODELS
from relab_engine.models.cpm_bagged import bootstrap_counts
from relab_engine.models.elastic_net import ElasticNet
from relab_engine.models.solvers import lasso_path, logistic_ridge, newton, penalty_search
from relab_engine.models.solvers.linear_ridge import held_out_errors
from relab_engine.models.solvers.packed import PackedFeatures
from relab_engine.models.solvers.rounded import RoundedFeatures
from relab_engine.models.solvers.spectrum import spectrum_of
from relab_engine.preparation import Preparation
from relab_engine.stats.confounds import Confound, ConfoundModel
from relab_engine.stats.inner_sets import InnerSets
from relab_engine.stats.kinship import Kinship
from tests import references
from tests.fitting import awkward, design, fit, other_rows, training
from tests.rounding import coarsen

FITTED = [name for name, model in MODELS.items() if model.gives != "detections"]


@given(st.integers(0, 10**6), st.integers(20, 90), st.sampled_from([10, 60, 900]), st.booleans())
def test_lasso_is_optimal_on_awkward_data(seed, n, p, binary):
    x, y = awkward(seed, n, p)
    y = (y > np.median(y)).astype(float) if binary else y
    fitted = fit("lasso", x, y)
    x = x[:n].astype(np.float32).astype(float)
    scores, weights = fitted.train_scores[0], fitted.weights[0]
    residuals = y - (expit(scores) if binary else scores)
    pulls = residuals @ (x - x.mean(axis=0)) / n / fitted.tuning.value[0]
    assert weights.any()
    assert np.abs(pulls).max() < 1.002
    assert pulls[weights != 0] == pytest.approx(np.sign(weights[weights != 0]), abs=2e-3)
    assert np.ptp(scores - x @ weights) < 1e-3 * np.ptp(scores)


@settings(max_examples=12)
@given(
    st.integers(0, 10**6),
    st.integers(20, 60),
    st.sampled_from([10, 60, 900]),
    st.booleans(),
    st.sampled_from([0.05, 0.5, 0.99]),
)
@example(20, 20, 900, True, 0.05)  # an outlier is certain, and wrong, on the way
def test_the_elastic_net_is_optimal_on_awkward_data(seed, n, p, binary, l1_ratio):
    x, y = awkward(seed, n, p)
    y = (y > np.median(y)).astype(float) if binary else y
    reached, tuning_of = [], Tuning.of
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Tuning, "of", lambda *given: reached.append(given[-1]) or tuning_of(*given))
        patch.setattr(penalty_search, "RISE", np.inf)  # the whole path
        fitted = fit(ElasticNet(l1_ratio), x, y, n_folds=2)
    x, alpha = x[:n].astype(np.float32).astype(float), fitted.tuning.value[0]
    scores, weights = fitted.train_scores[0], fitted.weights[0]
    residuals = y - (expit(scores) if binary else scores)
    gradients = (residuals @ (x - x.mean(axis=0)) / n / alpha - (1 - l1_ratio) * weights) / l1_ratio
    assert reached == [100] and weights.any()
    assert np.abs(gradients).max() < 1.002
    assert gradients[weights != 0] == pytest.approx(np.sign(weights[weights != 0]), abs=2e-3)


@pytest.mark.parametrize("binary", [False, True])
def test_bagged_cpm_is_the_mean_of_literal_lines_on_samples_of_whole_families(binary):
    rng, family = np.random.default_rng(1), np.arange(60) // 3
    x = rng.normal(size=(70, 300)).astype(np.float32)
    y = x[:60, :3] @ [1, -1, 1] + rng.normal(size=60) + 5
    y = (y > 5) * 1.0 if binary else y
    case = training(x, 60, kinship=Kinship(family, np.zeros(60, int)))
    counts = bootstrap_counts(case)
    assert (counts == counts[:, 3 * family]).all() and (counts.sum(axis=1) == 60).all()
    assert np.mean(counts == 0) == pytest.approx((1 - 1 / 20) ** 20, abs=0.03)
    fitted = MODELS["cpm_bagged"].fit(case, Targets.of(y, binary))
    expected = references.cpm_bagged(x[:60].astype(float), y, x[60:], counts)
    assert fitted.weights[0] == pytest.approx(expected.weights, abs=1e-5)
    assert fitted.train_scores[0] == pytest.approx(expected.train_scores, abs=1e-4)
    assert fitted.predict(Rows.of(x[60:]))[0] == pytest.approx(expected.test_scores, abs=1e-4)


@pytest.mark.parametrize("model", [name for name in FITTED if name != "univariate"])
def test_a_predictor_scores_any_rows_as_it_scored_its_own(model):
    x, y = awkward(2, 40, 60)
    age = np.random.default_rng(0).normal(size=45)
    everything = Preparation(False, True, True, True, True)
    fitted = fit(model, x, y, age=age, preparation=everything)
    order = np.arange(40)[::-3]
    others = Rows.of(x[order], (Confound("age", age[order], False),))
    expected = fitted.train_scores[:, order]
    assert fitted.predict(others) == pytest.approx(expected, abs=1e-3 * np.ptp(expected))


@given(st.integers(0, 10**6), st.integers(20, 90), st.sampled_from([10, 300]))
def test_logistic_ridge_is_optimal_on_awkward_data(seed, n, p):
    x, y = awkward(seed, n, p)
    y = (y > np.median(y)).astype(float)
    fitted = fit("ridge", x, y)
    slope = (y - expit(fitted.train_scores[0])) @ (x[:n] - x[:n].mean(axis=0))
    assert fitted.tuning.value[0] * written_out(fitted.weights)[0] == pytest.approx(
        slope, abs=5e-3 * np.abs(slope).max()
    )


@given(st.integers(0, 10**6), st.integers(25, 120), st.sampled_from([10, 60, 300]), st.booleans())
def test_svr_is_no_worse_than_libsvm(seed, n, p, binary):
    x, y = awkward(seed, n, p)
    y = (y > np.quantile(y, 0.7)).astype(float) if binary else y
    with mock.patch("relab_engine.models.svr._by_libsvm", side_effect=AssertionError):
        fitted = fit("svr", x, y)
    x, c = x[:n].astype(np.float32).astype(float), fitted.tuning.value[0]
    x -= x.mean(axis=0)
    rms, zscored = x.std(), (y - y.mean()) / y.std()
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        # A rare case would take it 40 million steps.
        model = SVR(kernel="linear", C=c, tol=1e-7, max_iter=10**6).fit(x / rms, zscored)

    def objective(weights, scores):
        return weights @ weights / 2 + c * np.maximum(np.abs(zscored - scores) - 0.1, 0).sum()

    weights = written_out(fitted.weights)[0] * rms / y.std()
    ours = objective(weights, (fitted.train_scores[0] - y.mean()) / y.std())
    assert ours <= objective(model.coef_[0], model.predict(x / rms)) * (1 + 1e-5)
    if model.n_iter_ < model.max_iter:
        assert weights == pytest.approx(model.coef_[0], abs=2e-3)


@given(st.integers(0, 10**6), st.integers(1, 70), st.integers(8, 200), st.integers(1, 14))
def test_rounded_products_stay_within_their_slack(seed, n, p, k):
    x = awkward(seed, n, p)[0][:n].astype(np.float32)
    x[:, 5], x[:, 6], x[:, 7] = 0, np.eye(n)[0], -np.eye(n)[-1]  # the ends of the 16 bits
    vectors = np.r_[np.random.default_rng(seed).normal(size=(k, n)), x.T[4:8]]
    rounded = RoundedFeatures(n, p)
    for start in range(0, p, 64):
        rounded.fill(slice(start, start + 64), x[:, start : start + 64].copy())
    slack, blocks = rounded.products(vectors, 96)
    products = np.hstack([block.copy() for _, block in blocks])[:, :p]
    assert np.all(np.abs(products - vectors @ x) <= np.outer(slack, np.linalg.norm(x, axis=0)))
    assert np.all(slack <= 3e-4 * np.linalg.norm(vectors, axis=1))


@given(st.integers(0, 10**6), st.integers(2, 150), st.integers(1, 450), st.floats(0, 1))
def test_sums_of_a_few_rounded_rows_are_right_to_three_digits(seed, n, p, share):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p + 9))
    x[0] *= 30 ** (seed % 2)  # one subject then fills every feature, and tests the 32 bits
    features, some = PackedFeatures(design(x, n)), np.sort(rng.permutation(p + 9)[:p])
    centred = (x - x.mean(axis=0)).T[some]
    unit = centred / np.linalg.norm(centred, axis=1, keepdims=True)
    weights = np.r_[rng.normal(size=(4, p)) * (rng.random((4, p)) < share), unit.T[:1]]
    rows, sizes = features.unit(some), np.linalg.norm(weights, axis=1, keepdims=True)
    assert np.all(np.abs(rows.sums(weights) - weights @ unit) <= 2e-3 * np.sqrt(p) * sizes)
    vectors = rng.normal(size=(1 + seed % 9, n))
    products = RoundedFeatures.of_rows(rows).times(vectors)
    assert products == pytest.approx(vectors @ unit.T, abs=2e-4 * np.sqrt(n))


@pytest.mark.parametrize("binary", [False, True])
def test_every_lasso_solution_is_optimal_however_coarse_the_screening(monkeypatch, binary):
    coarsen(monkeypatch, 0.2)
    monkeypatch.setattr(lasso_path, "_CANDIDATES", 0)
    x, y = awkward(3, 40, 900)
    y = (y > np.median(y)).astype(float) if binary else y
    edges, inner = PackedFeatures(design(x, 40)), InnerSets(np.empty((40, 0)), np.arange(40) % 2)
    grid = np.abs(edges.products(y[None] - y.mean())).max() / 40 * np.logspace(0, -2, 50)
    paths = [lasso_path.LassoPath(edges, y, inner, set_, binary, grid) for set_ in range(3)]
    lasso_path.solve_paths(edges, paths)
    for path, mask in zip(paths, inner.masks, strict=True):
        scores = path.scores[:, :40]
        residuals = mask * (y - (expit(scores) if binary else scores))
        pulls = residuals @ (x[:40] - x[:40].mean(axis=0)) / mask.sum() / grid[:, None]
        assert np.abs(pulls).max() == pytest.approx(1, abs=1e-3)


def test_lasso_screening_misses_no_edge():
    cohort = simulate(110, 90, 5)  # far more edges than a working set holds
    x, y = cohort.edges.astype(float), cohort.unrestricted["PicVocab_Unadj"].to_numpy()
    y = (y + 60 * x[:, :5].sum(axis=1))[:70]
    fitted = fit("lasso", x, y)
    expected = references.lasso(x[:70], y, np.arange(70) % 5, x[70:], False)
    assert fitted.tuning.value[0] == pytest.approx(expected.chosen, rel=1e-5)
    assert fitted.weights[0] == pytest.approx(
        expected.weights, abs=1e-3 * np.abs(expected.weights).max()
    )


@pytest.mark.parametrize(
    ("n", "p", "n_folds", "n_targets"),
    [
        (40, 99, 5, 2),
        (43, 99, 5, 200),
        (43, 99, 43, 20),
        (43, 99, 43, 200),
        (150, 200, 4, 1),
        (150, 12, 3, 2),
        (150, 12, 3, 40),
        (150, 110, 3, 20),
        (150, 200, 15, 20),
        (60, 12, 20, 30),
    ],
)
@pytest.mark.parametrize("removed_from", [None, "edges", "both"])
def test_every_route_to_held_out_errors(n, p, n_folds, n_targets, removed_from):
    rng = np.random.default_rng(n)
    x, y = rng.normal(size=(n, p)).astype(np.float32), rng.normal(size=(n_targets, n))
    folds, penalties = np.arange(n) % n_folds, p * np.logspace(4, -4, 100)
    # The last confound is a category that lies wholly in the first fold.
    confounds = np.c_[rng.normal(size=(n, 2)), (folds == 0) & (np.arange(n) <= n_folds)]
    confounds = confounds[:, : 3 if removed_from else 0]
    basis = np.linalg.qr(confounds - confounds.mean(axis=0))[0]
    inner, centred = InnerSets(basis, folds), y - y.mean(axis=1, keepdims=True)
    offsets = centred - inner.held_out_residuals(centred) if removed_from == "edges" else None
    errors = held_out_errors(spectrum_of(design(x, n, True)), centred, inner, penalties, offsets)
    for place in (0, 45, 99):
        expected = 0
        for out in (folds == fold for fold in range(n_folds)):
            edges = references.removed(x.astype(float), confounds, ~out)
            target = y.T if removed_from == "edges" else references.removed(y.T, confounds, ~out)
            model = Ridge(penalties[place]).fit(edges[~out], target[~out])
            predicted = model.predict(edges[out]).reshape(-1, n_targets)
            expected += ((predicted - target[out]) ** 2).sum(axis=0)
        if removed_from == "edges" and not place:  # the unseen category's mean is a constant
            errors += (expected - errors[:, 0])[:, None]
        assert errors[:, place] == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize("variant", ["plain", "zscored", "standardised"])
def test_row_products_stand_in_for_written_out_maps(stored, variant):
    rng = np.random.default_rng(1)
    first = design(simulate(50, 20, 1).edges, 24, stored)
    pair = [first, Design(other_rows(first))]
    pair = [d.with_zscored_subjects if variant == "zscored" else d for d in pair]
    maps = [DualMaps(d, rng.normal(size=(40, len(d))), variant == "standardised") for d in pair]
    through, direct = agreement(*maps), agreement(maps[0].values, maps[1].values)
    assert direct.icc == pytest.approx(
        [np.corrcoef(a, b)[0, 1] for a, b in zip(maps[0].values, maps[1].values, strict=True)]
    )
    assert through.icc == pytest.approx(direct.icc, abs=1e-5)
    assert through.icc_unscaled == pytest.approx(direct.icc_unscaled, abs=1e-5)
    if variant != "standardised":
        rows = other_rows(first)
        expected = pair[0].scores(maps[0].values, rows)
        assert maps[0].scores(rows) == pytest.approx(expected, rel=1e-4, abs=1e-3)


def test_row_products_do_not_depend_on_threads():
    x = np.random.default_rng(0).random((700, 50), np.float32)
    assert np.array_equal(cohort_gram(x, 1), cohort_gram(x, 3))
    assert np.allclose(cohort_gram(x), x.astype(float) @ x.astype(float).T, rtol=1e-12)


@pytest.mark.parametrize("model", FITTED)
def test_nothing_to_learn_gives_an_empty_model(model):
    x, y = awkward(0, 30, 20)
    for features, target in ((x, np.zeros(30)), (np.tile(x[1], (35, 1)), y)):
        fitted = fit(model, features, target)
        assert not written_out(fitted.weights).any()
        assert not isinstance(fitted, Predictor) or np.ptp(fitted.predict(Rows.of(features))) == 0


def lopsided(seed):
    """A few subjects, a target that is mostly one value, and perhaps a confound."""
    rng = np.random.default_rng(seed)
    n, binary = int(rng.choice([4, 5, 6, 8, 20, 50])), bool(rng.integers(2))
    x = awkward(seed, n, int(rng.choice([10, 91, 400])))[0]
    y = np.arange(n) < rng.integers(1 + binary, max(3, n // 4))
    y = y if binary else y * rng.choice([1e-6, 15, 1e6]) + rng.choice([0, 0.3, 1e9])
    return x, y.astype(float), binary, rng.normal(size=n + 5)


@pytest.mark.parametrize("model", ["lasso", "ridge"])
@given(st.integers(0, 10**6), st.booleans())
@example(3, True)
def test_paths_reach_their_end_on_lopsided_targets(model, seed, confounded):
    (x, y, binary, age), reached = lopsided(seed), []
    removal = Preparation(confounds_from_features=True, refit_in_inner_folds=True)
    case = training(x, len(y), age=age if confounded else None, preparation=removal)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Tuning, "of", lambda name, grids, chosen, ends: reached.append(ends))
        patch.setattr(penalty_search, "RISE", np.inf)
        MODELS[model].fit(case, Targets.of(y, binary))
    assert reached == [100]


@pytest.mark.parametrize("binary", [False, True])
def test_a_lasso_path_that_does_not_converge_ends_there(monkeypatch, binary):
    x = np.random.default_rng(0).normal(size=(65, 30))
    y = x[:60] @ 0.8 ** np.arange(30)
    y = (y > 0) * 1.0 if binary else y
    whole = fit("lasso", x, y)
    solve, limit = lasso_path.solve_stretch, 4 * whole.tuning.value[0] * 48

    def giving_up(*arguments):
        *given, penalties, reserve, steps = arguments
        if penalties[0] < limit:
            return solve(*given, penalties, reserve, 0)
        return solve(*given, penalties[penalties >= limit], reserve, steps)

    monkeypatch.setattr(lasso_path, "solve_stretch", giving_up)
    fitted = fit("lasso", x, y)
    assert fitted.tuning.value[0] == pytest.approx(limit / 48, rel=0.05)
    assert fitted.tuning.at_grid_edge[0]
    literal = references.logistic_lasso_path if binary else references.lasso_path
    assert fitted.weights[0] == pytest.approx(
        literal(x[:60], y, fitted.tuning.value)[0][0], abs=1e-3
    )


def test_other_solvers_that_do_not_converge_still_answer(monkeypatch):
    x, y = awkward(1, 60, 10)
    svr = fit("svr", x, y).train_scores
    monkeypatch.setattr("relab_engine.models.solvers.interior_point._MAX_STEPS", 1)
    assert fit("svr", x, y).train_scores == pytest.approx(svr, abs=1e-3 * y.std())

    labels, minimise = (y > np.median(y)) * 1.0, newton.Newton.minimise
    limit = 30 * fit("ridge", x, labels).tuning.value[0]
    monkeypatch.setattr(
        newton.Newton,
        "minimise",
        lambda newton, start, penalty, tolerance: (
            minimise(newton, start, penalty, tolerance) if penalty > limit else None
        ),
    )
    tuning = fit("ridge", x, labels).tuning
    assert limit < tuning.value[0] < 1.21**6 * limit  # at the last point of the rough path
    assert tuning.at_grid_edge[0]


def test_the_lasso_stops_where_the_literal_rule_does(monkeypatch):
    rng, reached, tuning_of = np.random.default_rng(0), [], Tuning.of
    monkeypatch.setattr(Tuning, "of", lambda *given: reached.append(given[-1]) or tuning_of(*given))
    x, folds, stops = rng.normal(size=(60, 400)), np.arange(60) % 5, []
    ys = np.outer([0, 0, 0.5, 1, 2], x[:, :4].sum(axis=1)) + rng.normal(size=(5, 60))
    fitted = MODELS["lasso"].fit(training(x, 60), Targets.of(ys))
    for y, alpha in zip(ys, fitted.tuning.value, strict=True):
        grid = np.abs((y - y.mean()) @ x).max() / 60 * 10 ** (-2 * np.arange(1, 101) / 100)
        losses = np.zeros(100)
        for out in (folds == fold for fold in range(5)):
            weights, intercepts = references.lasso_path(x[~out], y[~out], grid)
            losses += ((x[out] @ weights.T + intercepts - y[out, None]) ** 2).sum(axis=0)
        ends = (
            n
            for n in range(1, 101)
            if n - 1 - losses[:n].argmin() >= 20 and losses[n - 1] >= 1.03 * losses[:n].min()
        )
        stops.append(next(ends, 100))
        assert alpha == pytest.approx(grid[losses[: stops[-1]].argmin()], rel=1e-5)
    assert reached[0].tolist() == stops and min(stops) < 30 < max(stops)
    published = training(x, 60, preparation=Preparation(published_grid=(2, -1, 100)))
    MODELS["lasso"].fit(published, Targets.of(ys[0]))
    assert reached[1] == [100]


@settings(max_examples=20)
@given(st.integers(0, 10**6), st.integers(40, 90), st.sampled_from([10, 60, 300]), st.booleans())
def test_logistic_ridge_chooses_as_if_it_solved_every_penalty(seed, n, p, with_sites):
    x, y = awkward(seed, n, p)
    y = (np.random.default_rng(seed).permutation(y) if seed % 2 else y) > np.median(y)
    rows = np.arange(n)
    sites = (Confound("site", rows // 5 % 8.0, True, True),) * with_sites
    case = TrainingSet.of(
        Design(Rows.of(x[:n], sites)),
        rows % 5,
        confounds=ConfoundModel(sites, rows),
        preparation=Preparation(False, with_sites, with_sites),
    )
    interpolated = MODELS["ridge"].fit(case, Targets.of(y, True))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(logistic_ridge, "_ROUGH_STEP", 0)
        patch.setattr(logistic_ridge, "_ROUGH_TOLERANCE", 1e-7)
        patch.setattr(logistic_ridge, "_ROUGHEST", 1e-7)
        plain = MODELS["ridge"].fit(case, Targets.of(y, True))
    assert interpolated.tuning.value == plain.tuning.value
    assert interpolated.train_scores == pytest.approx(plain.train_scores, abs=1e-4)


def test_a_second_minimum_behind_a_high_loss_is_solved_as_closely_as_the_first():
    losses = {4: 0.5, 3: 0.9, 2: 0.49, 1: 0.6}

    class AsWrongAsAllowed:
        def empty_model(self):
            return np.zeros((1, 1))

        def minimise(self, start, penalty, tolerance):
            return start, -np.log(np.expm1([losses[penalty]])) - tolerance / 2

    with mock.patch.object(logistic_ridge, "_ROUGH_STEP", 0):
        path = logistic_ridge._rough_path(AsWrongAsAllowed(), np.ones(1), np.array([*losses]))
    found = np.logaddexp(0, -path[2][:, 0])
    assert found == pytest.approx([*losses.values()], abs=0.005)


@given(st.integers(0, 10**6), st.integers(3, 90), st.integers(20, 130), st.integers(1, 11))
def test_maps_and_moments_from_one_pass_are_those_of_the_centred_rows(seed, n, p, k):
    rng = np.random.default_rng(seed)
    x = (1000 + rng.normal(size=(2 * n, p))).astype(np.float32)
    x[:, 3] = 0.1
    some, coefficients = rng.permutation(2 * n)[:n], rng.normal(size=(k, n))
    subjects, own = Design(Rows.of(x).some(some)), x[some].astype(float)
    maps = subjects.combine(coefficients)
    assert maps == pytest.approx(coefficients @ (own - own.mean(axis=0)), abs=1e-4)
    assert subjects.scaling.mean == pytest.approx(own.mean(axis=0), rel=1e-6)
    assert subjects.inverse_sd[3] == 0
    assert 1 / np.delete(subjects.inverse_sd, 3) == pytest.approx(
        np.delete(own, 3, 1).std(axis=0), rel=1e-4
    )
