"""What a chart shows, declared once. The terminal and the figures each draw it."""

from dataclasses import dataclass, field
from math import floor, log10
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from relab_engine.arrays import Floats, Ints
from relab_engine.atlas import Atlas

# Okabe and Ito's colours, which stay apart under colour blindness.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#8C8C8C", "#B8A800")
# Brewer's blue to red, which does too.
_DIVERGING = np.array(
    [(33, 102, 172), (103, 169, 207), (247, 247, 247), (239, 138, 98), (178, 24, 43)]
)
P_VALUES = ("p", "q", "p_fwe")
_FEW_POINTS = 12


@dataclass(frozen=True)
class Sample:
    """Values of one row and series of a chart of distributions."""

    row: str
    series: str
    values: Floats

    @property
    def defined(self) -> Floats:
        return self.values[np.isfinite(self.values)]

    def box(self) -> Floats:
        """Lowest, the three quartiles, highest."""
        return np.percentile(self.defined, [0, 25, 50, 75, 100])

    def density(self, at: Floats) -> Floats:
        """Smoothed, cut at the extremes and scaled to a peak of 1. `at` is evenly spaced."""
        values, step = self.defined, at[1] - at[0]
        width = max(1.06 * values.std() * len(values) ** -0.2, step / 2)
        density = np.exp(-0.5 * ((at[:, None] - at) / width) ** 2) @ self.counts(at)
        density[(at < values.min() - step / 2) | (at > values.max() + step / 2)] = 0
        scaled: Floats = density / (density.max() or 1)
        return scaled

    def counts(self, centres: Floats) -> Floats:
        places = np.rint((self.defined - centres[0]) / (centres[1] - centres[0])).astype(int)
        return np.bincount(places.clip(0, len(centres) - 1), minlength=len(centres)).astype(float)


@dataclass(frozen=True)
class Distributions:
    """Rows of violins, boxes or histograms on a shared axis."""

    title: str
    value_label: str
    row_label: str
    samples: list[Sample]
    style: Literal["violin", "box", "histogram"] = "violin"
    shared_limits: tuple[float, float] | None = None  # with a chart beside it

    @property
    def rows(self) -> list[str]:
        return list(dict.fromkeys(sample.row for sample in self.samples))

    @property
    def series(self) -> list[str]:
        return list(dict.fromkeys(sample.series for sample in self.samples))

    @property
    def is_empty(self) -> bool:
        return not any(len(sample.defined) for sample in self.samples)

    def limits(self) -> tuple[float, float]:
        return self.shared_limits or padded_limits(
            np.concatenate([s.defined for s in self.samples])
        )

    def data(self) -> pd.DataFrame:
        rows = [(s.row, s.series, value) for s in self.samples for value in s.values.tolist()]
        return pd.DataFrame(rows, columns=[self.row_label, "series", self.value_label])


@dataclass(frozen=True)
class Curve:
    name: str
    x: Floats
    y: Floats
    low: Floats | None = None
    high: Floats | None = None
    style: Literal["line", "points", "dashed", "smooth", "guide"] = "line"  # the last two: unmarked
    labels: list[str] | None = None  # of the points


