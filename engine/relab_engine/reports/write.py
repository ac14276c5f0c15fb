"""The files that a finished run holds, and those exported on request."""

import re
from collections.abc import Iterable
from pathlib import Path

from relab_engine.files import replacing
from relab_engine.reports.csv import write_csv
from relab_engine.reports.results import matching
from relab_engine.reports.run import Run
from relab_engine.reports.tables import TABLES
from relab_engine.reports.weights import MAP


def write_reports(run: Run) -> None:
    for name in run.table_names:
        if not TABLES[name].on_request:
            write_csv(run.table(name), run.folder.path / f"{name}.csv")
    _write_node_maps(run)


def remove_reports(folder: Path) -> None:
    """So that a run which is being extended shows no results of its shorter self."""
    for path in (
        *(folder / f"{name}.csv" for name in TABLES),
        folder / "report.html",
        *folder.glob("regions-*.pscalar.nii"),
    ):
        path.unlink(missing_ok=True)


def export_table(run: Run, name: str, path: Path) -> None:
    table = run.table(name)
    write_csv(table.assign(partial=True) if run.partial else table, path)


def file_name(parts: Iterable[object]) -> str:
    return re.sub(r"[^\w.]+", "-", " ".join(map(str, parts))).strip("-.")[:150]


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
