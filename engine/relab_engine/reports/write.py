"""The files that a finished run holds, and those exported on request."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import pandas as pd

from relab_engine.charts import Chart
from relab_engine.errors import InputError, writing
from relab_engine.files import replacing, write_text
from relab_engine.reports.csv import write_csv
from relab_engine.reports.kinds import reporter_of
from relab_engine.reports.results import matching
from relab_engine.reports.run import Run
from relab_engine.reports.tables import TABLES
from relab_engine.reports.weights import MAP
from relab_engine.workers import Progress, no_progress, pool

_CHARTS_FOR_A_WORKER = 6  # fewer are drawn sooner than one starts


def write_reports(run: Run, html: bool) -> None:
    for name in run.table_names:
        if not TABLES[name].on_request:
            write_csv(run.table(name), run.folder.path / f"{name}.csv")
    _write_node_maps(run)
    if html:
        _write_html(run, run.folder.path)


def export_all(
    run: Run, folder: Path | None = None, workers: int = 1, progress: Progress = no_progress
) -> list[Path]:
    """Rebuilds the report, and writes every figure and table. A partial run's are marked."""
    from relab_engine.reports.html import report_charts

    if not run.rows.units:
        raise InputError(f"{run.folder.path} has no results yet.")
    exports = folder or run.folder.path / ("exports-partial" if run.partial else "exports")
    with writing(exports):
        exports.mkdir(parents=True, exist_ok=True)
        if folder and any(folder.iterdir()):
            raise InputError(f"{folder} is not empty. Name a new folder for the exports.")
        jobs = []
        for place, (view, chart) in enumerate(report_charts(reporter_of(run)), 1):
            what = getattr(chart, "value_label", ""), chart.title.partition(": ")[2]
            if run.partial:
                chart = replace(chart, title=f"{chart.title} ({run.progress_note})")
            jobs.append((chart, exports / file_name([f"{place:03}", view, *what])))
        with pool(_write_figure, min(workers, len(jobs) // _CHARTS_FOR_A_WORKER)) as draw:
            for done, _ in enumerate(draw(jobs), 1):
                progress("Drawing", done, len(jobs))
        progress("Writing tables", 0, 0)
        for name in run.table_names:
            export_table(run, run.table(name), exports / f"{name}.csv")
        return [_write_html(run, exports if folder or run.partial else run.folder.path), exports]


def remove_reports(folder: Path) -> None:
    """So that a run which is being extended shows no results of its shorter self."""
    for path in (
        *(folder / f"{name}.csv" for name in TABLES),
        folder / "report.html",
        *folder.glob("regions-*.pscalar.nii"),
    ):
        path.unlink(missing_ok=True)


def export_table(run: Run, table: pd.DataFrame, path: Path) -> None:
    write_csv(table.assign(partial=True) if run.partial else table, path)


def file_name(parts: Iterable[object]) -> str:
    return re.sub(r"[^\w.]+", "-", " ".join(map(str, parts))).strip("-.")[:150]


def _write_figure(job: tuple[Chart, Path]) -> None:
    from relab_engine.reports.figures import render

    chart, stem = job
    for suffix, content in render(chart, ["svg", "pdf", "png"]).items():
        Path(f"{stem}.{suffix}").write_bytes(content)


def _write_html(run: Run, folder: Path) -> Path:
    from relab_engine.reports.html import report_html

    write_text(folder / "report.html", report_html(run))
    return folder / "report.html"


def _write_node_maps(run: Run) -> None:
    sources = run.frame(run.facts, "connectomes", ["connectome", "cifti"])
    for place, (name, xml) in enumerate(
        zip(sources["connectome"], sources["cifti"], strict=True), 1
    ):
        if xml and "regions" in run.table_names:
            from relab_engine.data.connectomes.cifti import write_pscalar

            groups = matching(run.table("regions"), connectome=name).groupby(MAP[1:], sort=False)
            maps = {
                " ".join(map(str, (*key, sign))): own[sign].to_numpy()
                for key, own in groups
                for sign in ("positive", "negative")
            }
            with replacing(
                run.folder.path / f"regions-{file_name([place, name])}.pscalar.nii"
            ) as path:
                write_pscalar(path, xml, maps)
