"""A column's text as numbers or categories."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from relab_engine.arrays import Bools, Floats
from relab_engine.data.ids import folded
from relab_engine.data.numbers import MISSING_WORDS, numbers_in, read_numbers
from relab_engine.errors import InputError
from relab_engine.spec.inputs import Code

_USUAL_CODES = (
    *(-9999, -999, -998, -997, -888, -777, -99, -88, -77, -9, -8, -7, -3, -1),
    *(77, 88, 99, 222, 333, 444, 555, 666, 777, 888, 997, 998, 999, 7777, 8888, 9999, 99999),
)
_MOST_CLASSES = 6
_FAR = 1.5  # times the range of the other values


@dataclass(frozen=True)
class Column:
    name: str
    values: Floats  # NaN where missing; for categories, a place in `levels`
    kind: Literal["number", "category"]
    levels: list[str]  # of categories, in sort order
    problem: InputError | None = None  # why the column cannot be used in a study

    @property
    def distinct(self) -> Floats:
        return np.unique(self.values[~np.isnan(self.values)])

    @property
    def n_missing(self) -> int:
        return int(np.isnan(self.values).sum())

    @property
    def may_hold_classes(self) -> bool:
        return len(self.distinct) <= _MOST_CLASSES

    def label(self, value: float) -> str:
        return self.levels[int(value)] if self.kind == "category" else f"{value:g}"

    def equals(self, value: object) -> Bools:
        """Where the column holds this number or label."""
        (number,) = numbers_in([value])
        if self.kind == "number":
            return np.asarray(self.values == number)
        same = numbers_in(self.levels) == number
        same |= [folded(level) == folded(str(value)) for level in self.levels]
        return np.isin(self.values, np.flatnonzero(same))

    def likely_codes(self) -> list[int]:
        """Usual codes for a missing value that lie far outside the other values."""
        distinct = self.distinct if self.kind == "number" else np.empty(0)
        usual = np.isin(distinct, _USUAL_CODES)
        # A small code may be a true value, and then helps to judge the large ones.
        others = distinct[~usual] if (~usual).sum() > 1 else distinct[~usual | (abs(distinct) < 9)]
        if len(others) < 2:
            return []
        gaps = np.maximum(others[0] - distinct, distinct - others[-1])
        return [int(code) for code in distinct[usual & (gaps > _FAR * np.ptp(others))]]

    def describe(self) -> str:
        distinct, missing = self.distinct, self.n_missing
        if len(distinct) == 2:
            reading = f"binary, {self.label(distinct[0])} = 0 and {self.label(distinct[1])} = 1"
        elif self.kind == "category":
            reading = f"{len(distinct):,} categories"
        else:
            reading = (
                f"numbers from {distinct[0]:g} to {distinct[-1]:g}" if len(distinct) else "empty"
            )
        return f"{reading}; {missing:,} missing"


def read_column(
    name: str, cells: pa.Array, missing: Iterable[Code], categorical: bool, decimal: str | None
) -> Column:
    """`decimal` is the table's mark, if known. Case and Unicode form separate no categories."""
    coded = pc.dictionary_encode(cells.fill_null(""))
    spellings: list[str] = coded.dictionary.to_pylist()
    places = coded.indices.to_numpy()
    words, codes = [folded(spelling) for spelling in spellings], [folded(str(c)) for c in missing]
    read, problem = read_numbers(coded.dictionary, decimal), None
    if read.doubt:
        problem = InputError(
            f'Column \'{name}\': {read.doubt}. Set decimal = "." or "," under [cohort].',
            ("cohort", "decimal"),
        )
    numbers = read.values.copy()
    absent = np.isin(words, [*MISSING_WORDS, *codes]) | ~(np.isfinite(numbers) | read.is_word)
    absent |= np.isin(numbers, numbers_in(codes))

    numbers[absent] = np.nan
    is_word = np.isnan(numbers) & ~absent
    if not is_word.any() and not categorical:
        return Column(name, numbers[places], "number", [], problem)
    n_numbers, n_words = (~np.isnan(numbers))[places].sum(), is_word[places].sum()
    if n_numbers >= n_words and not categorical:
        stray = spellings[int(np.argmax(is_word))]
        problem = InputError(
            f"Column '{name}' holds numbers, and also text such as '{stray}' (in {n_words:,} of "
            f'its cells). Correct it, or list the text under missing = ["{stray}"], or list the '
            "column under categorical."
        )
        return Column(name, numbers[places], "number", [], problem)

    # Numbers sort before words, and "1" and "1.0" are one category.
    keys = {
        place: (1, 0.0, words[place]) if is_word[place] else (0, numbers[place], "")
        for place in np.flatnonzero(~absent).tolist()
    }
    spelled = {key: spellings[place] for place, key in reversed(keys.items())}
    level_of = {key: level for level, key in enumerate(sorted(spelled))}
    levels = np.full(len(words), np.nan)
    levels[list(keys)] = [level_of[key] for key in keys.values()]
    return Column(name, levels[places], "category", [spelled[key] for key in level_of])
