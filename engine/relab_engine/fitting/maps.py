"""Maps over the features, a row for each target, and how well two sets of them agree."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, groupby

import numpy as np

from relab_engine.arrays import Bools, Floats, Floats32
from relab_engine.fitting.compiled import kernel
from relab_engine.fitting.design import Design
from relab_engine.fitting.rows import WIDE_BLOCK, Rows
from relab_engine.fitting.space import FeatureSpace

_MOST_ROWS = 3000
_MANY_MAPS, _SUBJECTS_AT_ONCE = 50, 32


@dataclass(eq=False)
class DualMaps:
    """The maps dual @ X, written out only on demand: many are cheaper to use through X Xᵀ."""

    design: Design
    dual: Floats  # (n_maps, n_subjects)
    standardised: bool = False  # each column of X is divided by its SD
    _values: Floats32 | None = field(default=None, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.dual)

    @property
    def values(self) -> Floats32:
        if self._values is None:
            DualMaps.write_out([self])
        assert self._values is not None
        return self._values

    @staticmethod
    def write_out(sets: Sequence[DualMaps]) -> None:
        """Those of one design take one pass over X together."""
        if not (sets := [maps for maps in sets if maps._values is None]):
            return
        design, ends = sets[0].design, np.cumsum([len(maps) for maps in sets])
        combined = design.combine(np.vstack([maps.dual for maps in sets]))
        for maps, values in zip(sets, np.split(combined, ends[:-1]), strict=True):
            maps._values = values
            if maps.standardised:
                values *= design.inverse_sd

    def centred_dual(self) -> Floats:
        """It gives the same maps from the uncentred rows."""
        return np.asarray(self.dual - self.dual.mean(axis=1, keepdims=True))

    def scores(self, rows: Rows) -> Floats:
        """By the cheaper route: through the written maps, or through the Gram matrix."""
        design, n_train = self.design, len(self.design)
        few = len(self) * (n_train + len(rows)) < n_train * len(rows) or n_train > design.n_features
        if few and not design.shares_gram(rows):
            return design.scores(self.values, rows)
        return self.dual @ rows.cached(design.gram_with)


Maps = Floats32 | DualMaps


def written_out(maps: Maps) -> Floats32:
    return maps.values if isinstance(maps, DualMaps) else maps


def written_together(maps: Mapping[str, Maps]) -> dict[str, Floats32]:
    """Raw and Haufe maps of the same design take one pass over X."""
    duals = (each for each in maps.values() if isinstance(each, DualMaps))
    for _, of_one_design in groupby(duals, lambda each: each.design):
        DualMaps.write_out(list(of_one_design))
    return {name: written_out(each) for name, each in maps.items()}


def haufe_maps(design: Design, train_scores: Floats) -> DualMaps:
    """Each standardised feature's covariance with the scores (Haufe et al. 2014)."""
    centred = train_scores - train_scores[:, :1]  # an empty model's map is exactly 0
    centred -= centred.mean(axis=1, keepdims=True)
    return DualMaps(design, centred / len(design), standardised=True)


@dataclass(frozen=True)
class Agreement:
    """Sums over the features of two sets of maps, row by row."""

    n_features: int
    first: Floats
    second: Floats
    first_squares: Floats
    second_squares: Floats
    products: Floats

    @property
    def varies(self) -> tuple[Bools, Bools]:
        """Whether each of the two is more than a constant."""
        first, second = self._spreads
        return first > 1e-9 * self.first_squares, second > 1e-9 * self.second_squares

    @property
    def icc(self) -> Floats:
        """Fisher's ICC of the z-scored maps, which is their Pearson r."""
        spreads = np.where(np.logical_and(*self.varies), np.multiply(*self._spreads), np.nan)
        shared = self.products - self.first * self.second / self.n_features
        icc: Floats = np.clip(shared / np.sqrt(spreads), -1, 1)
        return icc

    @property
    def _spreads(self) -> tuple[Floats, Floats]:
        first = self.first_squares - self.first**2 / self.n_features
        return first, self.second_squares - self.second**2 / self.n_features

    @property
    def icc_unscaled(self) -> Floats:
        """Fisher's ICC of the maps as they are, so that a difference in scale counts too."""
        from_mean = (self.first + self.second) ** 2 / (4 * self.n_features)
        spread = (self.first_squares + self.second_squares) / 2 - from_mean
        return (self.products - from_mean) / np.where(spread > 0, spread, np.nan)


