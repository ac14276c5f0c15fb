"""Screen 4: what a run found."""

import re
from functools import partial
from itertools import accumulate, chain
from pathlib import Path
from textwrap import wrap
from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal

from relab_engine.files import write_text
from relab_tui.app.background import explained
from relab_tui.app.pages.page import Page, after, short, view_keys
from relab_tui.app.pages.results_contents import SUMMARY, Contents, read_contents
from relab_tui.app.widgets.dialogs import Picker, Prompt, Reader
from relab_tui.app.widgets.grid import Grid
from relab_tui.app.widgets.label import Label, tabs
from relab_tui.app.widgets.plot import Plot
from relab_tui.text import hanging

_SELECTORS = {
    "t": "target",
    "m": "metric",
    "s": "sample_size",
    "c": "connectome",
    "l": "model",
    "w": "weights",
    "u": "scale",
    "n": "scheme",
    "L": "level",
}
_STYLES = ["violin", "box", "histogram"]
_VERDICT_LINES = 6
_AROUND_TABLE = 7  # lines: the bars, tabs, heading and caption
_PLOTTED, _LISTED, _METHODS = "the data of this plot", "this table", "the methods, as text"
_ENDINGS = {_PLOTTED: "plot.csv", _LISTED: "table.csv", _METHODS: "methods.txt"}
_FIGURES = {f"this figure as {name.upper()}": f"figure.{name}" for name in ("svg", "pdf", "png")}


