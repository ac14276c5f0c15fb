"""Text files of numbers, with or without a header and columns of labels."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from relab_engine.arrays import Bools, Floats
from relab_engine.data import limits
from relab_engine.data.ids import ID_COLUMNS, plain_name
from relab_engine.data.tables.columns import MISSING_WORDS
from relab_engine.errors import InputError, reading
from relab_engine.files import open_text

_HEAD = 12  # lines that show the layout
_BATCH = 2_000_000  # characters parsed at once
_NUMBER = re.compile(r"[+\u2212-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|\+?inf(inity)?", re.IGNORECASE)
_LABEL_HEADINGS = {
    *ID_COLUMNS,
    "",
    "node",
    "roi",
    "region",
    "parcel",
    "name",
    "label",
    "index",
    "time",
    "frame",
}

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
    if first + 1 < len(head) and _is_header_of_numbers(rows[first], rows[first + 1], id_name):
        first += 1
    top, *below = (_cells(line, separator) for _, line in head[first : first + 3])
    header = _cells(head[first - 1][1].lstrip("#"), separator) if first else []
    header = [""] * (len(header) == len(top) - 1 > 1 and not _is_number(top[0])) + header
    if len(header) != len(top):  # a title
        header = []

    # One word among numbers is a mistake, which parsing reports. A column of them is labels.
    doubtful = top if _cast(pa.array(top)) is None else []
    words = [place for place, cell in enumerate(doubtful) if not _is_number(cell)]
    labels = {p for p in words if not any(p < len(row) and _is_number(row[p]) for row in below)}
    labels |= {
        p for p, name in enumerate(header) if (name or p < 2) and is_label_heading(name, id_name)
    }
    is_label = np.isin(np.arange(len(top)), list(labels))
    if is_label.all():
        raise InputError(f"{path}: no column of numbers.")
    names = [name.lstrip("#") for place, name in enumerate(header) if place not in labels]
    label_names = [header[place] if header else "" for place in sorted(labels)]
    return Grid(
        names or None, label_names, _batches(path, chain(head[first:], lines), separator, is_label)
    )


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
    """Mostly numbers: a row with a bad cell must not pass for a title, and vanish."""
    if row[0].startswith("#") and row[0][1:2] not in (
        "N",
        "D",
        "V",
        "R",
    ):  # not a spreadsheet's error
        return False
    filled = [cell for cell in row if cell]
    padded_title = len(filled) < 3 < len(row) and not _is_number(row[0])
    wide_enough = 2 * len(row) > len(last_row) and not padded_title
    return wide_enough and 2 * sum(map(_is_number, filled)) > len(filled)


def _is_header_of_numbers(row: list[str], below: list[str], id_name: str) -> bool:
    """Such as pandas writes: 0, 1, 2 and so on, perhaps after a heading for the labels."""
    if any(cell and is_label_heading(cell, id_name) for cell in row[:2]):
        return True
    if not row[0]:
        return bool(below[0]) and all(cell.isdigit() for cell in row if cell)
    return len(row) > 2 and is_row_count(row)


def _batches(
    path: Path, lines: Iterator[Line], separator: str | None, is_label: Bools
) -> Iterator[tuple[list[list[str]], Floats]]:
    batch: list[Line] = []
    size = 0
    for line in lines:
        batch.append(line)
        size += len(line[1])
        if size > _BATCH:
            yield _parse(path, batch, separator, is_label)
            batch, size = [], 0
    if batch:
        yield _parse(path, batch, separator, is_label)


def _parse(
    path: Path, batch: list[Line], separator: str | None, is_label: Bools
) -> tuple[list[list[str]], Floats]:
    width = len(is_label)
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
    if rows.value_lengths().unique().to_pylist() != [width]:
        rows = pc.list_slice(rows, 0, width, return_fixed_size_list=True)
    cells, labels = rows.flatten(), np.empty((len(batch), 0), str)
    if is_label.any():
        everywhere = np.tile(is_label, len(batch))
        labels = np.array(pc.utf8_trim(cells.filter(everywhere).fill_null(""), ' "').to_pylist())
        cells = cells.filter(~everywhere)
    return labels.reshape(len(batch), is_label.sum()).tolist(), _as_numbers(
        path, batch, cells
    ).reshape(len(batch), -1)


def _as_numbers(path: Path, batch: list[Line], cells: pa.Array) -> Floats:
    if (numbers := _cast(cells)) is not None:
        return numbers
    cells = pc.replace_substring(pc.utf8_lower(pc.utf8_trim(cells, ' "+')), ",", ".")
    cells = pc.replace_substring(cells, "\N{MINUS SIGN}", "-")
    cells = pc.if_else(pc.is_in(cells, pa.array(MISSING_WORDS, cells.type)), None, cells)
    if (numbers := _cast(cells)) is not None:
        return numbers
    words = cells.fill_null("").to_pylist()
    place = next((i for i, word in enumerate(words) if not _is_number(word)), 0)
    number, _ = batch[place * len(batch) // len(words)]
    raise InputError(f"{path}, line {number}: '{words[place][:40]}' is not a number.")


def _cast(cells: pa.Array) -> Floats | None:
    try:
        cells[:50].cast(pa.float64())  # failing is slow for each cell, so a few go first
        return np.asarray(cells.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None
