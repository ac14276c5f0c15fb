"""Text files of numbers, with or without a header and leading columns of labels."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from relab_engine.arrays import Floats
from relab_engine.data import limits
from relab_engine.data.ids import ID_COLUMNS, plain_name
from relab_engine.data.tables.columns import MISSING_WORDS
from relab_engine.errors import InputError, reading
from relab_engine.files import open_text

_HEAD = 12  # lines that show the layout
_BATCH = 2_000_000  # characters parsed at once
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|\+?inf(inity)?", re.IGNORECASE)
_LABEL_HEADINGS = {*ID_COLUMNS, "", "node", "roi", "region", "parcel", "name", "label", "index"}

Line = tuple[int, str]


@dataclass(frozen=True)
class Grid:
    header: list[str] | None  # of the columns of numbers
    label_names: list[str]
    batches: Iterator[tuple[list[list[str]], Floats]]  # each row's labels, and its numbers


def is_label_heading(name: str, id_name: str = "") -> bool:
    plain = plain_name(name)
    return plain in _LABEL_HEADINGS or plain == plain_name(id_name) or plain.startswith("unnamed:")


def is_row_count(labels: list[str]) -> bool:
    """Whether labels merely count the rows, from 0 or 1."""
    return any(labels == [str(i) for i in range(at, at + len(labels))] for at in (0, 1))


def read_grid(path: Path, id_name: str = "") -> Grid:
    lines = _filled_lines(path)
    head = list(islice(lines, _HEAD))
    if not head:
        raise InputError(f"{path}: the file is empty.")
    separator = _separator(head[-1 if len(head) < 3 else -2][1][:2000])
    rows = [_cells(line[:2000], separator)[: 50 if len(line) < 2000 else -1] for _, line in head]
    first = next((place for place, row in enumerate(rows) if _is_data(row, rows[-1])), None)
    if first is None:
        raise InputError(f"{path}: no row of numbers in its first {len(head)} lines.")
    top = _cells(head[first][1], separator)
    if first + 1 < len(head) and _is_header_of_numbers(top, rows[first + 1], id_name):
        first += 1
        top = _cells(head[first][1], separator)
    header = _cells(head[first - 1][1].lstrip("#"), separator) if first else []
    header = [""] * (len(header) == len(top) - 1 > 1 and not _is_number(top[0])) + header
    if len(header) != len(top):  # a title
        header = []

    n_labels = 0
    while n_labels < min(2, len(top) - 1) and (
        (header and is_label_heading(header[n_labels], id_name)) or not _is_number(top[n_labels])
    ):
        n_labels += 1
    names = [name.lstrip("#") for name in header[n_labels:]]
    batches = _batches(path, chain(head[first:], lines), separator, n_labels, len(top))
    return Grid(names or None, header[:n_labels] or [""] * n_labels, batches)


def _filled_lines(path: Path) -> Iterator[Line]:
    with reading(path, "text"), open_text(path, limits.ARRAY_BYTES) as file:
        for number, line in enumerate(file, 1):
            if line.lstrip(' \t\n,;"') and not line.startswith("sep="):
                yield number, line.rstrip(" \n")


def _separator(line: str) -> str | None:
    """None stands for any run of spaces."""
    for separator in "\t;|":
        if separator in line.strip():
            return separator
    words = line.split()
    decimal_commas = len(words) > 1 and all(
        _NUMBER.fullmatch(word) for word in words[1:-1] or words
    )
    return "," if "," in line and not decimal_commas else None


def _cells(line: str, separator: str | None) -> list[str]:
    if separator is None:
        return [cell.strip('"') for cell in line.split()]
    row = next(
        csv.reader([line.removesuffix(separator)], delimiter=separator, skipinitialspace=True)
    )
    return [cell.strip() for cell in row]


def _is_number(cell: str) -> bool:
    return cell.casefold() in MISSING_WORDS or bool(_NUMBER.fullmatch(cell))


def _is_data(row: list[str], last_row: list[str]) -> bool:
    values = row[min(2, len(row) - 1) :]
    wide_enough = len(row) > 1 or len(last_row) == 1
    return (
        wide_enough
        and not row[0].startswith("#")
        and all(map(_is_number, values))
        and (any(values) or _is_number(row[0]))
    )


def _is_header_of_numbers(row: list[str], below: list[str], id_name: str) -> bool:
    """Such as pandas writes: 0, 1, 2 and so on, perhaps after a heading for the labels."""
    if any(cell and is_label_heading(cell, id_name) for cell in row[:2]):
        return True
    if not row[0]:
        return bool(below[0]) and all(cell.isdigit() for cell in row if cell)
    return len(row) > 2 and is_row_count(row)


def _batches(
    path: Path, lines: Iterator[Line], separator: str | None, n_labels: int, width: int
) -> Iterator[tuple[list[list[str]], Floats]]:
    batch: list[Line] = []
    size = 0
    for line in lines:
        if not line[1].startswith("#"):
            batch.append(line)
            size += len(line[1])
        if size > _BATCH:
            yield _parse(path, batch, separator, n_labels, width)
            batch, size = [], 0
    if batch:
        yield _parse(path, batch, separator, n_labels, width)


def _parse(
    path: Path, batch: list[Line], separator: str | None, n_labels: int, width: int
) -> tuple[list[list[str]], Floats]:
    texts = pa.array([line for _, line in batch], pa.large_string())
    if separator is None:
        rows = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(texts))
    elif any('"' in line for _, line in batch):
        rows = pa.array([_cells(line, separator) for _, line in batch])
    else:
        rows = pc.split_pattern(texts, separator)
    for (number, line), count in zip(batch, rows.value_lengths().to_pylist(), strict=True):
        # A separator at the end of a line may or may not stand before an empty cell.
        if count != width and not (
            separator and line.endswith(separator) and abs(count - width) == 1
        ):
            raise InputError(
                f"{path}, line {number}: {count:,} values where the first row has {width:,}. "
                "The file may be cut short."
            )
    labels = pc.list_slice(rows, 0, n_labels).to_pylist() if n_labels else [[]] * len(batch)
    if n_labels or len(rows.values) != width * len(batch):
        rows = pc.list_slice(rows, n_labels, width, return_fixed_size_list=True)
    numbers = _as_numbers(path, batch, rows.flatten()).reshape(len(batch), -1)
    return [[label.strip(' "') for label in row] for row in labels], numbers


def _as_numbers(path: Path, batch: list[Line], cells: pa.Array) -> Floats:
    try:
        return np.asarray(cells.cast(pa.float64()))
    except pa.ArrowInvalid:
        cells = pc.replace_substring(pc.utf8_lower(pc.utf8_trim(cells, ' "+')), ",", ".")
    cells = pc.replace_substring(cells, "\N{MINUS SIGN}", "-")
    cells = pc.if_else(pc.is_in(cells, pa.array(MISSING_WORDS, cells.type)), None, cells)
    try:
        return np.asarray(cells.cast(pa.float64()))
    except pa.ArrowInvalid:
        words = cells.fill_null("").to_pylist()
        place = next((i for i, word in enumerate(words) if not _is_number(word)), 0)
        number, _ = batch[place * len(batch) // len(words)]
        raise InputError(f"{path}, line {number}: '{words[place][:40]}' is not a number.") from None
