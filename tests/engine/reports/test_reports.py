import base64
import csv
import html
import io
import re
import shutil
import zipfile
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import relab_engine
from relab_engine.facts import SAMPLE
from relab_engine.kinds import KINDS
from relab_engine.outputs.csv import write_csv
from relab_engine.outputs.exports import export_all
from relab_engine.outputs.figure import Figure
from relab_engine.part import Part, StoredTable
from relab_engine.runs.folder import RunFolder
from relab_engine.runs.parts import Tasks
from tests.cohorts import EVERY_KIND, HOSTILE, REPORTABLE, Files, open_to_others


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    files = Files(tmp_path_factory.mktemp("reports") / "data").with_hostile_names()
    specs = {
        kind: relab_engine.load_spec(files.spec(**settings))
        for kind, settings in (EVERY_KIND | REPORTABLE | files.two_cohorts()).items()
    }
    return files, {kind: relab_engine.run(spec, files / kind, 1) for kind, spec in specs.items()}


def test_the_promised_files_and_columns(finished):
    folder, key = finished[1]["half_split"].folder.path, "connectome,sample_size,target,model"
    for name, header in {
        "results": f"{key},condition,repeat,half,metric,value",
        "summary": f"{key},condition,metric,n,n_undefined,mean,sd,median,p,q,p_method,"
        "p_splits,p_statistic,null_mean,null_high,permutations,standing",
        "fits": f"{key},condition,repeat,half,hyperparameter,at_grid_edge,n_edges",
        "consistency": "connectome,sample_size,target,weights,model_a,model_b,scope,icc",
        "regions": f"{key},weights,node,network,positive,negative",
        "private/splits": "sample_size,repeat,half,subject,inner_fold",
        "private/exclusions": "subject,reason",
    }.items():
        assert (folder / f"{name}.csv").read_text().partition("\n")[0] == header
    results = pd.read_csv(folder / "results.csv", dtype=str, keep_default_na=False)
    assert set(results["half"]) == {"1", "2", ""}
    assert set(results["target"]) == {f"'{HOSTILE}", "Gender"}
    assert "nan" not in set(results["value"])


def legible(name, content):
    """Everything in a file as text, however it is packed."""
    if name.endswith((".zip", ".npz")):
        archive = zipfile.ZipFile(io.BytesIO(content))
        return " ".join(legible(member, archive.read(member)) for member in archive.namelist())
    if name.endswith(".arrow"):
        columns = pa.ipc.open_stream(content).read_all().to_pydict()
        files = (legible(".npz", each) for each in columns.pop("content", ()))
        return " ".join([repr(columns), *files])
    if content.startswith(b"\x89PNG"):
        return ""
    text = content.decode(errors="replace")
    return re.sub('base64,([^"]+)', lambda m: legible("", base64.b64decode(m[1])), text)


def files_that_name_someone(files, folder):
    secrets = re.compile(
        rf"(?<![\w.])({'|'.join([*files.ids, *files.table['Family_ID']])})(?!\w|\.[1-9])"
    )
    return [p for p in open_to_others(folder) if secrets.search(legible(p.name, p.read_bytes()))]


def test_nothing_shared_names_a_subject(finished):
    files, runs = finished
    for run in runs.values():
        shared = open_to_others(run.folder.path)
        assert {run.folder.path / "report.html", run.folder.facts} <= set(shared)
        assert not any(run.folder.private in path.parents for path in shared)
        assert files_that_name_someone(files, run.folder.path) == []


