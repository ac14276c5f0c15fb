"""Charts with a labelled row for each thing: distributions and bars."""

import numpy as np
from rich.text import Text

from relab_engine.charts import Bars, Distributions, Sample, round_ticks
from relab_tui.plots.canvas import FRAME_LINES, Canvas, Look, Rgb, colour_of, legend

_FILLS = "█▒▚▓#░"
_TALLEST_BAND = 6  # lines


def distributions(chart: Distributions, width: int, height: int, look: Look) -> list[Text]:
    series, style = chart.series, chart.style
    if style == "histogram" and len(chart.samples) == 1:
        return _histogram(chart, width, height)
    # Two series share a row, the first above the second. More get a labelled row each.
    paired = len(series) <= 2
    places = {
        (s.row, s.series): chart.rows.index(s.row) * len(series) + series.index(s.series)
        if paired
        else i
        for i, s in enumerate(chart.samples)
    }
    count = len(chart.rows) * len(series) if paired else len(places)
    where = (" (upper)", " (lower)") if len(series) == 2 else [""] * len(series)
    # Partial blocks have no shades, so a histogram takes those only where it must.
    is_solid = style == "violin" or (style == "histogram" and len(series) <= 2)
    fills = ["█" if is_solid else _FILLS[i % 6] for i in range(len(series))]
    entries: list[tuple[str, Rgb | None, str]] = [
        (fills[i], colour_of(i), name + where[i]) for i, name in enumerate(series)
    ]
    if style != "histogram":
        entries = [
            *(entries if paired else []),
            ("┃", None, "median" if style == "box" else "mean"),
        ]
    key = legend(entries, width)
    band = int(np.clip((height - len(key) - FRAME_LINES) // count, 1, _TALLEST_BAND))
    tops = {pair: (count - place) * band for pair, place in places.items()}
    labels = {
        (count - i * len(series)) * band - band + 0.5: row for i, row in enumerate(chart.rows)
    }
    if len(series) == 1 or not paired:
        labels = {}
        for (row, name), top in tops.items():
            both = name if len(chart.rows) == 1 else f"{row} {name}"
            labels[top - band // 2 - 0.5] = row if paired else both
    canvas, limits = Canvas(width, count * band, labels), chart.limits()
    for sample in chart.samples:
        top, place = tops[sample.row, sample.series], series.index(sample.series)
        middle = top - band // 2 - 0.5
        if not len(sample.defined):
            canvas.write(limits[0] + (limits[1] - limits[0]) / canvas.columns, middle, "undefined")
        elif style == "box":
            _box(canvas, sample, limits, middle, place)
        elif style == "histogram":
            _columns(canvas, sample, limits, top - band, band, place, fills[place])
        else:
            below, above = ((0, band), (band, 0))[place] if len(series) == 2 else (band / 2,) * 2
            _violin(canvas, sample, limits, top - above, (below, above), place, look)
    return [*key, *canvas.lines_of_text(limits, (0, canvas.lines), chart.value_label)]


def bars(chart: Bars, width: int, height: int) -> list[Text]:
    names = list(chart.series)
    key = legend(((_FILLS[i % 6], colour_of(i), name) for i, name in enumerate(names)), width)
    count = len(chart.labels) * len(names)
    canvas = Canvas(
        width, count, {count - i * len(names) - 0.5: label for i, label in enumerate(chart.labels)}
    )
    limits = chart.limits()
    x = _centres(limits, canvas.columns)
    for place, values in enumerate(chart.series.values()):
        for row, value in enumerate(values):
            if chart.interval and np.isfinite(value):  # a point on a line, in place of a bar
                low, high = (ends[row] for ends in chart.interval)
                canvas.mark(
                    np.r_[x[(x >= low) & (x <= high)], low], count - row - 0.5, "─", colour_of(0)
                )
                canvas.mark(value, count - row - 0.5, _FILLS[0], colour_of(0))
            elif value and np.isfinite(value):
                inside = np.r_[x[(x >= min(0, value)) & (x <= max(0, value))], value]
                y = count - row * len(names) - place - 0.5
                canvas.mark(inside, y, _FILLS[place % 6], colour_of(place))
    return [*key, *canvas.lines_of_text(limits, (0, count), chart.value_label)]


def _violin(
    canvas: Canvas,
    sample: Sample,
    limits: tuple[float, float],
    axis: float,
    reach: tuple[float, float],
    place: int,
    look: Look,
) -> None:
    """`reach` is how many lines it may take below and above `axis`."""
    x = _centres(limits, 2 * canvas.columns)
    density, per_line = sample.density(x), 4 if look.braille else 2
    for sign, lines in zip((-1, 1), reach, strict=True):
        steps = np.arange(round(lines * per_line))
        level, column = np.nonzero(
            steps[:, None] < np.where(density > 0, np.maximum(np.rint(density * len(steps)), 1), 0)
        )
        canvas.mark(x[column], axis + sign * (level + 0.5) / per_line, look.dots, colour_of(place))
    colour = None if np.ptp(sample.defined) else colour_of(place)
    canvas.mark(sample.defined.mean(), axis + (0.25 if reach[1] > reach[0] else -0.25), "┃", colour)


def _box(canvas: Canvas, sample: Sample, limits: tuple[float, float], y: float, place: int) -> None:
    x, (least, first, median, third, most) = _centres(limits, canvas.columns), sample.box()
    canvas.mark(x[(x >= least) & (x <= most)], y, "─", colour_of(place))
    canvas.mark(x[(x >= first) & (x <= third)], y, _FILLS[place % 6], colour_of(place))
    canvas.mark(median, y, "┃", colour_of(place))


def _columns(
    canvas: Canvas,
    sample: Sample,
    limits: tuple[float, float],
    floor: float,
    lines: int,
    place: int,
    fill: str,
    unit: float = 1,
) -> None:
    """Bars two cells wide, the tallest filling `lines` lines of `unit` each."""
    x, counts = _centres(limits, canvas.columns), _counts(sample, limits, canvas.columns)
    eighths = np.ceil(counts / counts.max() * lines * 8).astype(int)
    for line in range(lines):
        filled = np.clip(eighths - 8 * line, 0, 8)
        for level in np.unique(filled[filled > 0]):
            symbol = " ▁▂▃▄▅▆▇"[level] if level < 8 else fill
            canvas.mark(x[filled == level], (floor + line + 0.5) * unit, symbol, colour_of(place))


def _histogram(chart: Distributions, width: int, height: int) -> list[Text]:
    (sample,), limits, lines = chart.samples, chart.limits(), height - 1 - FRAME_LINES
    digits = len(str(len(sample.defined)))
    peak = _counts(sample, limits, width - 2 - digits).max()
    ticks = {at: f"{at:{digits}.0f}" for at in round_ticks(0, peak, lines // 3) if at % 1 == 0}
    canvas = Canvas(width, lines, ticks)
    _columns(canvas, sample, limits, 0, lines, 0, "█", peak / lines)
    key = legend([("█", colour_of(0), f"count ({sample.series})")], width)
    return [*key, *canvas.lines_of_text(limits, (0, peak), chart.value_label)]


def _counts(sample: Sample, limits: tuple[float, float], columns: int) -> np.ndarray:
    distinct, counts = np.unique(sample.defined, return_counts=True)
    if 1 < len(distinct) <= columns and (gap := np.diff(distinct).min()) * columns >= np.ptp(
        limits
    ):
        # Whole scores would fall unevenly into bins, so each value has its own bar.
        distance = np.abs(_centres(limits, columns)[:, None] - distinct)
        return np.asarray(counts[distance.argmin(axis=1)] * (distance.min(axis=1) <= gap / 2))
    bins = int(np.clip(2 * len(sample.defined) ** 0.5, 8, columns // 2))
    return sample.counts(_centres(limits, bins))[
        (2 * np.arange(columns) + 1) * bins // (2 * columns)
    ]


def _centres(limits: tuple[float, float], count: int) -> np.ndarray:
    return limits[0] + (np.arange(count) + 0.5) / count * (limits[1] - limits[0])