class ResultsPage(Page):
    """The verdict, the summary and the charts. ICC is how well the weights of two independent
    halves agree: below 0.4 is poor. "Not established" (ns) means that the test could not tell a
    result from chance, and ? that it was not tested."""

    BINDINGS: ClassVar[list[BindingType]] = [
        *view_keys("results"),
        *(
            Binding(
                key,
                f"turn('{name}')",
                name.removeprefix("sample_"),
                tooltip=f"Next {name.replace('_', ' ')}",
            )
            for key, name in _SELECTORS.items()
        ),
        Binding("v", "style", "style", tooltip="Violins, boxes or histograms"),
        Binding("S", "sort", "sort", tooltip="Sort by the next column"),
        Binding("z", "zoom", "zoom", tooltip="Read this row in full"),
        Binding("r", "subject('row')", "row", tooltip="Go to this subject's row"),
        Binding("f", "subject('family')", "family", tooltip="Go to this subject's family"),
        Binding("x", "subject('connectome')", "matrix", tooltip="Show this subject's connectome"),
        Binding("enter", "verdict", "verdict", tooltip="Read the whole verdict"),
        Binding("a", "label", "labels", tooltip="Name a target, a class or a model for print"),
        Binding("e", "export", "export", tooltip="Export the figure, a table or the methods"),
        Binding("h", "report", "report", tooltip="Rebuild the HTML report, and export the figures"),
        Binding("escape", "app.page(2)", "back", show=False, tooltip="Back to the runs"),
    ]
    title = "Results"

    def compose(self) -> ComposeResult:
        self.paths: list[Path] = []
        self._view, self._style, self._sort_by = SUMMARY, "", ""
        self._choice: dict[str, Any] = {}
        self._contents, self._read_paths = Contents(), self.paths
        self._early_steps: int | None = None  # through the views, while a run is first read
        self._verdict, self._tabs = Label(id="verdict"), Label(id="tabs")
        self._captions = Label(id="note")
        self.grids, self.plots = [Grid(), Grid()], [Plot(), Plot()]
        self._panes = Horizontal(*self.grids, *self.plots)
        yield from (self._verdict, self._tabs, self._panes, self._captions)

    def enter(self) -> None:
        if self.paths != self._read_paths:  # what is at hand is of another run
            names = " and ".join(path.name for path in self.paths)
            self._contents, self._read_paths = Contents(charts=[f"Reading {names}…"]), self.paths
            self._early_steps = 0
        self._show(self._contents)
        self.refill()

    def fit(self) -> None:
        views = self._contents.views
        self._verdict.say(self._whole_sentences(self._contents.verdict))
        self._captions.say(self._caption(), "dim")
        # Two tables need the whole width each.
        self._panes.styles.layout = "vertical" if self._contents.tables else "horizontal"
        place = views.index(self._view) if self._view in views else 0
        self._tabs.say(tabs(views, place, self.app.room.width))

    def on_grid_moved(self) -> None:
        for grid in self.grids:
            if grid is not self._leading:
                grid.show(grid.rows, self._leading.row)

    @property
    def _leading(self) -> Grid:
        """Of two tables, the longer takes the keys, so that every row can be reached."""
        counts = [rows.count for rows in self._contents.tables] or [0]
        return self.grids[counts.index(max(counts))]

    def refill(self) -> None:
        paths, view, choice, style = self.paths, self._view, dict(self._choice), self._style
        if not paths:
            return self._show(
                Contents(charts=["No run is open. Choose one on screen 3, and press Enter."])
            )
        read = partial(read_contents, self.app.readings, paths, view, choice, style, self._sort_by)
        self.app.background.run(
            "results", read, self._arrived, lambda e: self._arrived(Contents(charts=[explained(e)]))
        )

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "turn":
            return len(self._contents.options.get(str(parameters[0]), ())) > 1
        if action == "subject":
            return self._contents.listing is not None and self._contents.shows_subjects
        if action == "zoom":
            return any(rows.count for rows in self._contents.tables[:1])
        if action == "label":
            return bool(self._contents.table_names)
        if action == "sort":
            return self._contents.listing is not None
        return action != "style" or any(hasattr(chart, "style") for chart in self._contents.charts)

    def action_view(self, step: int) -> None:
        if self._early_steps is not None:  # the views are not known yet
            self._early_steps += step
            return
        views = self._contents.views
        place = views.index(self._view) if self._view in views else 0
        self._view = views[(place + step) % len(views)]
        self.refill()

    def action_turn(self, selector: str) -> None:
        self._choice[selector] = after(self._choice.get(selector), self._contents.options[selector])
        self.refill()

    def action_style(self) -> None:
        self._style = after(self._style or getattr(self._contents.charts[0], "style", ""), _STYLES)
        self.refill()

    def action_sort(self) -> None:
        assert self._contents.listing is not None
        self._sort_by = after(self._sort_by, ["", *self._contents.listing.columns])
        self.refill()

    def action_zoom(self) -> None:
        rows, row = self._leading.rows, self._leading.row
        cells = (f"{name}: {rows.cell(row, place)}" for place, name in enumerate(rows.headers))
        self.app.push_screen(Reader(self._view, "\n".join(cells)))

    def action_subject(self, to: str) -> None:
        grid = self._leading
        self.app.show_subject(self.paths[self.grids.index(grid)], grid.rows.cell(grid.row, 0), to)

    def action_verdict(self) -> None:
        def read() -> str:
            return "\n\n".join(
                line
                for path in paths
                for line in self.app.readings.of(path).reporter.whole_verdict()
            )

        if paths := self.paths:
            self.app.background.run(
                "verdict", read, lambda text: self.app.push_screen(Reader("Verdict", text))
            )

    def action_label(self) -> None:
        from relab_engine.outputs.labelling import labels_of, relabel

        def choose(labels: dict[str, str]) -> None:
            picker = Picker("What to label in figures, the verdict and the methods", labels)
            self.app.push_screen(picker, lambda names: ask(labels, (names or [""])[0]))

        def ask(labels: dict[str, str], name: str) -> None:
            prompt = Prompt(f"Print {name} as", labels[name], "It is saved with the run.")
            self.app.push_screen(prompt, lambda text: save(name, (text or "").strip()))

        def save(name: str, label: str) -> None:
            self.app.background.run(
                "labels", lambda: relabel(readings.of(path), name, label), lambda _: self.refill()
            )

        path, readings = self.paths[0], self.app.readings
        self.app.background.run("labels", lambda: labels_of(readings.of(path)), choose)

    def action_export(self) -> None:
        contents = self._contents
        chart = next((chart for chart in contents.charts if not isinstance(chart, str)), None)
        shown = [_PLOTTED, *_FIGURES] if chart else [] if contents.listing is None else [_LISTED]

        def chosen(names: list[str] | None) -> None:
            def write(target: Path) -> str | None:
                from relab_engine.outputs.exports import export_table, methods_text
                from relab_engine.outputs.figure import export_chart

                run = self.app.readings.of(path)
                if chart and name in _FIGURES:
                    private = contents.shows_subjects or run.has_private_maps
                    font, stamp = run.spec.report.font, run.progress_note
                    return export_chart(chart, target, font, stamp, private)
                if name == _METHODS:
                    write_text(target, methods_text(run))
                elif name not in shown:
                    export_table(run, run.table(name), target, name in contents.private_names)
                elif (table := chart.data() if chart else contents.listing) is not None:
                    export_table(run, table, target, contents.shows_subjects)
                return None

            path, (name,) = self.paths[0], names or shown
            ending = (_ENDINGS | _FIGURES).get(name, f"{name}.csv")
            self.export(f"{path.name}-{ending}", write)

        if contents.table_names:
            names = [*shown, _METHODS, *contents.table_names]
            self.app.push_screen(Picker("Export", dict.fromkeys(names, "")), chosen)

    def action_report(self) -> None:
        if paths := self.paths:
            build = partial(
                self.app.launcher.help_with, ["--report", paths[0]], self.app.tell_later
            )
            done = f"Wrote report.html and the figures into {short(paths[0])}"
            self.app.tell("Building the report…")
            self.app.background.run(
                "report",
                build,
                lambda last: self.app.tell(done if last.startswith("Wrote") else f"{done}. {last}"),
            )

    def _whole_sentences(self, sentences: list[str]) -> str:
        """As many as fit; Enter shows the rest."""
        width, height = self.app.room
        lines = [line for sentence in sentences for line in sentence.split("\n")]
        wrapped = [hanging(line, width - 2) for line in lines]
        used = list(accumulate(map(len, wrapped)))
        # A plot needs the room more than a target's block does, which Enter shows whole.
        gives_way = bool(self._contents.charts) and any("\n" in sentence for sentence in sentences)
        room = max(_VERDICT_LINES - 3 * gives_way, height // 6)
        if len(tables := self._contents.tables) == 1:
            room = max(room, height - tables[0].count - _AROUND_TABLE)
        count = max(1, sum(each <= room for each in used))
        while 1 < count < len(lines) and lines[count][0] == " " != lines[count - 1][0]:
            count -= 1  # no heading without its first line
        return "\n".join(chain(*wrapped[:count]))

    def _caption(self) -> str:
        """As many of its sentences as fit in two lines."""
        sentences = re.split(r"(?<=\.) (?=\w)", " │ ".join(filter(None, self._contents.captions)))
        texts = list(accumulate(sentences, "{} {}".format))
        return texts[sum(len(wrap(text, self.app.room.width - 2)) <= 2 for text in texts[1:])]

    def _arrived(self, contents: Contents) -> None:
        steps, self._early_steps = self._early_steps, None
        self._show(contents)
        if steps:
            self.action_view(steps)

    def _show(self, contents: Contents) -> None:
        self._contents = contents
        self._view = (
            self._view if self._view in contents.views or len(contents.views) == 1 else SUMMARY
        )
        self.fit()
        for place, (grid, plot) in enumerate(zip(self.grids, self.plots, strict=True)):
            grid.display, plot.display = place < len(contents.tables), place < len(contents.charts)
            if grid.display:
                grid.show(contents.tables[place])
            if plot.display:
                plot.show(contents.charts[place])
        if self.display and not self.app.has_dialog:
            first = self._leading if contents.tables else self.plots[0]
            first.display = True
            first.focus()
            self.app.show_hints()