def agreement(first: Maps, second: Maps) -> Agreement:
    if isinstance(first, DualMaps) and isinstance(second, DualMaps):
        design, n = first.design, len(first.design)
        at_hand = design.shares_gram(second.design.rows) and not first.standardised
        # The Gram matrix is formed once the maps so far have cost about half as much.
        so_far = design.cached(_tally)
        so_far[first.standardised] += len(first)
        pays = at_hand or so_far[first.standardised] > n / 2
        if pays and stacked_gram_fits(n, design.n_features):
            sums, gram = design.cached(_stacked_gram, second.design, first.standardised)
            a, b = first.centred_dual(), second.centred_dual()
            a, b = design.as_stored(a)[1], second.design.as_stored(b)[1]
            squares = np.vecdot(a @ gram[:n, :n], a), np.vecdot(b @ gram[n:, n:], b)
            products = np.vecdot(a @ gram[:n, n:], b)
            return Agreement(design.n_features, a @ sums[:n], b @ sums[n:], *squares, products)
    first, second = written_out(first), written_out(second)
    return Agreement(first.shape[1], *_sums(first, second))


def all_iccs(maps: Sequence[Floats32]) -> Floats:
    """Of each two sets of maps, row by row: (n_sets, n_sets, n_rows)."""
    iccs = np.empty((len(maps), len(maps), len(maps[0])))
    for i, j in combinations(range(len(maps)), 2):
        sums = agreement(maps[i], maps[j])
        iccs[i, j] = iccs[j, i] = sums.icc
        iccs[i, i], iccs[j, j] = (np.where(varies, 1, np.nan) for varies in sums.varies)
    return iccs


def stacked_gram_fits(n_subjects: int, n_features: int) -> bool:
    """Whether the Gram matrix of two such halves takes less room than their maps."""
    return n_subjects <= min(_MOST_ROWS, n_features)


def by_level(maps: Maps, space: FeatureSpace) -> dict[str, Floats]:
    """The maps of nodes and networks. They are linear in X, so many need not be written out."""
    if not space.nodes:
        return {}
    if not isinstance(maps, DualMaps) or len(maps) < _MANY_MAPS:
        return space.by_node(written_out(maps)).levels
    of_subjects = maps.design.cached(_subjects_by_level, space)[maps.standardised]
    dual = maps.design.as_stored(maps.centred_dual())[1]
    return {level: dual @ rows for level, rows in of_subjects.items()}


def _subjects_by_level(design: Design, space: FeatureSpace) -> dict[bool, dict[str, Floats]]:
    """Each row of X as a map, for `as_stored`: as it is, and with standardised columns."""
    rows, _ = design.as_stored(np.empty((0, len(design))))
    found: dict[bool, list[dict[str, Floats]]] = {False: [], True: []}
    for start in range(0, len(rows), _SUBJECTS_AT_ONCE):
        block = design.scaling.apply(rows.some(slice(start, start + _SUBJECTS_AT_ONCE)))
        found[False].append(space.by_node(block).levels)
        block *= design.inverse_sd
        found[True].append(space.by_node(block).levels)
    return {
        standardised: {level: np.vstack([each[level] for each in blocks]) for level in blocks[0]}
        for standardised, blocks in found.items()
    }


def stacked(batches: Sequence[Maps]) -> Maps:
    """The maps of several fits to one training set."""
    first, duals = batches[0], [maps.dual for maps in batches if isinstance(maps, DualMaps)]
    if isinstance(first, DualMaps):
        return replace(first, dual=np.vstack(duals))
    return np.vstack([written_out(maps) for maps in batches])


def dice(first: Floats32, second: Floats32) -> Floats:
    """The overlap of the features that two maps mark: undefined if neither marks any."""
    sizes = np.count_nonzero(first, axis=1) + np.count_nonzero(second, axis=1)
    overlap: Floats = 2 * np.count_nonzero(first * second, axis=1) / np.where(sizes, sizes, np.nan)
    return overlap


def _tally(design: Design) -> Counter[bool]:
    return Counter()


def _stacked_gram(first: Design, second: Design, standardised: bool) -> tuple[Floats, Floats]:
    """The row sums and the Gram matrix of two designs, one above the other, for `as_stored`."""
    both = (first, second)
    if first.shares_gram(second.rows) and not standardised:
        means = np.r_[first.rows.moments[0], second.rows.moments[0]]
        sums = np.zeros_like(means) if first.zscore_subjects else means * first.n_features
        return sums, np.block([[a.uncentred_gram(b.rows) for b in both] for a in both])
    n_rows = len(first) + len(second)
    sums, gram = np.zeros(n_rows), np.zeros((n_rows, n_rows))
    stored = (d.scaling.blocks(d.as_stored(np.empty((0, len(d))))[0], WIDE_BLOCK) for d in both)
    for blocks in zip(*stored, strict=True):
        if standardised:
            for design, (features, block) in zip(both, blocks, strict=True):
                block *= design.inverse_sd[features]
        rows = np.concatenate([block for _, block in blocks])
        sums += rows.sum(axis=1)
        gram += rows @ rows.T
    return sums, gram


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
