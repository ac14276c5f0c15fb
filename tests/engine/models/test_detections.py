import bct
import numpy as np
import pytest
from scipy import linalg, stats
from scipy.sparse.csgraph import connected_components
from scipy.stats import zscore

from relab_engine.data.simulate import simulate
from relab_engine.fitting import FeatureSpace
from relab_engine.models.fdr import clustered_t
from relab_engine.models.nbs import NBS, _Graph
from relab_engine.models.solvers.saddlepoint import Resampling
from relab_engine.stats.kinship import Kinship
from relab_engine.stats.seeds import generator
from relab_engine.stats.shuffles import Exchangeability
from tests import references
from tests.cohorts import SCORE, Files, values
from tests.fitting import fit, training
from tests.null_studies import COUNT_DESIGNS, detections_on_counts
from tests.rounding import coarsen

N, NODES = 60, 20
PAIRS = np.triu_indices(NODES, 1)


def nbs(x, y, age=None, permutations=1000, threshold=2.0):
    space = FeatureSpace(np.arange(len(PAIRS[0])), list(map(str, range(NODES))))
    return fit(NBS(threshold, permutations), x, y, age=age, space=space).weights[0]


def planted(seed, strength):
    rng = np.random.default_rng(seed)
    x, y, age = rng.normal(size=(N, len(PAIRS[0]))), np.arange(N) % 2.0, rng.normal(size=N)
    x += strength * np.outer(y, (PAIRS[1] < 6) - 1.0 * (PAIRS[0] >= 14))
    return x, y, age


def test_nbs_finds_bctpys_components():
    x, y, _ = planted(0, 1.2)
    signs = nbs(x, y, threshold=2.5)
    stack = np.zeros((NODES, NODES, N))
    stack[PAIRS] = x.T
    stack += stack.swapaxes(0, 1)
    for sign, tail in ((1, "right"), (-1, "left")):
        p, labels, _ = bct.nbs_bct(
            stack[..., y == 1], stack[..., y == 0], 2.5, k=40, tail=tail, seed=0
        )
        theirs = np.isin(labels[PAIRS], np.flatnonzero(p < 0.02) + 1)
        assert theirs.sum() >= 12
        assert np.array_equal(signs == sign, theirs)


@pytest.mark.parametrize("seed", range(4))
def test_screening_and_stopping_early_change_no_decision(seed, monkeypatch):
    if seed % 2:
        coarsen(monkeypatch, 0.08)
    x, y, age = planted(seed, 0.45)

    def sizes(target):
        t, found = references.edge_t(x, target, age[:, None]), np.zeros(x.shape[1])
        for passed in (t > 2, t < -2):
            graph = np.zeros((NODES, NODES))
            graph[PAIRS] = passed
            labels = connected_components(graph, directed=False)[1][PAIRS[0]][passed]
            found[passed] = np.bincount(labels)[labels]
        return found

    residual = training(x, N, age=age).confounds.residuals(y)
    largest = np.array(
        [
            sizes(residual[order]).max()
            for order in Exchangeability(Kinship.unrelated(N)).shuffles(
                1400, generator(0, "nbs", 0)
            )
        ]
    )
    expected = (1 + (largest[:, None] >= sizes(y)).sum(axis=0)) / 1401 <= 0.05
    assert np.array_equal(nbs(x, y, age, 1400) != 0, expected)


def test_nbs_finds_nothing_in_edges_that_the_confounds_explain():
    _, y, age = planted(0, 0)
    x = np.outer(age + 3 * y, np.arange(len(PAIRS[0])) % 7)
    assert not nbs(x, y, age + 3 * y).any()
    assert nbs(x, y).any()


def test_fdr_agrees_with_scipy():
    x, y, age = planted(1, 0.9)
    t = references.edge_t(x, y, age[:, None])
    expected = np.sign(t) * (
        stats.false_discovery_control(2 * stats.t.sf(np.abs(t), N - 3)) <= 0.05
    )
    assert 5 < np.count_nonzero(expected) < 40
    assert np.array_equal(fit("fdr", x, y, age=age).weights[0], expected)


