"""The one place that speaks to plotext."""

import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import plotext
from numpy.typing import ArrayLike
from rich.cells import cell_len, set_cell_size
from rich.text import Text

from relab_engine.charts import COLOURS, round_ticks
from relab_engine.errors import printable
from relab_engine.wording import shortened
from relab_tui.text import flowed

Rgb = tuple[int, ...]

FRAME_LINES = 4  # two borders, the ticks and the axis label
_PALEST = 130  # luma, of 255
_FIGURE = threading.Lock()  # plotext has one figure


@dataclass(frozen=True)
class Look:
    braille: bool = True
    colour: bool = True
    dark: bool = True

    @property
    def dots(self) -> str:
        return "braille" if self.braille else "hd"


def colour_of(place: int) -> Rgb:
    """The figures' colours, with the pale ones darkened, so that thin marks show on light grey."""
    rgb = list(bytes.fromhex(COLOURS[place % len(COLOURS)][1:]))
    share = min(1, _PALEST / np.dot(rgb, (0.3, 0.59, 0.11)))
    return tuple(round(share * channel) for channel in rgb)


class Canvas:
    """Axes around `columns` x `lines` cells."""

    def __init__(self, width: int, lines: int, y_ticks: dict[float, str]) -> None:
        self._width, self.lines = width, lines
        short = kept_apart(y_ticks.values(), width * 2 // 5)
        self._y_ticks = {at: short[label] for at, label in y_ticks.items()}
        self.columns = width - 2 - max(map(cell_len, self._y_ticks.values()), default=0)
        self._signals: list[tuple[list[float], list[float], Any]] = []
        self._texts: list[tuple[float, float, str, str]] = []

    def narrowed(self, columns: int) -> Canvas:
        self._width -= self.columns - columns
        self.columns = columns
        return self

    def mark(self, x: ArrayLike, y: ArrayLike, symbol: str, colour: Rgb | None = None) -> None:
        x, y = (np.ravel(values) for values in np.broadcast_arrays(x, y))
        if (shown := np.isfinite(x + y)).any():  # NaN crashes plotext
            self._signals.append((x[shown].tolist(), y[shown].tolist(), marker(symbol, colour)))

    def cells(self, cells: Sequence[tuple[float, float, Any]]) -> None:
        """Each with its own `marker`."""
        if cells:
            x, y, markers = map(list, zip(*cells, strict=True))
            self._signals.append((x, y, markers))

    def write(self, x: float, y: float, text: str, alignment: str = "left") -> None:
        self._texts.append((x, y, clipped(text, self.columns // 2), alignment))

    def lines_of_text(
        self,
        x_limits: tuple[float, float],
        y_limits: tuple[float, float],
        x_label: str,
        x_ticks: dict[float, str] | None = None,
    ) -> list[Text]:
        x_ticks = round_ticks(*x_limits, self.columns // 9) if x_ticks is None else x_ticks
        x_ticks = _spaced(x_ticks, self.columns / (x_limits[1] - x_limits[0]))
        with _FIGURE:
            plotext.terminal.limit(False, False)
            figure = plotext.figure.clear()
            figure.theme("colorless")
            figure.plot_size(self._width, self.lines + FRAME_LINES - 1 - (not x_ticks))
            for axis, limits, ticks in (("x", x_limits, x_ticks), ("y", y_limits, self._y_ticks)):
                figure.ruler(axis).lim(*limits).ticks(list(ticks), list(ticks.values())).alignment(
                    lim="edge"
                )
            for x, y, text, alignment in self._texts:
                figure.draw(figure.text(x, y, text, alignment=alignment))
            for xs, ys, markers in self._signals:
                figure.draw(figure.signal(xs, ys, marker=markers))
            lines = list(Text.from_ansi(figure.build().string().rstrip("\n")).split("\n"))
        label = clipped(x_label, self._width)
        indent = max(0, self._width - (self.columns + cell_len(label)) // 2 - 1)
        padding = " " * min(indent, self._width - cell_len(label))
        return [*lines, Text(padding + label)] if label else lines


def _spaced(ticks: dict[float, str], cells_per_unit: float) -> dict[float, str]:
    """Every tick, or every second or third, so that no two labels touch."""
    ordered = sorted(ticks.items())
    for step in range(1, len(ordered)):
        if all(
            (right - left) * cells_per_unit >= (cell_len(first) + cell_len(second)) / 2 + 2
            for (left, first), (right, second) in pairwise(ordered[::step])
        ):
            return dict(ordered[::step])
    return dict(ordered[:1])


def marker(symbol: str, colour: Rgb | None = None, background: Rgb | None = None) -> Any:
    return plotext.marker(symbol, plotext.pixel(colour, background))


def clipped(text: str, width: int) -> str:
    text = " ".join(printable(text).split())
    return text if cell_len(text) <= width else f"{set_cell_size(text, max(1, width - 1))}…"


def kept_apart(names: Iterable[str], width: int) -> dict[str, str]:
    """Each within `width` cells, and unlike the others."""
    plain = {name: " ".join(printable(name).split()) for name in names}
    short = shortened(plain.values(), lambda text: cell_len(text) <= width)
    return {name: short[text] for name, text in plain.items()}


def legend(entries: Iterable[tuple[str, Rgb | None, str]], width: int) -> list[Text]:
    """From symbols, their colours and names."""
    entries = list(entries)
    short = kept_apart((name for *_, name in entries), width - 4)
    styled = (
        Text.assemble(
            (symbol, f"rgb{colour}".replace(" ", "") if colour else ""),
            f" {short[name]}",
        )
        for symbol, colour, name in entries
    )
    return flowed(styled, width)