@pytest.mark.parametrize("kind", ["half_split", "apply"])
def test_single_subjects_predictions_stay_private(finished, kind, monkeypatch):
    (files, runs), drawn = finished, {}
    run = relab_engine.Run(shutil.copytree(runs[kind].folder.path, files / f"copy-{kind}"))
    monkeypatch.setattr(Figure, "write", lambda figure, path: drawn.update({path: figure}) or ())
    export_all(run)
    table = run.table("predictions").query("target == @HOSTILE")
    singles = np.r_[table["predicted"], table["observed"]]
    showing = {
        path
        for path, figure in drawn.items()
        if np.isin(pd.concat(figure.table()).select_dtypes(float).to_numpy(), singles).any()
    }
    assert len(showing) == 2 and all(run.folder.private in path.parents for path in showing)
    assert {"predicted", "residuals"} <= {p.name.split("-")[0] for p in drawn.keys() - showing}
    text = " ".join(legible(p.name, p.read_bytes()) for p in open_to_others(run.folder.path))
    assert not any(f"{value:.11f}"[:-3] in text for value in table["predicted"])
    assert files_that_name_someone(files, run.folder.path) == []

    shared = shutil.copytree(
        run.folder.path, files / f"shared-{kind}", ignore=shutil.ignore_patterns("private")
    )
    without = relab_engine.Run(shared)
    assert without.table("predictions").empty
    assert without.table("subgroups").equals(run.table("subgroups"))
    assert without.reporter.verdict({}) == run.reporter.verdict({})


@pytest.mark.parametrize("kind", [str, int, float])
def test_the_privacy_check_sees_an_id_however_it_is_stored(files, tmp_path, kind):
    (folder := tmp_path / "leaky").mkdir()
    subject, part = kind(files.ids[5]), Part()
    part.add_rows(StoredTable("rows", dict), [{"who": subject}] * 50)
    Tasks(RunFolder(folder), {"fingerprint": "", "spec": {"experiment": {}}}).save(
        part, folder / "facts.zip"
    )
    figure = base64.b64encode(f"<text>{subject}</text>".encode()).decode()
    (folder / "report.html").write_text(f'<img src="data:image/svg+xml;base64,{figure}">')
    write_csv(pd.DataFrame({"who": [subject]}), folder / "table.csv")
    assert len(files_that_name_someone(files, folder)) == 3


@pytest.mark.parametrize("kind", KINDS)
def test_users_text_stays_text_in_figures(finished, kind):
    page = (finished[1][kind].folder.path / "report.html").read_text()
    assert "<b>" not in page
    figures = [
        ElementTree.fromstring(base64.b64decode(svg))
        for svg in re.findall('src="[^,]+,([^"]+)"', page)
    ]
    assert figures and not any(figure.findall(".//{*}b") for figure in figures)
    captions = re.findall("<figcaption>(.*?) <span", page)
    assert len(set(captions)) == len(figures) == len(re.findall('<img alt="[^"]{30}', page))
    assert HOSTILE in html.unescape(" ".join(captions)) or kind == "retest"


def test_reports_open_offline_in_chromium(finished, browser):
    for run in finished[1].values():
        page, events, url = browser.new_page(), [], (run.folder.path / "report.html").as_uri()
        page.on("request", lambda request, events=events: events.append(request.url))
        for name in ("console", "pageerror"):
            page.on(name, lambda event, events=events: events.append(str(event)))
        page.goto(url)
        assert [event for event in events if not event.startswith("data:")] == [url]
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert widths and all(widths)
        assert HOSTILE in page.inner_text("body")


def test_the_audit_counts_from_the_real_splits(finished):
    files, runs = finished
    audit = runs["half_split"].table("audit").set_index(["check", "of"])["value"]
    assert audit["A family in both training and test", ""] == 0
    assert audit["Correlations with the target", f"{HOSTILE} with FD"] == pytest.approx(
        files.table[HOSTILE].corr(files.table["FD"])
    )
    splits = files.splits(runs["half_split"])
    splits["male"] = (files.table["Gender"] == "M").to_numpy()[splits["row"]]
    shares = splits.groupby(["sample_size", "repeat", "half"])["male"].mean().unstack()
    assert audit["Training and test sets differ", "Gender"] == pytest.approx(
        (shares[1] - shares[2]).abs().mean()
    )


def test_a_target_is_offered_only_its_own_metrics(finished):
    reporter = finished[1]["half_split"].reporter
    view, choice = reporter.views()[0], {"target": "Gender", "metric": "r2"}
    assert reporter.alternatives(view, choice)["metric"][:3] == ["auc", "r", "balanced_accuracy"]
    assert reporter.chart(view, choice).value_label == "Accuracy (AUC)"
    assert reporter.chart(view, {"target": HOSTILE}).value_label == "Accuracy (residual r)"


