from fractions import Fraction
from itertools import product
from unittest import mock

import numpy as np
import pandas as pd
import pingouin
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import roc_auc_score

from relab_engine.charts import p_text, round_ticks
from relab_engine.kinds.association.levels import _share_as_large
from relab_engine.stats import significance
from relab_engine.stats.confounds import Confound, ConfoundModel
from relab_engine.stats.curves import PlausibleCurves
from relab_engine.stats.icc import icc_agreement, icc_one_way
from relab_engine.stats.metrics import auc
from relab_engine.studies.noisy_targets import noisy_copies

seeds = st.integers(0, 10**6).map(np.random.default_rng)


def by_pingouin(ratings, row):
    long = pd.DataFrame(ratings).reset_index().melt("index")
    with mock.patch.dict(pingouin.options, {"round": None}, clear=True):
        table = pingouin.intraclass_corr(long, "index", "variable", "value")
    return table["ICC"].iloc[row], *table.filter(like="CI95").iloc[row, 0]


@pytest.mark.parametrize("k", [2, 3])
def test_retest_icc_and_interval(k):
    rng = np.random.default_rng(k)
    ratings = rng.normal(size=(40, 1)) + rng.normal(size=(40, k)) + np.arange(k) / 2
    assert icc_agreement(ratings) == pytest.approx(by_pingouin(ratings, 1), abs=1e-6)


def test_within_sample_icc():
    rng = np.random.default_rng(0)
    maps = stats.zscore(rng.normal(size=(60, 1)) + rng.normal(size=(60, 5)))
    assert icc_one_way(maps.mean(axis=1), 5) == pytest.approx(by_pingouin(maps, 0)[0], abs=1e-9)


@given(seeds, st.floats(0.01, 1))
def test_copies_have_the_exact_correlation_mean_and_sd(rng, correlation):
    target = rng.exponential(size=50) + 100
    for copy in noisy_copies(target, correlation, 3, rng):
        assert stats.pearsonr(copy, target)[0] == pytest.approx(correlation, abs=1e-10)
        assert (copy.mean(), copy.std()) == pytest.approx((target.mean(), target.std()), abs=1e-10)


@given(seeds)
def test_auc_with_ties(rng):
    labels, scores = np.arange(30.0) % 2, rng.integers(0, 5, 30).astype(float)
    assert auc(labels, scores) == pytest.approx(roc_auc_score(labels, scores))


@given(seeds)
def test_benjamini_hochberg_skips_undefined(rng):
    p = rng.random(9) ** 3
    q = significance.benjamini_hochberg(np.r_[np.nan, p])
    assert np.isnan(q[0])
    assert q[1:] == pytest.approx(stats.false_discovery_control(p))


def test_t_tests():
    a, b = np.random.default_rng(0).normal(size=(2, 30)) + np.array([[0.3], [0]])
    assert significance.published_t_test_p(a, b) == pytest.approx(
        stats.ttest_ind(a, b, alternative="greater").pvalue
    )
    assert significance.corrected_t_test_p(a, 0) == pytest.approx(stats.ttest_1samp(a, 0).pvalue)
    t = a.mean() / a.std(ddof=1) / np.sqrt(1 / 30 + 1)
    assert significance.corrected_t_test_p(a, 1) == pytest.approx(2 * stats.t.sf(abs(t), 29))


def test_a_category_absent_from_training_gets_the_average_effect():
    site = Confound("site", np.array([0, 0, 0, 1, 2.0]), True)
    model = ConfoundModel((site,), np.arange(4))
    predicted = model.predict(np.array([1, 2, 3, 10.0]), model.coordinates((site,), np.arange(5)))
    assert predicted == pytest.approx([2, 2, 2, 10, 4])


def test_curves_recover_the_form_they_start_from():
    n = np.array([50.0, 100, 200, 400])
    icc = PlausibleCurves("icc_haufe", np.c_[n, n / (n + 600), np.full(4, 0.003)], 10**6)
    needed, low, high = icc.size_for(0.6)
    assert low < 900 < high
    assert needed == pytest.approx(900, rel=0.1)
    r = PlausibleCurves("r", np.c_[n, 0.4 / np.sqrt(1 + 150 / n), np.full(4, 0.003)], 10**6)
    assert r.value(1600)[0] == pytest.approx(0.4 / np.sqrt(1 + 150 / 1600), abs=0.02)
    assert np.isinf(r.size_for(0.7)).all()


def test_a_q_of_exactly_5_percent_is_significant():
    """Fractions give the right answer for the p-values that permutations can reach."""
    for count, n_tests in product((40, 200, 1000), range(1, 25)):
        for n_low, as_good in product(range(1, n_tests + 1), range(1, 1 + count // 20)):
            p = np.r_[np.full(n_low, as_good / count), np.ones(n_tests - n_low)]
            exact = Fraction(as_good, count) * n_tests / n_low
            assert (significance.benjamini_hochberg(p)[0] <= 0.05) == (exact <= Fraction(1, 20))


def test_a_family_wise_p_of_exactly_5_percent_is_significant():
    for count in (20, 40, 200, 1000):
        peaks = np.arange(count, dtype=float)
        assert _share_as_large(peaks, peaks[[-count // 20]]).tolist() == [0.05]


def test_a_p_value_is_printed_on_its_own_side_of_5_percent():
    assert list(map(p_text, (0.05, 0.0504, 0.0496, 0.1234))) == ["0.05", "0.0504", "0.05", "0.12"]


def test_an_axis_has_two_ticks_or_more():
    assert list(round_ticks(-0.25, 0.47, 2).values()) == ["-0.2", "0", "0.2", "0.4"]
