import re

import numpy as np
import pytest

from relab_engine.atlas import Atlas
from relab_engine.charts import Bars, Brain, Curve, Curves, Distributions, HeatMap, Links, Sample
from relab_engine.figures import render
from relab_tui.plots import Look, draw
from relab_tui.plots.canvas import Canvas

VALUES = {
    "plain": np.random.default_rng(0).normal(size=9),
    "constant": np.full(9, 3.0),
    "zero": np.zeros(9),
    "gaps": np.r_[np.nan, np.arange(7.0) * 1e6, np.nan],
    "single": np.r_[1e-9, np.full(8, np.nan)],
    "undefined": np.full(9, np.nan),
}


def charts(values):
    samples = [Sample("[b]row", "first", values), Sample("[b]row", "second", np.empty(0))]
    names = [f"[b]row{i}" for i in range(9)]
    yield from (
        Distributions("Title", "Unit", "", own, style)
        for style in ("violin", "box", "histogram")
        for own in (samples, samples[:1])
    )
    yield Curves(
        "Title",
        "Unit",
        "y",
        [Curve("[b]row", np.arange(1.0, 10), values, values - 1, values + 1)],
        True,
        "band",
    )
    yield Curves(
        "Title", "Unit", "y", [Curve("[b]row", values, values, style="points", labels=names)]
    )
    links = {"a": Links(np.arange(3), np.arange(3, 6), np.array([2, -1, 1.0]))}
    for atlas in (None, Atlas(np.random.default_rng(0).uniform(-50, 50, (9, 3)))):
        yield Brain("Title", "Unit", {"a": values, "b": -values}, names, [*"abc"] * 3, atlas, links)
    yield Bars("Title", "Unit", "", names, {"first": values})
    yield from (
        HeatMap("Title", "Unit", {"a": np.outer(values, values)}, names, numbers=numbers)
        for numbers in (False, True)
    )


@pytest.mark.parametrize("name", VALUES)
def test_plots_cope_with_any_values(name):
    for chart in charts(VALUES[name]):
        for width, look in ((79, Look()), (39, Look(braille=False, colour=False))):
            text = draw(chart, width, 16, look)
            assert max(line.cell_len for line in text.split("\n")) <= width
            assert ("No defined values" if name == "undefined" else "Unit") in text.plain
            assert look.braille or not any(
                "\u2800" <= character <= "\u28ff" for character in text.plain
            )
        files = render(chart).files
        assert (b"No defined values" if name == "undefined" else b"Unit") in files["svg"]
        assert b"nan" not in re.sub(b'base64,[^"]+', b"", files["svg"])


def test_a_mean_is_drawn_above_its_tick():
    chart = Distributions("", "Unit", "", [Sample("a", "b", np.r_[0, np.full(30, 0.6), 1, 0.8])])
    lines = draw(chart, 79, 10, Look()).plain.split("\n")
    (mark,) = (line.index("┃") for line in lines[2:] if "┃" in line)
    assert mark == pytest.approx(lines[-2].index("0.6") + 1, abs=1)


def test_long_names_stay_apart():
    names = [f"{'a very long start ' * 2}{word}{' and a long end' * 3}" for word in ("one", "two")]
    text = draw(Bars("", "Unit", "", names, {"s": np.ones(2)}), 79, 16, Look()).plain
    assert "one" in text and "two" in text


@pytest.mark.parametrize("width", range(40, 100, 7))
def test_no_two_labels_of_an_axis_touch(width):
    ticks = {place: f"{250 * 2**place:,}" for place in range(9)}
    canvas = Canvas(width, 3, {1: "a long name"})
    canvas.mark(4, 1, "x")
    labels = canvas.lines_of_text((-0.5, 8.5), (0, 3), "", ticks)[-1].plain.split()
    assert len(labels) > 1 and set(labels) <= set(ticks.values())
    assert len(set(np.diff([list(ticks.values()).index(label) for label in labels]))) == 1


@pytest.mark.parametrize("height", [12, 16, 30])
def test_a_matrix_makes_room_for_a_long_legend(height):
    names = [f"n{i}" for i in range(56)]
    chart = HeatMap("Title", "A unit", {"a": np.eye(56)}, names, note="A long note. " * 5)
    assert len(draw(chart, 79, height, Look()).split("\n")) == height
