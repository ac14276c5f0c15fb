"""A column's text as numbers or categories."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from relab_engine.arrays import Floats
from relab_engine.errors import InputError
from relab_engine.spec.inputs import Code

MISSING_WORDS = ("", "na", "n/a", "nan", "-nan", "null", "#n/a", "<na>", ".", "inf", "-inf")

_POINT = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_SWAP_MARKS = str.maketrans(",.", ".,")
_TIDY = str.maketrans({"\N{MINUS SIGN}": "-", "\N{NO-BREAK SPACE}": " ", "\u202f": " "})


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

    def label(self, value: float) -> str:
        return self.levels[int(value)] if self.kind == "category" else f"{value:g}"

    def describe(self) -> str:
        distinct, missing = self.distinct, int(np.isnan(self.values).sum())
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
    """`decimal` is the table's decimal mark, if known. Letter case separates no categories."""
    coded = pc.dictionary_encode(cells.fill_null(""))
    spellings: list[str] = coded.dictionary.to_pylist()
    places = coded.indices.to_numpy()
    words = [spelling.casefold().translate(_TIDY) for spelling in spellings]
    codes = [str(code).casefold() for code in missing]
    numbers, problem = _numbers(name, words, decimal)
    absent = np.isin(words, [*MISSING_WORDS, *codes]) | np.isinf(numbers)
    absent |= np.isin(numbers, [as_number(code, ".") for code in codes])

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


def as_number(word: str, decimal: str) -> float:
    """NaN unless `word`, in lower case, is a number with that decimal mark."""
    word = re.sub(r"(?<=\d)[ '](?=\d{3})", "", word) if " " in word or "'" in word else word
    if decimal == ",":
        word = word.translate(_SWAP_MARKS)
    if _POINT.fullmatch(word):
        return float(word)
    return float(word.replace(",", "")) if _GROUPED.fullmatch(word) else np.nan


def decimal_mark(words: Iterable[str]) -> str | None:
    """The mark that the words show beyond doubt; "both" if some show each."""
    marks: set[str] = set()
    for word in words:
        if "," in word or "." in word:
            readings = [mark for mark in ".," if not np.isnan(as_number(word.casefold(), mark))]
            marks.update(readings if len(readings) == 1 else ())
    return "both" if len(marks) == 2 else next(iter(marks), None)


def _numbers(name: str, words: list[str], decimal: str | None) -> tuple[Floats, InputError | None]:
    with_point = np.array([as_number(word, ".") for word in words])
    if decimal != "," and not any("," in word for word in words):
        return with_point, None
    with_comma = np.array([as_number(word, ",") for word in words])
    own = decimal_mark(words)
    if own == "both":  # typed by several hands: either mark is a decimal one
        return np.array([as_number(word.replace(",", "."), ".") for word in words]), None
    mark = own or decimal
    unsure = np.flatnonzero(np.abs(with_point - with_comma) > 0)
    problem = None
    if mark not in (".", ",") and len(unsure):
        problem = InputError(
            f"Column '{name}': '{words[unsure[0]]}' could be {with_point[unsure[0]]:g} or "
            f'{with_comma[unsure[0]]:g}. Set decimal = "." or "," under [cohort].',
            ("cohort", "decimal"),
        )
    return with_comma if mark == "," else with_point, problem
