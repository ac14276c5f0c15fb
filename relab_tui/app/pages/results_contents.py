"""What the results screen shows of one run or two. It is put together off the UI thread."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from relab_tui.app.readings import Readings
from relab_tui.app.widgets.grid import GridRows
from relab_tui.text import run_names

if TYPE_CHECKING:
    import pandas as pd

    from relab_engine.charts import Chart
    from relab_engine.outputs.run import Run
    from relab_engine.reports.views import Listing, View

SUMMARY, _AUDIT = "Summary", "Audit"
_SETTINGS, _DIFFERENCES = _COMPARING = "Settings", "Differences"


@dataclass
class Contents:
    views: list[str] = field(default_factory=lambda: [SUMMARY])
    verdict: list[str] = field(default_factory=list)
    options: dict[str, list[Any]] = field(default_factory=dict)
    tables: list[GridRows] = field(default_factory=list)
    charts: list[Chart | str] = field(default_factory=list)
    captions: list[str] = field(default_factory=list)
    table_names: list[str] = field(default_factory=list)
    private_names: list[str] = field(default_factory=list)  # of those: the tables of subjects
    shows_subjects: bool = False
    listing: pd.DataFrame | None = None  # of the first run, as it is sorted


def read_contents(
    readings: Readings,
    paths: list[Path],
    view_name: str,
    choice: dict[str, Any],
    style: Any,
    sort_by: str = "",
) -> Contents:
    from relab_engine.charts import Brain, Distributions
    from relab_engine.reports.audit import findings
    from relab_engine.reports.views import Listing

    contents, opened = Contents(), {path: readings.of(path) for path in paths}
    names = run_names(paths)
    for path, run in opened.items():
        if not run.rows.units:
            return Contents(charts=[f"{names[path]} has no finished split yet."])
    views_of = {path: _views(run) for path, run in opened.items()}
    first_views = views_of[paths[0]]
    comparing = _COMPARING if len(paths) > 1 else ()
    if view_name not in (_AUDIT, *comparing, *first_views):
        view_name = SUMMARY
    if view_name in first_views:  # so that a second run shows the same target and metric
        choice = choice | opened[paths[0]].reporter.completed(first_views[view_name], choice)
    for path, run in reversed(opened.items()):  # the first's views and options stand
        reporter = run.reporter
        contents.captions.insert(0, f"{names[path]} {run.progress_note}".strip())
        views = views_of[path]
        view = views.get(view_name)
        contents.views = [SUMMARY, *comparing, *views, _AUDIT]
        contents.private_names = list(reporter.private_tables) if run.private.tables else []
        contents.table_names = run.table_names + contents.private_names
        targets = {"target": reporter.options("target")}
        contents.options = reporter.alternatives(view, choice) if view else targets
        told = {k: choice[k] for k, options in contents.options.items() if choice.get(k) in options}
        full = reporter.completed(view, choice) if view else {}
        verdict = reporter.about(view_name, full) if view else reporter.verdict(told)
        if len(paths) > 1:
            verdict = [f"{names[path]}: {'\n'.join(own.split('\n')[:2])}" for own in verdict[:1]]
        contents.verdict[:0] = verdict
        if isinstance(view, Listing):
            contents.listing = _sorted(view.build(full), sort_by)
            contents.shows_subjects = view.of_subjects
            contents.tables.insert(0, _cells(contents.listing, sort_by))
            contents.captions.append(", ".join(reporter.label(*item) for item in full.items()))
        elif view:
            contents.shows_subjects = bool(view.points)
            chart = reporter.chart(view, choice, private=True)
            if style and isinstance(chart, Distributions):
                chart = replace(chart, style=style)
            if isinstance(chart, Brain):  # which needs the room
                contents.verdict = [
                    own.partition("\n")[0] for own in contents.verdict[: len(paths)]
                ]
            contents.charts.insert(0, chart)
        elif view_name in (SUMMARY, _AUDIT):
            table = reporter.headline()
            if view_name == _AUDIT:
                table = run.table("audit").assign(finding=findings)[["check", "finding"]]
            contents.tables.insert(0, GridRows.of(list(table.columns), table.to_numpy().tolist()))
        elif view_name not in comparing:
            contents.charts.insert(0, f"{names[path]} has no such view.")
    if view_name in comparing:
        return _compared(
            contents, {names[path]: opened[path] for path in paths}, view_name, sort_by
        )
    if contents.tables and view_name == SUMMARY and len(paths) == 1:
        contents.captions.append(reporter.key)
    both = [c for c in contents.charts if isinstance(c, Distributions) and not c.is_empty]
    if len(both) == 2:
        lows, highs = zip(*(chart.limits() for chart in both), strict=True)
        contents.charts = [replace(chart, shared_limits=(min(lows), max(highs))) for chart in both]
    return contents


def _compared(heading: Contents, by_name: dict[str, Run], view: str, sort_by: str) -> Contents:
    from relab_engine.reports import comparison

    (first, a), (second, b) = by_name.items()
    if view == _SETTINGS:
        table, caption = comparison.settings(a, b, (first, second)), "The settings that differ."
        nothing = "The two runs have the same settings and data."
    else:
        table = comparison.results(a, b, ("first", "second"))  # names would crowd out the rest
        caption = "Means over the splits, and the second less the first. This is no test."
        nothing = "The two runs have no result in common."
    contents = replace(heading, options={}, captions=[*heading.captions, caption])
    if table.empty:
        return replace(contents, charts=[nothing])
    table = _sorted(table, sort_by)
    return replace(contents, listing=table, tables=[_cells(table, sort_by)])


def _views(run: Run) -> dict[str, View | Listing]:
    views: list[View | Listing] = [*run.reporter.views(), *run.reporter.listings()]
    return {view.name: view for view in views}


def _sorted(table: pd.DataFrame, column: str) -> pd.DataFrame:
    """Text and p-values rise, and other numbers fall in size."""
    from relab_engine.charts import P_VALUES

    if column not in table:
        return table
    falls = table[column].dtype.kind in "fi" and column not in P_VALUES
    return table.sort_values(column, key=(lambda v: -v.abs()) if falls else None, kind="stable")


def _cells(table: pd.DataFrame, sort_by: str) -> GridRows:
    from relab_engine.charts import cell_text

    names, columns = list(table.columns), [column.tolist() for _, column in table.items()]
    headings = [f"{name}▼" if name == sort_by else name for name in names]
    return GridRows(headings, len(table), lambda r, c: cell_text(names[c], columns[c][r]))
