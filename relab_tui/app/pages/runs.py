"""Screen 3: past and live runs."""

import time
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from relab_engine.parsing import load_spec
from relab_engine.runs import control
from relab_engine.runs.folder import RunFolder, Status
from relab_tui.app.launcher import spec_to_resume
from relab_tui.app.opening import clone
from relab_tui.app.pages.page import Page, after, plot_keys, short
from relab_tui.app.widgets.dialogs import Confirm, ImportQuestion
from relab_tui.app.widgets.grid import Grid, GridRows
from relab_tui.app.widgets.label import Label
from relab_tui.app.widgets.plot import Plot
from relab_tui.history import known_runs
from relab_tui.text import duration, run_names, with_mark

# Seconds between looks. A run that another app has just launched is still new.
_EVERY, _IDLE_EVERY = {"running": 1, "new": 2, "queued": 10}, 5
_BAR = 16
_FAILED = "This run failed:\n\n{}\n\nr resumes it, and n edits a copy of its spec."
_WAITING = "No split has finished yet. (A first run also compiles, for up to half a minute.)"


class RunsPage(Page):
    """Runs under runs/, and those launched or opened anywhere. They go on after you quit. Mark two
    with Space to see them side by side."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "attach", "results", tooltip="Open this run's results, finished or not"),
        Binding("space", "mark", "mark", tooltip="Mark this run, to compare it with another"),
        Binding("m", "turn('metric')", "metric", tooltip="Plot the next metric"),
        Binding("t", "turn('target')", "target", tooltip="Plot the next target"),
        Binding("c", "cancel", "cancel", tooltip="Cancel this run; finished work is kept"),
        Binding("r", "resume", "resume", tooltip="Resume this run"),
        Binding("n", "clone", "clone", tooltip="Start a new experiment from this run's spec"),
        *plot_keys(),
    ]
    title = "Runs"

    def compose(self) -> ComposeResult:
        self.grid, self._note, self.plot = Grid(), Label(id="note"), Plot(beside_list=True)
        self.runs: list[tuple[RunFolder, Status]] = []
        self.follow: Path | None = None  # the run to put the cursor on
        self._marked: list[Path] = []
        self._choice: dict[str, Any] = {}
        self._options: dict[str, list[Any]] = {}
        self._looked, self._shown = 0.0, object()
        yield from (self.grid, self._note, self.plot)

    def on_mount(self) -> None:
        self.set_interval(_EVERY["running"], self._tick)

    def enter(self) -> None:
        self.look()
        self.grid.focus()

    def fit(self) -> None:
        self.grid.styles.height = min(len(self.runs), max(3, self.app.room.height // 6)) + 1

    def look(self) -> None:
        places, launcher = [Path.cwd(), self.app.workspace.draft.folder], self.app.launcher
        self._looked = time.monotonic()
        self.app.background.run(
            "runs", lambda: [(own, launcher.status(own)) for own in known_runs(places)], self._list
        )

    def on_grid_moved(self) -> None:
        if not self.runs:
            return self.plot.show("No runs yet. Launch one from screen 2, or open one with o.")
        folder, status = self.runs[self.grid.row]
        self._note.say(short(folder.path), "dim")
        choice, readings = dict(self._choice), self.app.readings
        wanted = (folder.path, status.state, status.done, choice)
        if wanted == self._shown or not self.display:
            return

        def chart() -> tuple[Any, dict[str, list[Any]]]:
            if status.state == "failed":
                return _FAILED.format(folder.error()), {}
            if not folder.is_run or not (run := readings.of(folder.path)).rows.units:
                return _WAITING, {}
            reporter = run.reporter
            view = reporter.views()[0]
            return reporter.chart(view, choice, private=True), reporter.alternatives(view, choice)

        def show(result: tuple[Any, dict[str, list[Any]]]) -> None:
            self.plot.show(result[0])
            self._options = result[1]

        self._shown = wanted
        self.app.background.run("live chart", chart, show, self.plot.show_error)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return bool(self.runs)

    def action_turn(self, selector: str) -> None:
        options = self._options.get(selector, [])
        if len(options) < 2:
            return self.app.tell(f"There is no other {selector} to plot.")
        self._choice[selector] = after(self._choice.get(selector), options)
        self.on_grid_moved()

    @property
    def _folder(self) -> RunFolder:
        """Under the cursor. Without runs, no key is on."""
        return self.runs[self.grid.row][0]

    def action_attach(self) -> None:
        self.app.show_results(list(dict.fromkeys([*self._marked, self._folder.path]))[:2])

    def action_mark(self) -> None:
        if self._folder.path in self._marked:
            self._marked.remove(self._folder.path)
        else:
            self._marked = [*self._marked[-1:], self._folder.path]
        self._list(self.runs)

    def action_cancel(self) -> None:
        def cancel() -> None:
            control.cancel(folder)
            self.app.launcher.stop_if_loading(folder)

        folder, status = self.runs[self.grid.row]
        if status.state not in control.LIVE:
            return self.app.tell("This run is not running.")
        question = Confirm(f"Cancel {folder.path.name}? Finished work is kept, and r resumes it.")
        self.app.push_screen(
            question, lambda _: self.app.background.run("cancel", cancel, lambda _: self.look())
        )

    def action_resume(self) -> None:
        def resume(imports: list[str]) -> None:
            if imports:
                self.app.push_screen(ImportQuestion(imports), lambda _: resume([]))
            else:
                self.app.launch(folder.path, None)

        folder = self._folder
        self.app.background.run(
            "launch", lambda: load_spec(spec_to_resume(folder)).imports(), resume
        )

    def action_clone(self) -> None:
        self.app.background.run(
            "open", partial(clone, self._folder), partial(self.app.edit, page=1)
        )

    def _tick(self) -> None:
        states = {status.state for _, status in self.runs}
        every = min((_EVERY[state] for state in states & _EVERY.keys()), default=_IDLE_EVERY)
        wanted = self.display or not states.isdisjoint(_EVERY)
        due = time.monotonic() - self._looked > every - 0.5
        if wanted and due and not self.app.background.is_busy("runs"):
            self.look()

    def _list(self, runs: list[tuple[RunFolder, Status]]) -> None:
        current = self.follow or (self.runs[self.grid.row][0].path if self.runs else None)
        before = {folder.path: (status.state, status.done) for folder, status in self.runs}
        self.runs, self.follow = runs, None
        names = run_names([folder.path for folder, _ in runs])
        rows = [
            (with_mark(names[f.path], f.path in self._marked), status.state, _progress(status))
            for f, status in runs
        ]
        self.fit()
        self.grid.show(
            GridRows.of(["run", "state", "progress"], rows),
            next((i for i, (f, _) in enumerate(runs) if f.path == current), 0),
        )
        self.on_grid_moved()
        self.app.show_hints()
        for folder, status in runs:
            if before.get(folder.path, (status.state, status.done)) != (status.state, status.done):
                self.app.run_changed(folder.path, status.state)


def _progress(status: Status) -> str:
    if not status.total:
        return status.stage if status.state in control.LIVE else ""
    filled = _BAR * status.done // status.total
    text = f"{'■' * filled}{'·' * (_BAR - filled)} {status.done:,}/{status.total:,}"
    if status.state in control.LIVE and status.rate and status.seconds_left:
        return f"{text}  {60 * status.rate:.3g}/min  {duration(status.seconds_left)} left"
    return f"{text}  {status.stage}" if status.state in control.LIVE else text