def test_the_audit_would_see_a_family_on_both_sides(files, monkeypatch):
    monkeypatch.setattr(
        "relab_engine.studies.splitter.draw_halves", lambda *_: (np.arange(70), np.arange(70, 140))
    )
    family = files.table.sort_values("Subject")["Family_ID"].to_numpy()
    assert (
        files.run(repeats=1).records(SAMPLE)[0]["family_overlap"]
        == 2 * len(set(family[:70]) & set(family[70:]))
        > 0
    )


def test_workers_export_the_same_files(files, tmp_path, monkeypatch):
    monkeypatch.setattr("relab_engine.outputs.exports._FIGURES_FOR_A_WORKER", 2)
    run = files.run(models=["univariate"])
    for workers in (1, 2):
        export_all(run, tmp_path / str(workers), workers)
    alone, shared = ({p.name: p.read_bytes() for p in (tmp_path / n).rglob("*.*")} for n in "12")
    assert sum(name.endswith(".pdf") for name in alone) >= 4  # enough for a pool
    assert alone == shared


def test_exports_of_a_partial_run_say_so(files):
    run = files.run(chance=False, connectome={"edge_order": None})
    run.provenance["units"] += 1
    report, folder, _ = export_all(run).paths
    assert "PARTIAL: 2 of 3" in report.read_text()
    for table in folder.rglob("*.csv"):
        assert pd.read_csv(table)["partial"].all()
    texts = [*folder.rglob("*.svg"), *folder.rglob("*.txt")]
    assert len(texts) > 10 and all("PARTIAL" in path.read_text() for path in texts)


def test_csv_defuses_formulas_and_leaves_numbers(tmp_path):
    write_csv(
        pd.DataFrame({"=a": ["-1.5", "-1+1", "@x", None], "b": [-1.5, np.nan, 1, 2]}),
        tmp_path / "x.csv",
    )
    assert (tmp_path / "x.csv").read_text() == "'=a,b\n-1.5,-1.5\n'-1+1,\n'@x,1\n,2\n"


@given(st.lists(st.tuples(st.text('a ,"\né', max_size=4), st.floats()), max_size=6))
def test_csv_reads_back_as_written(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    write_csv(pd.DataFrame(rows, columns=['a, "b"', "x"]).astype({"x": float}), path)
    header, *read = csv.reader(io.StringIO(path.read_text("utf-8")))
    assert header == ['a, "b"', "x"]
    assert [text for text, _ in read] == [text for text, _ in rows]
    assert [float(cell or "nan") for _, cell in read] == pytest.approx(
        [value for _, value in rows], rel=1e-9, abs=0, nan_ok=True
    )


def test_csv_keeps_ten_digits(tmp_path, monkeypatch):
    monkeypatch.setattr("relab_engine.outputs.csv._BYTES_AT_ONCE", 60)
    write_csv(pd.DataFrame({"x": [0.1 + 0.2, -2 / 3, 1e6 / 7, 1 - 1e-12]}), tmp_path / "x.csv")
    assert (tmp_path / "x.csv").read_text() == "x\n0.3\n-0.6666666667\n142857.1429\n1\n"


def test_csv_numbers_are_pythons(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=20_000) * 10.0 ** rng.integers(-25, 25, 20_000)
    x = np.r_[x, 10.0 ** np.arange(-22, 23), 10.0 ** np.arange(-22, 23) * (1 - 1e-15), np.inf]
    whole = pd.array(rng.integers(-(2**62), 2**62, len(x)) >> rng.integers(0, 63, len(x)), "Int64")
    whole[0] = pd.NA
    write_csv(pd.DataFrame({"x": x, "n": whole}), tmp_path / "x.csv")
    _, *rows = csv.reader(io.StringIO((tmp_path / "x.csv").read_text()))
    assert [float(cell) for cell, _ in rows] == [float(f"{value:.10g}") for value in x]
    assert [cell for _, cell in rows] == ["", *map(str, whole[1:])]
