"""Edge maps, a row for each target: written out, or as combinations of training rows."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from relab_engine.arrays import Floats, Floats32
from relab_engine.models.design import WIDE_BLOCK, Design
from relab_engine.models.solvers.compiled import kernel

_MOST_ROWS = 1500  # beyond it, the products of both halves take more room than the maps


@dataclass(frozen=True, eq=False)
class Combination:
    """Maps that are written out only on demand: many are cheaper to use through row products."""

    design: Design
    coefficients: Floats  # of the centred training rows
    standardised: bool = False  # each edge is then divided by its SD

    def __len__(self) -> int:
        return len(self.coefficients)

    @cached_property
    def values(self) -> Floats32:
        values = self.design.combine(self.coefficients)
        if self.standardised:
            values *= self.design.inverse_sd
        return values

    def test_scores(self) -> Floats:
        n_train, n_test = len(self.design.train), len(self.design.test)
        few = len(self) * (n_train + n_test) < n_train * n_test or n_train > self.design.n_edges
        if self.design.products is None and few:
            return self.design.test_scores(self.values)
        return self.coefficients @ self.design.test_products


Maps = Floats32 | Combination


def written_out(maps: Maps) -> Floats32:
    return maps.values if isinstance(maps, Combination) else maps


@dataclass(frozen=True)
class Agreement:
    """Sums over the edges of two sets of maps, row by row."""

    n_edges: int
    first: Floats
    second: Floats
    first_squares: Floats
    second_squares: Floats
    products: Floats

    @property
    def icc(self) -> Floats:
        """Fisher's ICC of the z-scored maps, which is their Pearson r."""
        first = self.first_squares - self.first**2 / self.n_edges
        second = self.second_squares - self.second**2 / self.n_edges
        varies = (first > 1e-9 * self.first_squares) & (second > 1e-9 * self.second_squares)
        shared = self.products - self.first * self.second / self.n_edges
        icc: Floats = np.clip(shared / np.sqrt(np.where(varies, first * second, np.nan)), -1, 1)
        return icc

    @property
    def icc_unscaled(self) -> Floats:
        """Fisher's ICC of the maps as they are, so that a difference in scale counts too."""
        from_mean = (self.first + self.second) ** 2 / (4 * self.n_edges)
        spread = (self.first_squares + self.second_squares) / 2 - from_mean
        return (self.products - from_mean) / np.where(spread > 0, spread, np.nan)


def agreement(first: Maps, second: Maps) -> Agreement:
    if isinstance(first, Combination) and isinstance(second, Combination):
        design = first.design
        stored = design.products is not None and not first.standardised
        n_train = len(design.train)
        if n_train <= min(_MOST_ROWS, design.n_edges) and (stored or len(first) > n_train / 2):
            return _through_products(first, second)
    first, second = written_out(first), written_out(second)
    return Agreement(first.shape[1], *_sums(first, second))


def _through_products(first: Combination, second: Combination) -> Agreement:
    sums, products = _row_products(first.design, second.design, first.standardised)
    a, b = (
        maps.coefficients - maps.coefficients.mean(axis=1, keepdims=True)
        for maps in (first, second)
    )
    n = a.shape[1]
    return Agreement(
        first.design.n_edges,
        a @ sums[:n],
        b @ sums[n:],
        np.vecdot(a @ products[:n, :n], a),
        np.vecdot(b @ products[n:, n:], b),
        np.vecdot(a @ products[:n, n:], b),
    )


@lru_cache(maxsize=3)  # a split's plain, z-scored and standardised rows
def _row_products(first: Design, second: Design, standardised: bool) -> tuple[Floats, Floats]:
    """Sums and products of the training rows of both designs, one above the other."""
    both = (first, second)
    if first.products is not None and not standardised:
        products = np.block([[a.products_with(b) for b in both] for a in both])
        return np.concatenate([design.row_sums for design in both]), products
    n_rows = len(first.train) + len(second.train)
    sums, products = np.zeros(n_rows), np.zeros((n_rows, n_rows))
    for blocks in zip(first.blocks(WIDE_BLOCK), second.blocks(WIDE_BLOCK), strict=True):
        if standardised:
            for design, (edges, block) in zip(both, blocks, strict=True):
                block *= design.inverse_sd[edges]
        rows = np.concatenate([block for _, block in blocks])
        sums += rows.sum(axis=1)
        products += rows @ rows.T
    return sums, products


@kernel
def _sums(first: Floats32, second: Floats32) -> Floats:
    sums = np.empty((5, len(first)))
    for row in range(len(first)):
        a_sum = b_sum = a_squares = b_squares = products = 0.0
        for j in range(first.shape[1]):
            a, b = np.float64(first[row, j]), np.float64(second[row, j])
            a_sum += a
            b_sum += b
            a_squares += a * a
            b_squares += b * b
            products += a * b
        sums[0, row], sums[1, row], sums[4, row] = a_sum, b_sum, products
        sums[2, row], sums[3, row] = a_squares, b_squares
    return sums
