"""Results in a form that adds up exactly, however the work was divided."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from relab_engine.arrays import Floats

ONE = 2**30  # in the fixed point of means
_LARGEST = 1e4  # of the values of a mean, so that no sum overflows


class Unit(NamedTuple):
    """The smallest piece of work: a pure function of the spec, the cohort and this key."""

    connectome: str
    size: int
    repeat: int
    scheme: str = ""  # where a kind splits in several ways
    fold: int = 0  # from 1, where each fold is a unit
    sample: int = 0  # where targets have different subjects
    block: int = 0  # from 1, for a block of permutations on the splits of the unit without it
    target: str = ""  # of that block; none if it holds all the targets that are cheap to permute

    @property
    def unpermuted(self) -> Unit:
        return self._replace(block=0, target="")


class StoredTable[Record: Mapping[str, object]](NamedTuple):
    name: str
    record: type[Record]  # a TypedDict


class StoredSum[Key: tuple[Any, ...]](NamedTuple):
    """An array of whole numbers for each key."""

    name: str
    key: Callable[..., Key]  # a NamedTuple


@dataclass
class Part:
    """Rows of tables, and sums in whole numbers, which do not depend on the order of adding."""

    units: list[Unit] = field(default_factory=list)
    tables: dict[str, pa.Table] = field(default_factory=dict)
    sums: dict[tuple[Any, ...], np.ndarray] = field(default_factory=dict)  # by name and key
    private: Part | None = None  # whatever shows a single subject

    def part_for(self, private: bool) -> Part:
        """The part to add such rows or sums to."""
        if private:
            self.private = self.private or Part()
            return self.private
        return self

    def add_rows[R: Mapping[str, object]](self, table: StoredTable[R], rows: Iterable[R]) -> None:
        if rows := list(rows):
            self._extend(table.name, pa.Table.from_pylist(rows))

    def add_columns(self, table: StoredTable[Any], columns: Mapping[str, Any]) -> None:
        """Many rows at once. A single value stands for a whole column."""
        count = max(len(values) for values in columns.values() if np.ndim(values))
        whole = {k: v if np.ndim(v) else pa.repeat(v, count) for k, v in columns.items()}
        self._extend(table.name, pa.table(whole))

    def records[R: Mapping[str, object]](self, table: StoredTable[R]) -> list[R]:
        return self.tables[table.name].to_pylist() if table.name in self.tables else []

    def add_sum[K: tuple[Any, ...]](self, stored: StoredSum[K], key: K, values: np.ndarray) -> None:
        self._add((stored.name, *key), values)

    def sums_of[K: tuple[Any, ...]](self, stored: StoredSum[K]) -> dict[K, np.ndarray]:
        return {stored.key(*key): v for (name, *key), v in self.sums.items() if name == stored.name}

    def add_means[K: tuple[Any, ...]](self, stored: StoredSum[K], key: K, draws: Floats) -> None:
        """Adds each of the draws, skipping NaN, to what `means_of` returns."""
        defined = ~np.isnan(draws)
        whole = np.rint(np.fmax(np.minimum(draws, _LARGEST), -_LARGEST) * ONE) * defined
        self.add_sum(stored, key, np.array([whole, defined], np.int64).sum(axis=1))

    def means_of[K: tuple[Any, ...]](self, stored: StoredSum[K]) -> dict[K, Floats]:
        return {key: self.mean(*sums) for key, sums in self.sums_of(stored).items()}

    @staticmethod
    def mean(total: np.ndarray, count: np.ndarray) -> Floats:
        """From the two rows that `add_means` stores."""
        return np.asarray(total / np.where(count > 0, count, np.nan) / ONE)

    def _extend(self, name: str, table: pa.Table) -> None:
        tables = [self.tables[name], table] if name in self.tables else [table]
        self.tables[name] = pa.concat_tables(tables, promote_options="permissive")

    def _add(self, key: tuple[Any, ...], values: np.ndarray) -> None:
        self.sums[key] = (
            np.add(self.sums[key], values, dtype=np.int64) if key in self.sums else values
        )


def merged(parts: Iterable[Part]) -> Part:
    whole, own = Part(), set[tuple[Any, ...]]()  # sums that no part shares, which may grow in place
    for part in parts:
        whole.units += part.units
        for name, table in part.tables.items():
            whole._extend(name, table)
        for key, values in part.sums.items():
            if key in own:
                whole.sums[key] += values
                continue
            if key in whole.sums:
                own.add(key)
            whole._add(key, values)
        if part.private:
            whole.private = merged([whole.part_for(private=True), part.private])
    return whole
