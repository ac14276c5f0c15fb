"""Exported figures, and the report in a browser."""

import io
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pypdfium2
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageFilter

import relab_engine
from relab_engine.charts import Bars
from relab_engine.errors import InputError
from relab_engine.figures import render
from relab_engine.files import shipped
from relab_engine.outputs import html
from relab_engine.outputs.exports import export_all
from relab_engine.wording import shortened
from tests.atlases import save_volume
from tests.cohorts import SCORE, Files, values

LONG = [
    f"{'Total_composite_of_the_cognition_battery'}_{w}_adjusted_for_age_at_the_second_visit"
    for w in ("AA", "BB")
]
SOURCES = [f"{'connectome_' * 7}{word}" for word in ("one", "two")]
LABELS = {
    SCORE: "Vocabulary",
    "gender": "Sex",
    "Gender=M": "men",
    "F": "women",
    "ridge": "Ridge",
    "fc": "Rest",
}


@pytest.fixture(scope="module")
def long_names(tmp_path_factory):
    files = Files(tmp_path_factory.mktemp("figures") / "data")
    files.with_columns(**{LONG[0]: files.table[SCORE], LONG[1]: files.table["Gender"]})
    keys = {"path": "fc.npy", "subjects": "subjects.txt", "edge_order": "row", "nodes": "nodes.csv"}
    files.cohort.nodes.replace({"Vis": LONG[0], "Cont": LONG[1], "LH_Vis_1": LONG[0]}).to_csv(
        files / "nodes.csv"
    )
    sources = {SOURCES[0]: keys | {"atlas": save_volume(files / "a.nii")}, SOURCES[1]: keys}
    top = {"connectomes": sources, "report": {"labels": {"ridge": "r" * 80}}}
    run = files.run(
        top=top,
        targets=LONG,
        models=["ridge", "cpm_bagged", "fdr"],
        subgroups=["Gender"],
        permutations=0,
    )
    return run, export_all(run).paths[1]


def texts(svg):
    return [each.text for each in ElementTree.fromstring(svg).findall(".//{*}text")]


def test_a_few_figures_are_at_the_top_and_each_has_its_files(long_names):
    run, folder = long_names
    assert sorted(path.name[:5] for path in folder.glob("*.svg")) == ["brain", "overv"]
    assert {path.stem for path in folder.glob("*.csv")} >= set(run.table_names)
    assert len(list(folder.glob("figures/*"))) == 2
    captions = set()
    for svg in folder.glob("figures/*/*.svg"):
        assert all(svg.with_suffix(suffix).stat().st_size for suffix in (".pdf", ".png", ".csv"))
        assert ElementTree.parse(svg).getroot().get("width") in ("89.0mm", "183.0mm")
        caption = svg.with_suffix(".txt").read_text()
        assert caption not in captions and "40 per half" in caption
        assert "per half" not in svg.read_text()  # no title
        captions.add(caption)
    assert len(captions) > 40


def test_the_table_is_what_is_drawn(long_names):
    run, folder = long_names
    (path,) = folder.glob("overview*.csv")
    table = pd.read_csv(path).query("panel == 'e' and series == 'chance' and model == 'cpm_bagged'")
    which = {"target": LONG[1], "model": "cpm_bagged", "metric": "icc", "condition": "chance"}
    expected = values(run, **which, connectome=SOURCES[0])
    assert table["value"].to_numpy() == pytest.approx(expected)
    assert set(table["of"]) == {LONG[1]} and set(table["quantity"]) == {"Raw ICC"}


def test_the_pdf_has_the_same_text_and_picture(long_names):
    for path in [*long_names[1].glob("*.pdf"), *sorted(long_names[1].glob("figures/*/*.pdf"))[::9]]:
        (page,), png = pypdfium2.PdfDocument(path), Image.open(path.with_suffix(".png"))
        text = "".join(page.get_textpage().get_text_range().split())
        assert all(
            "".join(each.split()).rstrip("-") in text
            for each in texts(path.with_suffix(".svg").read_bytes())
        )
        assert png.info["dpi"][0] == pytest.approx(300, abs=0.1)
        drawn = page.render(300 / 72).to_pil().resize(png.size)
        a, b = (
            np.asarray(each.convert("RGB").filter(ImageFilter.BoxBlur(4)), float)
            for each in (png, drawn)
        )
        assert np.abs(a - b).mean() < 0.15 * (255 - a).mean(), path