@dataclass(frozen=True)
class Curves:
    title: str
    x_label: str
    y_label: str
    curves: list[Curve]
    log_x: bool = False
    band: str = ""  # what low and high are

    @property
    def is_empty(self) -> bool:
        return not any(np.isfinite(curve.x + curve.y).any() for curve in self.curves)

    def is_marked(self, curve: Curve) -> bool:
        """Whether its points are shown. Those of a smooth fitted line are not."""
        if curve.style in ("smooth", "guide"):
            return False
        return curve.style == "points" or len(curve.x) < _FEW_POINTS or not self.log_x

    def scaled(self, x: Floats) -> Floats:
        return np.log10(x) if self.log_x else x

    def limits(self) -> tuple[tuple[float, float], tuple[float, float]]:
        """Of the scaled x, and of y."""
        x = np.concatenate([self.scaled(curve.x) for curve in self.curves])
        y = np.concatenate([v for c in self.curves for v in (c.y, c.low, c.high) if v is not None])
        return padded_limits(x), padded_limits(y)

    def log_ticks(self) -> dict[float, str] | None:
        if not self.log_x:
            return None
        (low, high), _ = self.limits()
        round_sizes = np.outer(10.0 ** np.arange(7), (1, 2, 5)).ravel().tolist()
        shown = [n for n in round_sizes if low < log10(n) < high]
        return {log10(n): f"{n:,.0f}" for n in (shown if len(shown) > 1 else self.curves[0].x)}

    def data(self) -> pd.DataFrame:
        columns = ["series", "label", self.x_label, self.y_label, "low", "high"]
        tables = [
            pd.DataFrame(dict(enumerate((c.name, c.labels, c.x, c.y, c.low, c.high))))
            for c in self.curves
        ]
        return pd.concat(tables or [pd.DataFrame(columns=range(6))]).set_axis(columns, axis=1)


@dataclass(frozen=True)
class HeatMap:
    """Square matrices side by side, on one scale around zero."""

    title: str
    value_label: str
    panels: dict[str, Floats]
    labels: list[str]
    groups: list[str] = field(default_factory=list)  # of the labels, each group in one run
    numbers: bool = False  # whether cells show their values
    note: str = ""  # shown with it

    @classmethod
    def by_network(
        cls,
        title: str,
        value_label: str,
        panels: dict[str, Floats],
        names: list[str],
        networks: list[str],
        note: str = "",
    ) -> HeatMap:
        order = np.argsort(pd.factorize(np.array(networks))[0], kind="stable")
        ordered = {name: matrix[np.ix_(order, order)] for name, matrix in panels.items()}
        groups = [networks[i] for i in order] if any(networks) else []
        return cls(title, value_label, ordered, [names[i] for i in order], groups, note=note)

    @property
    def is_empty(self) -> bool:
        return not any(np.isfinite(matrix).any() for matrix in self.panels.values())

    def limit(self) -> float:
        """The end of the colour scale, which a few extreme cells do not decide."""
        sizes = np.abs(np.concatenate([m[np.isfinite(m)] for m in self.panels.values()]))
        return (
            1.0 if self.numbers or not sizes.any() else float(np.percentile(sizes[sizes > 0], 98))
        )

    def spans(self) -> list[tuple[str, int, int]]:
        """Each group's name, first place and end."""
        groups = self.groups
        return [
            (g, groups.index(g), groups.index(g) + groups.count(g)) for g in dict.fromkeys(groups)
        ]

    def data(self) -> pd.DataFrame:
        """Of large symmetric matrices, each pair once."""
        n, names = len(self.labels), pd.Categorical(self.labels)
        matrices = np.reshape(list(self.panels.values()), (len(self.panels), n, n))
        halved = not self.numbers and np.array_equal(matrices, matrices.mT, equal_nan=True)
        rows, columns = np.triu_indices(n, 0 if halved else -n)
        table = {
            "panel": pd.Categorical(list(self.panels)).repeat(len(rows)),
            "row": names.take(np.tile(rows, len(matrices))),
            "column": names.take(np.tile(columns, len(matrices))),
        }
        return pd.DataFrame(table | {self.value_label: matrices[:, rows, columns].ravel()})


@dataclass(frozen=True)
class Bars:
    """Horizontal bars from zero: a row for each label, a bar in it for each series."""

    title: str
    value_label: str
    row_label: str
    labels: list[str]
    series: dict[str, Floats]
    interval: tuple[Floats, Floats] | None = None  # of a single series

    @property
    def is_empty(self) -> bool:
        return not any(np.isfinite(values).any() for values in self.series.values())

    def limits(self) -> tuple[float, float]:
        return padded_limits(np.concatenate([[0], *self.series.values(), *(self.interval or ())]))

    def data(self) -> pd.DataFrame:
        ends = dict(zip(("low", "high"), self.interval, strict=True)) if self.interval else {}
        table = pd.DataFrame(self.series | ends, pd.Index(self.labels, name=self.row_label))
        return table.reset_index(allow_duplicates=True)


