"""How the results of permutations are stored, and the tests that they add up to.

A test's permutations come in blocks, and it may stop after any block from the 39th permutation on.
That is judged block by block in their order, so work that was done beyond the stop changes nothing.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from relab_engine.arrays import Floats
from relab_engine.facts import TestFacts
from relab_engine.part import Part
from relab_engine.records import PERMUTED, NullKey, TestKey
from relab_engine.stats.significance import ALPHA
from relab_engine.studies.tested import Metrics

FEWEST_TO_STOP = 39
_TIE = 1e-6  # what rounding may put between equal statistics
_WORST = {"auc": 0, "balanced_accuracy": 0, "r2": -np.inf, "mae": np.inf}  # and else -1
_UNITS = "units"  # in place of a metric: the sum that counts a block's finished units

type Blocks = dict[int, dict[str, np.ndarray]]  # one test's stored sums, by block and metric


class Outcome(NamedTuple):
    """Of one metric, under the names of its columns in summary.csv."""

    p: float
    p_splits: int
    p_statistic: float
    null_mean: float
    null_high: float  # the best 5% of the permutations start here
    permutations: int  # that were run


def key_of(test: TestFacts) -> TestKey:
    return TestKey._make(map(test.get, TestKey._fields))


def blocks_of(permutations: int, block_size: int) -> list[range]:
    """Their numbers, where 0 is the observed target."""
    numbers = range(1 + permutations)
    return [numbers[start : start + block_size] for start in numbers[::block_size]]


def or_worst(metrics: Metrics) -> Metrics:
    """An undefined value counts as the worst."""
    return {name: np.where(np.isnan(v), _WORST.get(name, -1), v) for name, v in metrics.items()}


def add_block(part: Part, key: TestKey, block: int, metrics: Metrics, target_sd: float) -> None:
    """One unit's share. NaN marks a permutation that cannot be run on its splits."""
    for name, values in metrics.items():
        part.add_means(PERMUTED, NullKey(*key, block, name), values[None] / _scale(name, target_sd))
    part.add_sum(PERMUTED, NullKey(*key, block, _UNITS), np.ones(1, np.int64))


def stored_blocks(part: Part) -> dict[TestKey, Blocks]:
    found: dict[TestKey, Blocks] = {}
    for (*key, block, metric), sums in part.sums_of(PERMUTED).items():
        found.setdefault(TestKey._make(key), {}).setdefault(block, {})[metric] = sums
    return found


def outcomes(test: TestFacts, blocks: Blocks) -> dict[str, Outcome]:
    """By metric. Empty until the test has ended."""
    statistics: Metrics = {}
    for block, numbers in enumerate(blocks_of(test["permutations"], test["block_size"]), 1):
        if blocks.get(block, {}).get(_UNITS, 0) < test["units"]:
            return {}
        for name, means in _means(blocks[block], test["units"]):
            statistics[name] = np.r_[statistics.get(name, ()), means]
        stopped = test["may_stop"] and FEWEST_TO_STOP <= numbers[-1] < test["permutations"]
        if stopped := stopped and _is_hopeless(statistics, test["permutations"]):
            break
    return {
        name: outcome(values, test["splits"], _scale(name, test["target_sd"]), stopped)
        for name, values in statistics.items()
        if len(values) > 1
    }


def outcome(statistics: Floats, splits: int, scale: float = 1, stopped: bool = False) -> Outcome:
    """From the observed statistic and then each permutation's, where higher is better."""
    observed, null = statistics[0], statistics[1:]
    as_good, count = _exceedances(statistics), len(null)
    p = as_good / count if stopped else (1 + as_good) / (1 + count)  # Besag & Clifford 1991
    high = np.percentile(null, 100 * (1 - ALPHA))
    return Outcome(p, splits, scale * observed, scale * null.mean(), scale * high, count)


def _means(sums: Mapping[str, np.ndarray], n_units: int) -> Iterator[tuple[str, Floats]]:
    """Like the observed target, a permutation counts only if it could be run on every split."""
    for name, (total, count) in ((name, v) for name, v in sums.items() if name != _UNITS):
        yield name, Part.mean(total, count)[count == n_units]


def _is_hopeless(statistics: Metrics, permutations: int) -> bool:
    """Whether no metric could be significant, whatever the other permutations gave."""
    return all(1 + _exceedances(v) > ALPHA * (1 + permutations) for v in statistics.values())


def _exceedances(statistics: Floats) -> int:
    return int(np.count_nonzero(statistics[1:] >= statistics[0] - _TIE))


def _scale(metric: str, target_sd: float) -> float:
    """Stored values are of the order of 1, and higher is better."""
    return -target_sd if metric == "mae" else 1
