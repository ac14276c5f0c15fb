"""A small version of benchmarks/error_rates.py."""

import pandas as pd

from tests.null_studies import rejections


def test_tests_hold_their_level_on_heritable_noise():
    skewed = [
        rejections("skewed", True, True, seed, 15, repeats=3, permutations=39) for seed in range(4)
    ]
    unbalanced = [
        rejections(
            "unbalanced", relatives, True, 0, 6, repeats=20, models=["cpm_positive", "fdr", "nbs"]
        )
        for relatives in (False, True)
    ]
    rates = pd.concat([*skewed, *unbalanced]).groupby("test")["rejected"].mean()
    assert {"cohort_permutation r", "cohort_permutation icc", "multi_split r", "fdr", "nbs"} <= set(
        rates.index
    )
    assert rates.max() < 0.14, rates  # 0.05, and three standard errors
    assert rates["nbs"] > 0


def test_the_published_t_test_does_not():
    found = rejections(
        "normal", False, False, 0, 30, repeats=30, models=["univariate"], protocol="published"
    )
    assert found.query("test == 't_test icc'")["rejected"].mean() > 0.14
