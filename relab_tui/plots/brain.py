"""Brain pictures in half blocks, two pixels to a cell."""

from collections.abc import Sequence
from itertools import batched, groupby, product
from textwrap import wrap

import numpy as np
from rich.color import Color
from rich.style import Style
from rich.text import Text

from relab_engine.charts import Brain, Links, diverging
from relab_engine.errors import printable
from relab_engine.pictures.node_views import Circle, NodeView, node_views
from relab_engine.pictures.parcel_views import ParcelView, slices, surfaces
from relab_tui.plots.canvas import Look, kept_apart, legend
from relab_tui.plots.heat_map import SHADES

_GAP = 2  # cells between panels
_NARROW = 120  # cells, below which the note takes two lines
_SILHOUETTE = (200, 200, 200, 255)  # apart from a light background too
_SHARES = np.linspace(-1, 1, len(SHADES))


def brain(chart: Brain, width: int, height: int, look: Look) -> list[Text]:
    in_colour, limit = look.colour and look.braille, chart.limit()
    key = [
        ("█", tuple(colour.tolist()), text) if in_colour else (f"[{shade}]", None, text)
        for shade, colour, text in list(
            zip(_shades(), diverging(_SHARES), map("{:.2g}".format, _SHARES * limit), strict=True)
        )[::3]
    ]
    lines = legend([*key, ("", None, chart.value_label)], width)
    room = (width + _GAP) // len(chart.panels) - _GAP
    rows, order = _rows(chart, room, 2 * (height - len(lines) - 2 - (width < _NARROW)))
    names = kept_apart(chart.panels, room)
    panels = []
    for name, values in chart.panels.items():
        shares, drawn = values / limit, [Text(names[name].center(room), "bold")]
        for views, tall in rows:
            images = [_image(v, shares, chart.links.get(name), tall, in_colour) for v in views]
            drawn += _half_blocks(_beside(images, room), in_colour)
        panels.append(drawn)
    lines += [(Text(" " * _GAP)).join(parts) for parts in zip(*panels, strict=True)]
    words = wrap(printable(f"{chart.note} {order}".strip()), width, max_lines=2, placeholder="…")
    return [*lines, *map(Text, words)]


type _View = ParcelView | NodeView
type _Row = tuple[Sequence[_View], int]  # with its height in pixels


def _rows(chart: Brain, width: int, height: int) -> tuple[list[_Row], str]:
    """The arrangement that shows the views largest, and their order in words."""
    views: Sequence[_View] = node_views(chart)
    if isinstance(circle := views[0], Circle):
        order = f"Clockwise from the top: {', '.join(circle.arcs)}."
    elif height < 48:  # three would be too small to read
        views, order = views[1:2], "From the top, with the left on the left."
    else:
        order = "Seen from the left, top and right."
    below: list[_Row] = []
    if chart.atlas and chart.picture in ("cortex", "slices"):
        maps = np.array(list(chart.panels.values()))
        views = surfaces(chart.atlas) or slices(chart.atlas, maps, 8 if height > 50 else 3)
        order = f"Left on the left, at {', '.join(view.name for view in views)}."
        if chart.picture == "cortex":
            order = "Left on the left."
            if cuts := slices(chart.atlas, maps, 3 if width < 50 else 5):
                tall = min(_tallest(cuts, width), max(8, height // 8 * 2))
                below, height = [(cuts, tall)], height - tall
    options = [list(batched(views, across, strict=False)) for across in range(len(views), 0, -1)]
    heights = [
        min(height // len(rows) // 2 * 2, *(_tallest(row, width) for row in rows))
        for rows in options
    ]
    best = int(np.argmax(heights))
    return [*((row, max(2, heights[best])) for row in options[best]), *below], order


def _tallest(views: Sequence[_View], width: int) -> int:
    return max(2, int((width - len(views) + 1) / sum(1 / view.aspect for view in views)) // 2 * 2)


def _image(
    view: _View, shares: np.ndarray, links: Links | None, height: int, in_colour: bool
) -> np.ndarray:
    """Red, green, blue and opacity."""
    width = max(1, int(height / view.aspect))
    colours = diverging(shares) if in_colour else _as_levels(shares)
    if isinstance(view, ParcelView):
        return view.painted(colours, width, height, is_lit=in_colour)
    image = np.zeros((height, width, 4), np.uint8)
    image[view.silhouette(width, height)] = _SILHOUETTE

    def paint(places: np.ndarray, colour: np.ndarray) -> None:
        columns, rows = (places * (width, height)).astype(int).clip(0, (width - 1, height - 1)).T
        image[rows, columns] = *colour, 255

    # More edges than this would hide each other.
    for line, value in view.lines(links)[-height // 3 :] if links and in_colour else ():
        steps = np.linspace(0, len(line) - 1, 2 * (width + height))
        places = np.transpose([np.interp(steps, np.arange(len(line)), own) for own in line.T])
        paint(places, diverging(np.array(0.4 * np.sign(value))))
    is_roomy = width * height > 12 * len(shares) and height >= 30
    spread = np.array(list(product((-0.5, 0.5), repeat=2))) / (width, height) * is_roomy
    for node in np.argsort(np.abs(np.nan_to_num(shares)), kind="stable"):
        if np.isfinite(view.places[node]).all():
            paint(view.places[node] + spread, colours[node])
    return image


def _as_levels(shares: np.ndarray) -> np.ndarray:
    """Without colour, each channel holds the place of a shade."""
    places = np.rint((np.nan_to_num(shares) + 1) / 2 * (len(SHADES) - 1)).astype(np.uint8)
    return np.repeat(places[:, None], 3, axis=1)


def _shades() -> str:
    """Zero is not blank, so that the brain keeps its shape."""
    return SHADES.replace("·", "~").replace(" ", "·")


def _beside(images: list[np.ndarray], width: int) -> np.ndarray:
    joined = np.hstack([np.pad(image, ((0, 0), (1, 0), (0, 0))) for image in images])[:, 1:][
        :, :width
    ]
    spare = width - joined.shape[1]
    return np.pad(joined, ((0, 0), (spare // 2, spare - spare // 2), (0, 0)))


def _half_blocks(image: np.ndarray, in_colour: bool) -> list[Text]:
    lines = []
    for upper, lower in batched(image.tolist(), 2, strict=True):
        line = Text()
        for pair, cells in groupby(zip(upper, lower, strict=True)):
            symbol, style = _cell(*pair) if in_colour else (_shade(*pair), None)
            line.append(symbol * len(list(cells)), style)
        lines.append(line)
    return lines


def _cell(upper: list[int], lower: list[int]) -> tuple[str, Style | None]:
    top, bottom = (Color.from_rgb(*each[:3]) if each[3] else None for each in (upper, lower))
    if top:
        return "▀", Style.from_color(top, bottom)
    return ("▄", Style.from_color(bottom)) if bottom else (" ", None)


def _shade(upper: list[int], lower: list[int]) -> str:
    zero = len(SHADES) // 2
    places = [each[0] if each[0] < len(SHADES) else zero for each in (upper, lower) if each[3]]
    return _shades()[max(places, key=lambda place: abs(place - zero))] if places else " "