def test_no_text_runs_off_or_into_another(long_names, browser):
    page = browser.new_page()
    page.set_content("".join(path.read_text() for path in long_names[1].rglob("*.svg")))
    faults = page.evaluate(
        """[...document.querySelectorAll("svg")].flatMap(svg => {
            const all = svg.getBoundingClientRect(), texts = [...svg.querySelectorAll("text")];
            const boxes = texts.map(text => text.getBoundingClientRect());
            const shared = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 3
                && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 3;
            return texts.filter((_, i) => boxes[i].left < all.left || boxes[i].right > all.right
                || boxes[i].top < all.top || boxes[i].bottom > all.bottom
                || boxes.slice(0, i).some(box => shared(box, boxes[i]))).map(t => t.textContent);
        })"""
    )
    assert faults == []


def test_on_a_phone_row_labels_stay_in_view_and_nothing_widens_the_page(long_names, browser):
    page = browser.new_page(viewport={"width": 390, "height": 800})
    page.goto((long_names[0].folder.path / "report.html").as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    table = page.locator(".scroll").first
    assert table.evaluate("each => { each.scrollLeft = 9999; return each.scrollLeft }") > 100
    label, last = (
        table.locator(f"tbody tr:first-child {cell}").last.bounding_box() for cell in ("th", "td")
    )
    assert 0 <= label["x"] < label["x"] + label["width"] < 200
    assert label["x"] + label["width"] <= last["x"] < last["x"] + last["width"] <= 391


def test_on_a4_nothing_is_cut_and_headings_repeat(long_names, browser):
    page = browser.new_page(viewport={"width": 688, "height": 1000})  # A4 within its margins
    page.goto((long_names[0].folder.path / "report.html").as_uri())
    page.evaluate(
        "const body = document.querySelector('tbody'); body.innerHTML += body.innerHTML.repeat(3)"
    )
    page.emulate_media(media="print")
    everything = "[...document.querySelectorAll('body *')]"
    widest = f"Math.max(...{everything}.map(each => each.getBoundingClientRect().right))"
    assert page.evaluate(widest) <= 689
    pages = pypdfium2.PdfDocument(page.pdf(prefer_css_page_size=True))
    assert pages[0].get_size() == pytest.approx((595, 842), abs=1)
    with_rows = [
        text for own in pages if re.search(r"±0\.\d\d", text := own.get_textpage().get_text_range())
    ]
    assert len(with_rows) > 1 and all("detected" in text for text in with_rows)


def test_figures_and_tables_can_be_downloaded(long_names, browser):
    run, page = long_names[0], browser.new_page()
    page.goto((run.folder.path / "report.html").as_uri())
    count = page.locator("figure, table").count()
    assert count == page.locator("figure a:text('SVG'), p a[download]").count() > 40
    files = []
    for link in ("figure a", "p a[download]"):
        with page.expect_download() as download:
            page.locator(link).first.click()
        files.append(download.value.path().read_bytes())
    assert "Raw ICC" in texts(files[0])
    summary = pd.read_csv(io.BytesIO(files[1]), dtype=str, keep_default_na=False)
    assert (
        summary["raw ICC"].str.lstrip("'").tolist() == run.reporter.headline()["raw ICC"].tolist()
    )
    for link in page.locator("nav a").all():
        assert page.locator(link.get_attribute("href")).count() == 1
    terms = page.locator("#terms + dl dt").all_inner_texts()
    assert {"ICC", "Haufe", "raw", "chance"} <= set(terms) and len(set(terms)) == len(terms)


def test_every_target_gets_its_main_figure_before_any_gets_a_second(files, monkeypatch):
    monkeypatch.setattr(html, "_MOST_FIGURES", 5)
    names = [f"y{i}" for i in range(7)]
    columns = {name: files.table[SCORE] + i for i, name in enumerate(names)}
    page = html.report_html(files.with_columns(**columns).run(targets=names))
    captions = re.findall("<figcaption>(.*?), fc", page)
    overviews = ["Overview: y0, y1, y2, y3", *(f"Overview: {name}" for name in names[4:])]
    assert sorted(captions) == ["Brain maps: y0, raw, ridge", *overviews]
    assert page.index('id="verdict"') < page.index("<figure") < page.index("<table")


def test_labels_change_what_is_printed_without_a_refit(files, monkeypatch):
    settings = {"targets": [SCORE, "Gender"], "confounds": ["Gender"], "subgroups": ["Gender"]}
    first = files.run(**settings)
    before = (first.folder.path / "summary.csv").read_bytes()
    monkeypatch.setattr("relab_engine.pipeline.compute", None)
    spec = files.spec(**settings, top={"report": {"labels": LABELS, "note": "Made up."}})
    run = relab_engine.run(relab_engine.load_spec(spec), first.folder.path, 1, html=False)
    assert (run.folder.path / "summary.csv").read_bytes() == before
    folder = export_all(run).paths[1]
    drawn = {text for path in folder.rglob("*.svg") for text in texts(path.read_bytes())}
    captions = [path.read_text() for path in folder.glob("figures/*/*.txt")]
    printed = " ".join(
        [*drawn, *captions, *run.reporter.whole_verdict(), run.reporter.headline().to_string()]
    )
    assert not re.search(rf"\b({SCORE}|Gender|ridge|fc|M|F)\b", printed)
    assert {"Vocabulary", "Ridge", "women", "z-scored raw weight (positive: men)"} <= drawn
    assert "point to class men, and negative ones to women" in printed
    assert all(caption.endswith("Made up.\n") for caption in captions)

    run.folder.spec.write_text(run.folder.spec.read_text().replace("Vocabulary", "Words"))
    assert (
        relab_engine.Run(run.folder.path).reporter.verdict({})[0].startswith("Words: Rest, Ridge")
    )


def test_labels_are_checked(files):
    with pytest.raises(InputError, match="both be printed as 'x'"):
        files.plan(
            targets=[SCORE, "Gender"], top={"report": {"labels": {SCORE: "x", "Gender": "x"}}}
        )
    with pytest.raises(InputError, match="cannot be read as a TrueType font"):
        files.plan(top={"report": {"font": "nodes.csv"}})
    notes = files.plan(
        targets=[SCORE, "Gender"], top={"report": {"labels": LABELS | {"rigde": "R"}}}
    ).notes()
    assert [note["words"] for note in notes] == ["'rigde' names nothing. Did you mean 'ridge'?"]
    without_nodes = {"nodes": None}
    (note,) = files.plan(connectome=without_nodes, top={"report": {"labels": {"zz": "Z"}}}).notes()
    assert note["words"].endswith(f"Choose from: {SCORE}, fc, ridge.")


def test_glyphs_that_the_font_lacks_are_spelled_out_and_reported(files):
    run = files.run(models=["univariate"], top={"report": {"labels": {"univariate": "年齢 ℊé"}}})
    (_, folder, *_), warning = export_all(run)
    assert "年 齢" in warning and "é" not in warning
    path = next(folder.glob("figures/*/observed*.pdf"))
    assert "[U+5E74][U+9F62]" in pypdfium2.PdfDocument(path)[0].get_textpage().get_text_range()
    assert (
        "年齢" in path.with_suffix(".svg").read_text()
        and "年 齢" in path.with_suffix(".txt").read_text()
    )

    chart = Bars("", "ℊ", "", ["a"], {"b": np.ones(1)})
    stix = shipped("matplotlib", "matplotlib/mpl-data/fonts/ttf/STIXGeneralItalic.ttf")
    assert render(chart).lacking == {"ℊ"} and not render(chart, font=str(stix)).lacking


@given(st.lists(st.text("ab", min_size=1, max_size=40), max_size=8), st.integers(8, 30))
def test_shortened_names_fit_and_stay_apart(names, width):
    short = shortened(names, lambda text: len(text) <= width)
    assert len(set(short.values())) == len(set(names))
    assert all(
        len(text) <= width and (text == name or len(name) > width) for name, text in short.items()
    )
