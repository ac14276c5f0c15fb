"""The subject tables, filtered and joined by ID."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from relab_engine.data import limits
from relab_engine.data.ids import ID_COLUMNS, key_order, plain_name, subject_key
from relab_engine.data.tables.cells import Cells, read_cells
from relab_engine.data.tables.columns import MISSING_WORDS, Column, decimal_mark, read_column
from relab_engine.errors import InputError, blaming, some, suggest
from relab_engine.spec import CohortSpec
from relab_engine.spec.inputs import DEFAULT_MISSING, Code


@dataclass(frozen=True)
class Source:
    """One table, with a single row for each subject."""

    cells: Cells
    id_place: int
    rows: dict[str, int]  # by subject key
    notes: list[str]
    left_out: dict[str, int] = field(default_factory=dict)  # rows that `where` does not select

    @cached_property
    def decimal(self) -> str | None:
        sample = (cell for column in self.cells.columns for cell in column[:100].to_pylist())
        return decimal_mark(set(sample))


class SubjectTable:
    """Everyone who is in any table and passes `where`, sorted by ID."""

    def __init__(self, spec: CohortSpec, sources: list[Source]) -> None:
        self.spec, self.sources = spec, sources
        spellings: dict[str, str] = {}
        for source in reversed(sources):
            ids = source.cells.columns[source.id_place].to_pylist()
            spellings |= {key: ids[row] for key, row in (source.left_out | source.rows).items()}
        selected = set(spellings)
        for name in spec.where:  # a filter holds for every table, not only those with its column
            selected &= {k for s in sources if s.cells.find([name]) is not None for k in s.rows}
        if not selected:
            raise InputError("No subject passes every filter in where.", ("cohort", "where"))
        self.keys = sorted(selected, key=key_order)
        self.left_out = {
            key: spellings[key] for key in sorted(spellings.keys() - selected, key=key_order)
        }
        self.ids = [spellings[key] for key in self.keys]
        self.id_name = sources[0].cells.names[sources[0].id_place]
        self._rows = [pa.array([s.rows.get(key) for key in self.keys], pa.int64()) for s in sources]
        self._places: dict[str, list[tuple[int, int]]] = {}
        for index, source in enumerate(sources):
            for place, name in enumerate(source.cells.names):
                if name and place != source.id_place:
                    self._places.setdefault(name, []).append((index, place))
        self._alike: dict[str, list[str]] = {}
        for name in self._places:
            self._alike.setdefault(plain_name(name), []).append(name)
        self._columns: dict[str, Column] = {}
        with blaming("cohort", "categorical"):
            self._categorical = {self.name_of(name) for name in spec.categorical}
        by_column = spec.missing if isinstance(spec.missing, dict) else {"*": spec.missing}
        self._missing = by_column.get("*", DEFAULT_MISSING)
        with blaming("cohort", "missing"):
            self._own_missing = {self.name_of(n): c for n, c in by_column.items() if n != "*"}

    @property
    def names(self) -> list[str]:
        return list(self._places)

    def find(self, *candidates: str) -> str | None:
        """The table's spelling of the first of these columns that it has."""
        for name in candidates:
            if name in self._places:
                return name
            if alike := self._alike.get(plain_name(name)):
                return alike[0]
        return None

    def name_of(self, name: str) -> str:
        if found := self.find(name):
            return found
        if any(plain_name(name) == plain_name(s.cells.names[s.id_place]) for s in self.sources):
            raise InputError(f"'{name}' is the subject ID, which cannot be analysed.")
        files = some(source.cells.path for source in self.sources)
        raise InputError(f"No column '{name}' in {files}. {suggest(name, self._places)}")

    def text(self, name: str) -> pa.Array:
        """A column's cells as written; from the first table that has a value."""
        return pc.coalesce(*(cells for _, cells in self._versions(self.name_of(name))))

    def column(self, name: str) -> Column:
        name = self.name_of(name)
        if name not in self._columns:
            self._columns[name] = self._read(name)
        return self._columns[name]

    def missing_codes(self, name: str) -> list[Code]:
        return [*self._missing, *self._own_missing.get(name, [])]

    def _versions(self, name: str) -> list[tuple[Source, pa.Array]]:
        """A column in every table that has it, null where blank."""
        versions = []
        for alike in self._alike[plain_name(name)]:
            for index, place in self._places[alike]:
                # Within a table, names that differ in case are different columns.
                if alike == name or name not in self.sources[index].cells.names:
                    cells = self.sources[index].cells.columns[place].take(self._rows[index])
                    blank = pc.equal(cells, "")
                    versions.append((self.sources[index], pc.if_else(blank, None, cells)))
        return versions

    def _read(self, name: str) -> Column:
        versions = self._versions(name)
        decimal = self.spec.decimal or versions[0][0].decimal
        settings = (self.missing_codes(name), name in self._categorical, decimal)
        column = read_column(name, self.text(name), *settings)
        if len(versions) > 1:
            together = read_column(name, pa.concat_arrays([c for _, c in versions]), *settings)
            values = together.values.reshape(len(versions), -1)
            differs = np.fmax.reduce(values) > np.fmin.reduce(values)
            if differs.any():
                problem = InputError(
                    f"Column '{name}' comes twice, in {some(s.cells.path for s, _ in versions)}, "
                    f"and differs for subject {self.ids[int(np.argmax(differs))]}. Rename one."
                )
                return replace(column, problem=problem)
        return column


