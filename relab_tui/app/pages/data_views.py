"""The views of loaded data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.message import Message

from relab_tui.app.background import explained
from relab_tui.app.pages.page import Page, plot_keys
from relab_tui.app.widgets.dialogs import Picker, Prompt
from relab_tui.app.widgets.grid import Grid, GridRows
from relab_tui.app.widgets.label import Label
from relab_tui.app.widgets.plot import Plot

if TYPE_CHECKING:
    import pandas as pd

    from relab_engine.data.browse import Browser

_FILTER = Binding("slash", "filter", "filter", tooltip="Filter the rows")


class DataView(Page):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("e", "export", "export", tooltip="Export as CSV, or a plot to .svg, .pdf or .png")
    ]
    filter_help = "Rows that hold this text."

    @dataclass
    class Jump(Message):
        view: type[DataView]
        subject: int | None

    def __init__(self, column_cursor: bool = False) -> None:
        super().__init__()
        self.note, self.grid = Label(id="note"), Grid(column_cursor=column_cursor)
        self.plot = Plot()
        self.subject: int | None = None  # the row of the subject table to show on arrival
        self.wanted = ""
        self._shown: Browser | None = None

    def compose(self) -> ComposeResult:
        yield self.note
        yield self.grid

    def enter(self) -> None:
        self.refill()
        (self.grid if self.grid.is_mounted else self.plot).focus()

    def data_changed(self) -> None:
        """A check of the study may end at any time, and must not undo what a key has done."""
        if self._shown is None or self._shown is not self.app.workspace.browser:
            self.refill()

    def refill(self) -> None:
        workspace = self.app.workspace
        self._shown = workspace.browser
        if workspace.browser:
            self.fill(workspace.browser)
        else:
            self.app.background.drop(self.title)
            self.note.say(
                "Reading the files…" if workspace.is_loading else "No data yet: see Files."
            )
            self.grid.show(GridRows.of([""], []))
            self.plot.show("")

    def fill(self, browser: Browser) -> None:
        raise NotImplementedError

    def work(self, job: Callable[[], Any], done: Callable[[Any], None]) -> None:
        self.app.background.run(
            self.title, job, done, lambda error: self.note.say(explained(error), "bold")
        )

    def table(self) -> pd.DataFrame:
        import pandas as pd

        if self.plot.chart:
            return self.plot.chart.data()
        rows = self.grid.rows
        cells = [[rows.cell(r, c) for c in range(len(rows.headers))] for r in range(rows.count)]
        return pd.DataFrame(cells, columns=list(rows.headers))

    def action_filter(self) -> None:
        def apply(text: str | None) -> None:
            self.wanted = text or ""
            self.refill()
            self.app.show_hints()

        self.app.push_screen(Prompt("Filter", self.wanted, self.filter_help), apply)

    def action_export(self) -> None:
        def write(path: Path) -> str | None:
            from relab_engine.figures import FORMATS
            from relab_engine.outputs.csv import write_csv
            from relab_engine.outputs.figure import export_chart

            if self.plot.chart and path.suffix.casefold()[1:] in FORMATS:
                return export_chart(self.plot.chart, path, private=True)
            write_csv(self.table(), path, private=True)
            return None

        if self.app.workspace.browser:
            self.export(f"{self.title.lower()}.csv", write)
        else:
            self.app.tell("There are no data to export yet.")

    def passes(self, *texts: str) -> bool:
        return any(self.wanted.casefold() in text.casefold() for text in texts)


class Subjects(DataView):
    """Everyone in the tables, as written there. Left and right move between columns. A filter
    changes only this view, until i makes it a rule of the study."""

    BINDINGS: ClassVar[list[BindingType]] = [
        _FILTER,
        Binding("i", "include", "include", tooltip="Make the filter a rule of the study"),
        Binding("s", "sort", "sort", tooltip="Sort by this column; again, in reverse"),
        Binding("c", "columns", "columns", tooltip="Choose the columns"),
        Binding("f", "jump('family')", "family", tooltip="Go to the subject's family"),
        Binding(
            "enter", "jump('connectome')", "connectome", tooltip="Show the subject's connectome"
        ),
    ]
    title = "Subjects"
    filter_help = (
        "Such as: Gender = F, Age_in_Yrs > 30. Plain text is sought in the ID and this column."
    )

    def __init__(self) -> None:
        super().__init__(column_cursor=True)
        self._chosen: list[str] = []
        self._names: list[str] = []
        self._sort: tuple[str | None, bool] = (None, False)
        self._rows: Any = []

    def fill(self, browser: Browser) -> None:
        chosen = [name for name in self._chosen if name in browser.names]
        self._names = names = [browser.names[0], *chosen] if chosen else browser.names
        sort_by, descending = self._sort if self._sort[0] in browser.names else (None, False)
        subject = self.subject
        self.wanted = self.wanted if subject is None else ""
        query, within = self.wanted, names[min(self.grid.column, len(names) - 1)]

        def show(rows: Any) -> None:
            self._rows, self.subject = rows, None  # only now, as a newer fill may replace this one
            arrow = "▼" if descending else "▲"
            headers = [name + arrow if name == sort_by else name for name in names]
            place = None if subject is None else int((rows == subject).argmax())
            self.grid.show(
                GridRows(headers, len(rows), lambda r, c: browser.text(names[c])[rows[r]].as_py()),
                place,
            )
            counts = f"{len(rows):,} of {len(browser.table.ids):,} subjects, {len(names):,} columns"
            self.note.say(f"{counts}; filter: {query}" if query else counts)

        self.work(lambda: browser.rows(query, within, sort_by, descending), show)

    def table(self) -> pd.DataFrame:
        assert self.app.workspace.browser is not None
        return self.app.workspace.browser.subjects(self._rows, self._names)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "include" or bool(self.wanted)

    def action_include(self) -> None:
        from relab_engine.data.tables.rules import Rule, clauses

        workspace, rules, key = self.app.workspace, clauses(self.wanted), ("cohort", "include")
        if not all(map(Rule.parse, rules)):
            return self.app.tell("A study needs conditions, such as FD <= 0.2, and no plain text.")
        workspace.draft.add(key, rules)
        rules = list(map(str, workspace.draft.listed(key)))
        workspace.refresh()
        self.app.tell(f"The study now includes only: {', '.join(rules)}. In Files, u undoes it.")

    def action_sort(self) -> None:
        if self._names:
            name = self._names[self.grid.column]
            self._sort = (name, self._sort == (name, False))
            self.refill()

    def action_columns(self) -> None:
        def choose(names: list[str] | None) -> None:
            self._chosen = names or []
            self.refill()

        if browser := self.app.workspace.browser:
            options = dict.fromkeys(browser.names[1:], "")
            self.app.push_screen(
                Picker("Columns; none marked shows all", options, self._chosen), choose
            )

    def action_jump(self, to: str) -> None:
        if self.grid.rows.count:
            view = Families if to == "family" else Connectome
            self.post_message(self.Jump(view, int(self._rows[self.grid.row])))


class Families(DataView):
    """Each family with its members, the largest first. No family is ever split between halves."""

    BINDINGS: ClassVar[list[BindingType]] = [
        _FILTER,
        Binding("enter", "jump", "subject", tooltip="Go to this subject's row"),
    ]
    title = "Families"

    def fill(self, browser: Browser) -> None:
        subject = self.subject
        self.wanted = self.wanted if subject is None else ""
        ids = browser.table.ids

        def tree() -> tuple[list[tuple[str, str, int]], str]:
            lines = []
            for label, rows in browser.families:
                if self.passes(label, *(ids[row] for row in rows)):
                    lines.append((label or "(no family ID)", f"family of {len(rows)}", ~rows[0]))
                    for row in rows:
                        branch = "└" if row == rows[-1] else "├"
                        lines.append((f"{branch}─ {ids[row]}", browser.zygosity(row), row))
            return lines, browser.family_summary()

        def show(result: tuple[list[tuple[str, str, int]], str]) -> None:
            (lines, summary), self.subject = result, None
            self._subjects = [line[2] for line in lines]
            place = None if subject is None else self._subjects.index(subject)
            styles = ["bold" if line[2] < 0 else "" for line in lines]
            rows = GridRows.of(["Family and members", "Size, zygosity"], lines, styles)
            self.grid.show(rows, place)
            self.note.say(summary)

        self.work(tree, show)

    def action_jump(self) -> None:
        if self.grid.rows.count:
            row = self._subjects[self.grid.row]
            self.post_message(self.Jump(Subjects, max(row, ~row)))


class Phenotypes(DataView):
    """Each column as relab reads it: its distribution, and how many values are missing."""

    BINDINGS: ClassVar[list[BindingType]] = [_FILTER, *plot_keys()]
    title = "Phenotypes"

    def __init__(self) -> None:
        super().__init__()
        self.plot = Plot(beside_list=True)

    def compose(self) -> ComposeResult:
        yield self.note
        yield Horizontal(self.grid, self.plot)

    def fill(self, browser: Browser) -> None:
        self.grid.show(
            GridRows.of([""], [[name] for name in browser.names[1:] if self.passes(name)])
        )
        self.on_grid_moved()

    def on_grid_moved(self) -> None:
        def show(result: tuple[Any, str]) -> None:
            self.plot.show(result[0])
            self.note.say(f"{name}: {result[1]}")

        if (browser := self.app.workspace.browser) and self.grid.rows.count:
            name = self.grid.rows.cell(self.grid.row, 0)
            self.work(lambda: browser.phenotype(name), show)
        else:
            self.plot.show("No column passes the filter.")


class Connectome(DataView):
    """The mean connectome or one subject's, with nodes ordered by network."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right", "step(1)", "subject", tooltip="Next subject's connectome"),
        Binding("left", "step(-1)", "subject", show=False, tooltip="Previous subject's connectome"),
        Binding("m", "mean", "mean", tooltip="Show the mean connectome"),
        Binding("c", "next_set", "connectome", tooltip="Next set of connectomes"),
    ]
    title = "Connectome"
    _place = 0

    def compose(self) -> ComposeResult:
        yield self.note
        yield self.plot

    def fill(self, browser: Browser) -> None:
        names = list(browser.inputs.connectomes)
        name = names[self._place % len(names)]
        row = None if self.subject is None else self.subject % len(browser.table.ids)
        self.note.say(browser.inputs.connectomes[name].describe())
        chart = partial(browser.connectome, name, row)
        self.app.background.run(self.title, chart, self.plot.show, self.plot.show_error)

    def action_step(self, step: int) -> None:
        self.subject = 0 if self.subject is None else self.subject + step
        self.refill()

    def action_mean(self) -> None:
        self.subject = None
        self.refill()

    def action_next_set(self) -> None:
        browser = self.app.workspace.browser
        if browser and len(browser.inputs.connectomes) == 1:
            self.app.tell("There is one set of connectomes. In Files, a adds another.")
        self._place += 1
        self.refill()


class Excluded(DataView):
    """Who is left out, and the first reason why. Targets and confounds add to it."""

    BINDINGS: ClassVar[list[BindingType]] = [_FILTER]
    title = "Excluded"

    def data_changed(self) -> None:
        self.refill()  # as the study adds exclusions

    def fill(self, browser: Browser) -> None:
        plan = self.app.workspace.plan

        def show(rows: Sequence[tuple[str, str]]) -> None:
            self.grid.show(
                GridRows.of(["subject", "reason"], [row for row in rows if self.passes(*row)])
            )
            self.note.say(
                f"{len(rows):,} excluded from {'this experiment' if plan else 'any experiment'}."
            )

        self.work((lambda: plan.study.cohort.exclusions) if plan else browser.exclusions, show)
