"""Lines and scatter plots."""

import numpy as np
from rich.text import Text

from relab_engine.charts import Curves, round_ticks
from relab_tui.plots.canvas import FRAME_LINES, Canvas, Look, colour_of, legend

_SYMBOLS = "●x▲o■+◆*"
_MOST_MARKERS = 200  # more would fill the plot
_LINES = {"line": "──", "smooth": "──", "dashed": "- -", "guide": "- -"}


def curves(chart: Curves, width: int, height: int, look: Look) -> list[Text]:
    scale = chart.scaled
    marked = [chart.is_marked(curve) for curve in chart.curves]
    symbols = [
        _SYMBOLS[place % len(_SYMBOLS)] if marked[place] else _LINES[curve.style]
        for place, curve in enumerate(chart.curves)
    ]
    entries = [
        (symbols[place], colour_of(place), curve.name) for place, curve in enumerate(chart.curves)
    ]
    band = [("·", None, chart.band)] if chart.band else []
    key = legend([("↑", None, chart.y_label), *entries, *band], width)
    x_limits, y_limits = chart.limits()
    lines = max(4, height - len(key) - FRAME_LINES)
    canvas = Canvas(width, lines, round_ticks(*y_limits, lines // 2))
    for place, curve in enumerate(chart.curves):
        x = scale(curve.x)
        if curve.style != "points" and len(x) > 1:
            fine = np.linspace(
                x.min(), x.max(), max(2, int(4 * canvas.columns * np.ptp(x) / np.ptp(x_limits)))
            )
            for bound in (bound for bound in (curve.low, curve.high) if bound is not None):
                canvas.mark(fine[::12], np.interp(fine[::12], x, bound), "·", colour_of(place))
            fine = (
                fine[np.arange(len(fine)) % 12 < 6] if curve.style in ("dashed", "guide") else fine
            )
            canvas.mark(fine, np.interp(fine, x, curve.y), look.dots, colour_of(place))
    for place, curve in enumerate(chart.curves):
        if marked[place]:
            is_cloud = len(curve.x) > _MOST_MARKERS and sum(marked) == 1
            canvas.mark(
                scale(curve.x), curve.y, look.dots if is_cloud else symbols[place], colour_of(place)
            )
        for text, x_at, y_at in zip(curve.labels or (), scale(curve.x), curve.y, strict=False):
            if np.isfinite(x_at + y_at):
                on_right = x_at > np.mean(x_limits)
                gap = 1.5 * np.ptp(x_limits) / canvas.columns * (-1 if on_right else 1)
                canvas.write(x_at + gap, y_at, text, "right" if on_right else "left")
    x_label = f"{chart.x_label} (log scale)" if chart.log_x else chart.x_label
    return [*key, *canvas.lines_of_text(x_limits, y_limits, x_label, chart.log_ticks())]
