"""Matrices, averaged down to the cells there are."""

from functools import cache
from itertools import product, zip_longest

import numpy as np
from rich.text import Text

from relab_engine.charts import HeatMap, number
from relab_tui.plots.canvas import FRAME_LINES, Canvas, Look, Rgb, clipped, legend, marker

SHADES = "=-· ░▒█"  # from most negative to most positive, where there is no colour
_LARGEST_CELL = 3  # lines
_STEPS = 8  # of colour, on each side of zero
_BLUE, _RED = (40, 130, 230), (235, 70, 45)


def heat_map(chart: HeatMap, width: int, height: int, look: Look) -> list[Text]:
    most = max(4, height - 1 - FRAME_LINES)
    drawn = _drawn(chart, width, most, look)
    # The legend's length is known only now, and a matrix should be seen whole.
    if (excess := len(drawn) - height) > 0 and not chart.numbers:
        return _drawn(chart, width, max(4, most - excess), look)
    return drawn


def _drawn(chart: HeatMap, width: int, most: int, look: Look) -> list[Text]:
    """With at most so many lines for the matrix, unless it shows numbers."""
    n, in_colour = len(chart.labels), look.colour and look.braille
    lines = n if chart.numbers else min(n * max(1, min(most // n, _LARGEST_CELL)), most)
    singles = [(label, i, i + 1) for i, label in enumerate(chart.labels)]
    spans = chart.spans() or singles[:: -(-n // lines)]
    rows = {n - (start + stop) / 2: name for name, start, stop in spans}
    margin = min(width * 2 // 5, max(len(name) for name in rows.values()))
    room = (width - margin) // len(chart.panels) - 2
    columns = min(room, 2 * lines)
    if chart.numbers and room >= 5 * n:
        columns = min(room // n, max(10, margin + 2)) * n
    fine = {
        name: _averaged(matrix, lines * (1 + in_colour), columns)
        for name, matrix in chart.panels.items()
    }
    limit = HeatMap("", "", fine, [], numbers=chart.numbers).limit()
    # Columns are named in full or not at all.
    has_room = all((b - a) * columns / n >= len(name) + 2 for name, a, b in spans)
    ticks = {(a + b) / 2: name for name, a, b in spans if has_room}
    order = "" if ticks else "columns: as the rows"

    panels = []
    for place, (name, matrix) in enumerate(chart.panels.items()):
        canvas = Canvas(width, lines, {} if place else rows).narrowed(columns)
        symbols, cell = None, columns // n
        if chart.numbers and cell >= 5:
            texts = ("".join(number(value)[:cell].center(cell) for value in row) for row in matrix)
            symbols = np.array(list(map(list, texts)))
        levels = np.rint(np.clip(np.nan_to_num(fine[name]) / limit, -1, 1) * _STEPS)
        cells = []
        for line, column in product(range(lines), range(columns)):
            drawn = _cell(levels, line, column, symbols, in_colour, look.dark)
            cells.append(((column + 0.5) * n / columns, n - (line + 0.5) * n / lines, drawn))
        canvas.cells(cells)
        panels.append(canvas.lines_of_text((0, n), (0, n), "" if chart.numbers else name, ticks))
    widths = [max(line.cell_len for line in panel) for panel in panels]
    joined = []
    for parts in zip_longest(*panels, fillvalue=Text()):
        padded = (part + " " * (w - part.cell_len) for part, w in zip(parts, widths, strict=True))
        joined.append(Text().join(padded))
    if chart.numbers:
        heading = f"{chart.value_label}: {', '.join(chart.panels)}"
        return [Text(clipped(heading, width)), *joined, *[Text(order)] * bool(order)]
    shares = (-1, -1 / 3, 0, 1 / 3, 1)
    key = [
        ("█", _colour(share * _STEPS, look.dark), f"{share * limit:.2g}")
        if in_colour
        else (f"[{_shade(share * _STEPS)}]", None, f"{share * limit:.2g}")
        for share in shares
    ]
    notes = [("", None, text) for text in (chart.value_label, order, chart.note) if text]
    return [*legend([*key, *notes], width), *joined]


def _cell(
    levels: np.ndarray,
    line: int,
    column: int,
    symbols: np.ndarray | None,
    in_colour: bool,
    dark: bool,
) -> object:
    symbol = None if symbols is None else str(symbols[line, column])
    if not in_colour:
        return marker(symbol or _shade(levels[line, column]))
    upper, lower = (_colour(float(levels[2 * line + half, column]), dark) for half in (0, 1))
    ink = (255,) * 3 if dark else (0,) * 3
    return marker(symbol, ink, upper) if symbol else marker("▀", upper, lower)


def _shade(level: float) -> str:
    return SHADES[round(3 + 3 * level / _STEPS)]


@cache
def _colour(level: float, dark: bool) -> Rgb:
    share, zero = abs(level) / _STEPS, 35 if dark else 245
    return tuple(round(zero + share * (end - zero)) for end in (_RED if level > 0 else _BLUE))


def _averaged(matrix: np.ndarray, height: int, width: int) -> np.ndarray:
    totals = np.array([np.nan_to_num(matrix), ~np.isnan(matrix)], float)
    for axis, size in ((1, height), (2, width)):
        totals = np.add.reduceat(totals, np.arange(size) * len(matrix) // size, axis)
    return np.asarray(totals[0] / np.where(totals[1] > 0, totals[1], np.nan))