class Links(NamedTuple):
    """Some edges, the strongest first."""

    first: Ints
    second: Ints
    values: Floats


@dataclass(frozen=True, eq=False)
class Brain:
    """Maps of the nodes side by side, on one scale around zero."""

    title: str
    value_label: str
    panels: dict[str, Floats]
    nodes: list[str]
    networks: list[str]
    atlas: Atlas | None
    links: dict[str, Links] = field(default_factory=dict)  # by panel
    note: str = ""
    is_compact: bool = False  # in print, with the cortex in one row

    @property
    def picture(self) -> Literal["cortex", "slices", "glass brain", "circle"]:
        """The best that the atlas allows. Only the last two can show edges."""
        if self.atlas and self.atlas.has_parcels and not self.links:
            return "cortex" if self.atlas.vertices else "slices"
        return "glass brain" if self.atlas and self.atlas.has_centres else "circle"

    @property
    def is_empty(self) -> bool:
        return not any(np.isfinite(values).any() for values in self.panels.values())

    def limit(self) -> float:
        return float(np.nanmax(np.abs(list(self.panels.values())))) or 1.0

    def data(self) -> pd.DataFrame:
        """The nodes, and then the edges."""
        names = np.array(self.nodes)
        rows: list[tuple[object, ...]] = [
            (panel, names, "", values) for panel, values in self.panels.items()
        ]
        rows += [(panel, names[a], names[b], v) for panel, (a, b, v) in self.links.items()]
        tables = [pd.DataFrame(dict(enumerate(columns))) for columns in rows]
        table = pd.concat(tables or [pd.DataFrame(columns=range(4))])
        return table.set_axis(["panel", "node", "other_node", self.value_label], axis=1)


Chart = Distributions | Curves | HeatMap | Bars | Brain


def diverging(shares: np.ndarray) -> np.ndarray:
    """Red, green and blue for values from -1 to 1. What is undefined is grey."""
    stops = np.linspace(-1, 1, len(_DIVERGING))
    colours = np.stack([np.interp(shares, stops, channel) for channel in _DIVERGING.T], axis=-1)
    return np.asarray(np.rint(np.nan_to_num(colours, nan=190)), np.uint8)


def round_ticks(low: float, high: float, most: int) -> dict[float, str]:
    rough = (high - low) / max(2, most)
    unit = 10.0 ** floor(log10(rough))
    step = unit * next(size for size in (1, 2, 5, 10) if size * unit >= rough)
    ticks = np.arange(np.ceil(low / step), high / step) * step
    if len(ticks) < 2:  # one would give no scale
        return round_ticks(low, high, max(2, most) + 1)
    return {at: f"{at + 0.0:.6g}" for at in ticks.tolist()}


def padded_limits(values: Floats) -> tuple[float, float]:
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    margin = 0.04 * (high - low) or 0.1 * abs(low) or 0.1
    return low - margin, high + margin


def number(value: float) -> str:
    """Two decimals for values near 1, and about three digits for others."""
    if np.isnan(value):
        return "-"
    if abs(value) < 10:
        return f"{value:z.2f}"
    return f"{value:.1f}" if abs(value) < 100 else f"{value:,.0f}"


def p_text(p: float) -> str:
    """Two digits, or as many as show that it is above 0.05."""
    texts = (f"{p:.{digits}g}" for digits in range(2, 18))
    return next(text for text in texts if (float(text) > 0.05) == (p > 0.05))


def cell_text(column: str, value: object) -> str:
    """Of a table that people read."""
    if not isinstance(value, float):
        return "" if value is pd.NA else str(value)
    if np.isnan(value):
        return ""
    return p_text(value) if column in P_VALUES else number(value)