def read_sources(spec: CohortSpec, likely_id: str | None = None) -> list[Source]:
    names = [name for name in (spec.subject, likely_id, *ID_COLUMNS) if name]
    with blaming("cohort", "tables"):
        tables = [read_cells(Path(path), names, spec.sheet) for path in spec.tables]
    every_name = [name for cells in tables for name in cells.names]
    for key, wanted in (("subject", [spec.subject]), ("where", list(spec.where))):
        for name in filter(None, wanted):
            if all(cells.find([name]) is None for cells in tables):
                raise InputError(
                    f"No column '{name}' in {some(spec.tables)}. {suggest(name, every_name)}",
                    ("cohort", key),
                )
    return [_one_row_each(cells, cells.find(names), spec) for cells in tables]


def _one_row_each(cells: Cells, id_place: int | None, spec: CohortSpec) -> Source:
    if id_place is None:
        raise InputError(
            f"{cells.path}: no column of subject IDs among {some(cells.names, 6)}. "
            'Name it with subject = "..." under [cohort].',
            ("cohort", "subject"),
        )
    id_name, ids = plain_name(cells.names[id_place]), cells.columns[id_place].to_pylist()
    wanted, notes = np.ones(len(ids), bool), []
    if described := id_name in ("src_subject_id", "subjectkey") and ids[0].count(" ") > 1:
        wanted[0] = False
        notes.append("description row skipped")
    for name, values in spec.where.items():
        if (place := cells.find([name])) is not None:
            wanted &= _matches(cells, place, values)
            notes.append(f"{wanted.sum():,} of {len(ids):,} rows kept by {name}")

    rows: dict[str, int] = {}
    repeats, nameless = [], 0
    for row in np.flatnonzero(wanted).tolist():
        key = subject_key(ids[row])
        if key in MISSING_WORDS:
            nameless += 1
        elif key != id_name and rows.setdefault(key, row) != row:
            repeats.append((rows[key], row))
    limits.check(cells.path, "subjects", len(rows), limits.SUBJECTS)
    if not rows:
        raise InputError(
            f"{cells.path}: no row has a subject ID and passes where.", ("cohort", "where")
        )
    if repeats:
        _refuse_if_different(cells, id_place, repeats)
        notes.append(f"{len(repeats):,} repeated rows merged")
    if nameless:
        notes.append(f"{nameless:,} rows without an ID skipped")
    left_out = {subject_key(ids[row]): row for row in np.flatnonzero(~wanted).tolist()[described:]}
    left_out.pop("", None)
    return Source(cells, id_place, rows, notes, left_out)


def _matches(cells: Cells, place: int, values: list[Code | bool]) -> np.ndarray:
    column = cells.columns[place]
    wanted = pa.array([str(value) for value in values], pa.string())
    levels = read_column("", pa.concat_arrays([column, wanted]), [], True, None).values
    matches = np.isin(levels[: len(column)], levels[len(column) :])
    if not matches.any():
        raise InputError(
            f"{cells.path}: no row has {cells.names[place]} = {some(values)}. "
            f"{suggest(some(values, 1), column.unique().to_pylist())}",
            ("cohort", "where"),
        )
    return matches


def _refuse_if_different(cells: Cells, id_place: int, repeats: list[tuple[int, int]]) -> None:
    first, again = (cells.take(pa.array(rows)) for rows in zip(*repeats, strict=True))
    differing = {
        place: pc.index(pc.equal(pc.utf8_lower(a), pc.utf8_lower(b)), False).as_py()
        for place, (a, b) in enumerate(zip(first.columns, again.columns, strict=True))
        if place != id_place and not plain_name(cells.names[place]).startswith("unnamed:")
        if cells.names[place]
    }
    if differing := {place: row for place, row in differing.items() if row >= 0}:
        event = cells.find(["eventname", "session_id", "session", "visit"])
        place = event if event in differing else next(iter(differing))
        row = differing[place]
        raise InputError(
            f"{cells.path}: subject {first.columns[id_place][row]} has several rows, which differ "
            f"in {some(cells.names[p] for p in differing)}. Remove one, or choose under [cohort], "
            f'as in where = {{ "{cells.names[place]}" = "{first.columns[place][row]}" }}.',
            ("cohort", "where"),
        )