@pytest.mark.parametrize("shape", [np.exp, lambda z: 1.0 * (z > 1), lambda z: z])
def test_saddlepoint_tails_agree_with_plain_resampling(shape):
    rng = np.random.default_rng(0)
    values, strata = shape(rng.normal(size=N)), np.arange(N) % 2
    values -= np.array([values[strata == stratum].mean() for stratum in (0, 1)])[strata]
    weights = rng.exponential(size=N) * (rng.random(N) < 0.4)
    weights -= weights.mean()
    sums = values[2 * rng.integers(0, N // 2, (200_000, N)) + strata] @ weights
    tails = np.array([0.05, 0.01, 0.001])
    found = Resampling(values, strata).tail(np.tile(weights, (3, 1)), np.quantile(sums, 1 - tails))
    assert found == pytest.approx(tails, rel=0.2)


@pytest.mark.parametrize("design", COUNT_DESIGNS)
@pytest.mark.parametrize("shape", ["skewed", "mostly_zero", "rare"])
def test_fdr_holds_its_rate_on_sparse_counts(shape, design):
    assert detections_on_counts(shape, design, 120) <= 0.05


def test_fdr_keeps_its_power_for_a_skewed_target():
    rng = np.random.default_rng(0)
    z, x = rng.normal(size=200), rng.normal(size=(200, 1000))
    x[:, :100] += 0.3 * z[:, None]
    t = references.edge_t(x, np.exp(z), np.empty((200, 0)))
    exact = stats.false_discovery_control(2 * stats.t.sf(np.abs(t), 198)) <= 0.05
    found = fit("fdr", x, np.exp(z)).weights[0] != 0
    assert not (found & ~exact).any()
    assert found.sum() > 0.85 * exact.sum() > 20


def test_cr2_errors_and_their_degrees_of_freedom():
    x, y, age = planted(2, 0.9)
    family = np.unique(np.random.default_rng(0).integers(0, 30, N), return_inverse=True)[1]
    design = np.c_[np.ones(N), age, y]
    solve = np.linalg.pinv(design)
    leave = np.eye(N) - design @ solve
    terms = np.array(
        [
            solve[-1, own] @ linalg.inv(linalg.sqrtm(leave[np.ix_(own, own)])) @ leave[own]
            for own in (family == f for f in np.unique(family))
        ]
    )
    spectrum = np.linalg.eigvalsh(terms @ terms.T)
    kinship = Kinship(family, np.zeros(N, int))
    t, freedom = clustered_t(training(x, N, age=age, kinship=kinship), y)
    assert t == pytest.approx(solve[-1] @ x / np.linalg.norm(terms @ x, axis=0), abs=1e-4)
    assert freedom == pytest.approx(spectrum.sum() ** 2 / (spectrum**2).sum())


@pytest.mark.parametrize("order", ["row", "column"])
def test_a_planted_subnetwork_comes_back_under_its_names(tmp_path, order):
    files, clique = Files(tmp_path / "data", n_nodes=NODES), [2, 5, 9, 10, 14, 17]
    stack = np.random.default_rng(0).normal(size=(140, NODES, NODES))
    stack[np.ix_(range(140), clique, clique)] += 2 * stats.zscore(files.table[SCORE])[:, None, None]
    np.save(files / "fc.npy", stack[:, *(PAIRS if order == "row" else np.tril_indices(NODES, -1))])
    run = files.run(
        connectome={"edge_order": order},
        models=["fdr", "nbs"],
        repeats=4,
        sample_sizes=[70],
        nbs_threshold=3.5,
        nbs_permutations=200,
    )
    for model in ("fdr", "nbs"):
        edges = run.table("edges").query("model == @model and selected == 1")
        assert len(edges) == 15
        assert {*edges["node_a"], *edges["node_b"]} == set(files.cohort.nodes["name"][clique])
        assert values(run, model=model, metric="dice").min() > 0.8
        assert values(run, model=model, metric="detected").all()
    assert set(run.table("results")["condition"]) == {"observed"}
    assert run.table("summary")["p"].isna().all()


@pytest.mark.parametrize("strength", [0.6, 0.8, 1.5])
def test_nbs_finds_the_same_after_a_look_at_samples_of_the_edges(monkeypatch, strength):
    x = simulate(60, 130, 3).edges
    y = strength * zscore(x.mean(axis=1)) + np.random.default_rng(0).normal(size=60)
    space = FeatureSpace(np.arange(x.shape[1]), list(map(str, range(130))), [""] * 130)
    model, graph, looked_at = NBS(1.5, 600), _Graph, []
    could_reach = graph._could_reach

    def checked(self, targets, size):
        kept = could_reach(self, targets, size)
        reach = targets[self._all.screen(targets, self._marks).max(axis=1) >= size]
        assert {row.tobytes() for row in reach} <= {row.tobytes() for row in kept}
        looked_at.append(len(kept) / len(targets))
        return kept

    monkeypatch.setattr(graph, "_could_reach", checked)
    sampled = fit(model, x, y, space=space).weights
    assert min(looked_at) < 0.5
    monkeypatch.setattr("relab_engine.models.nbs._SAMPLES", ())
    assert np.array_equal(sampled, fit(model, x, y, space=space).weights)
