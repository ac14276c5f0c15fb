"""The app: four pages between a title bar and a line of key hints."""

import asyncio
import inspect
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from rich.traceback import Traceback
from textual.app import ComposeResult, SystemCommand
from textual.binding import Binding, BindingType
from textual.dom import DOMNode
from textual.events import Event, Key, Paste, Resize
from textual.geometry import Size
from textual.screen import Screen
from textual.widgets import ContentSwitcher

from relab_engine.errors import printable
from relab_engine.parsing import load_spec
from relab_engine.runs.folder import RunFolder
from relab_engine.spec import Spec
from relab_tui.app.background import explained
from relab_tui.app.draft import Draft
from relab_tui.app.host import SMALLEST, Host
from relab_tui.app.opening import data_of_subject, open_path
from relab_tui.app.pages.data import DataPage
from relab_tui.app.pages.experiment import ExperimentPage
from relab_tui.app.pages.page import Page
from relab_tui.app.pages.results import ResultsPage
from relab_tui.app.pages.runs import RunsPage
from relab_tui.app.type_ahead import pass_on_keys
from relab_tui.app.widgets.dialogs import FilePicker, Reader
from relab_tui.app.widgets.label import Label, tabs
from relab_tui.app.widgets.plot import Plot
from relab_tui.history import remember
from relab_tui.text import flowed

_LOW = 18  # rows, below which the help under a form gives way
_TOO_SMALL = f"Too small. Enlarge to {SMALLEST.width}x{SMALLEST.height}, or press q."
_BAR_KEYS = " ? help  q quit "
_QUIT_KEYS = ("q", "ctrl+c", "ctrl+q")
_KEY_NAMES = {
    "slash": "/",
    "question_mark": "?",
    "exclamation_mark": "!",
    "colon": ":",
    "right": "←→",
    "left": "←",
    "escape": "Esc",
}


class RelabApp(Host):
    CSS_PATH = Path(__file__).with_suffix(".tcss")
    TITLE = "relab"
    AUTO_FOCUS = "Line, VerticalScroll, CommandInput"
    BINDINGS: ClassVar[list[BindingType]] = [
        *(
            Binding(str(place + 1), f"page({place})", name, show=False, tooltip=f"Go to {name}")
            for place, name in enumerate(("Data", "Experiment", "Runs", "Results"))
        ),
        Binding("o", "open", "open", tooltip="Open a data folder, a file, a spec or a run"),
        Binding(
            "b", "braille", show=False, tooltip="Plots with or without braille and colour fills"
        ),
        Binding("T", "light", "theme", show=False, tooltip="Light or dark"),
        Binding("colon", "command_palette", "palette", show=False, tooltip="The command palette"),
        Binding("question_mark", "help", "help", show=False, tooltip="Help, and every key"),
        Binding("q", "quit", "quit", show=False, tooltip="Quit; runs go on and edits are kept"),
        Binding("ctrl+c,ctrl+q", "quit", show=False),
    ]

    def __init__(
        self,
        path: Path | None = None,
        output: Path | None = None,
        workers: int | None = None,
        demo: bool = False,
    ) -> None:
        super().__init__(output, workers)
        self.animation_level = "none"
        self._start, self._demo, self._has_begun = path, demo, False
        self.data_page, self.runs_page, self.results_page = DataPage(), RunsPage(), ResultsPage()
        experiment = ExperimentPage()
        self.pages: list[Page] = [self.data_page, experiment, self.runs_page, self.results_page]
        self.page = self.pages[0]
        self._switcher = ContentSwitcher(*self.pages, initial=self.pages[0].id)
        self._bar, self._hints = Label(id="bar"), Label(id="hints")
        self._keys: asyncio.Queue[Event] = asyncio.Queue()

    def compose(self) -> ComposeResult:
        yield self._bar
        yield self._switcher
        yield self._hints
        yield Label(_TOO_SMALL, "too-small")

    def on_mount(self) -> None:
        self.theme_changed_signal.subscribe(self, lambda _: self._redraw_plots())
        self.screen_change_signal.subscribe(self, lambda _: self.show_hints())
        self._style_for(self.size)
        self.action_page(0)
        self.call_after_refresh(self._begin)
        self.run_worker(pass_on_keys(self, self._keys, self._deliver))

    async def on_event(self, event: Event) -> None:
        if isinstance(event, Key | Paste) and not event.is_forwarded:
            if self._is_opening and isinstance(event, Key) and event.key in _QUIT_KEYS:
                return self.exit()
            self._keys.put_nowait(event)
        else:
            await super().on_event(event)

    def on_unmount(self) -> None:
        self.launcher.stop_helpers()

    def on_descendant_focus(self) -> None:
        self.show_hints()

    def on_resize(self, event: Resize) -> None:
        self._style_for(event.size)
        self.call_after_refresh(self._fit)

    def open(self, path: Path) -> None:
        def opened(what: Draft | RunFolder) -> None:
            if isinstance(what, Draft):
                return self.edit(what, 0)
            remember(what.path)
            self.runs_page.follow = what.path
            self.runs_page.look()
            if what.status().state == "finished":
                self.show_results([what.path])
            else:
                self.action_page(2)

        self.tell(f"Opening {path.resolve().name}…")
        self.background.run("open", partial(open_path, path, self.workspace.draft), opened)

    def edit(self, draft: Draft, page: int) -> None:
        self.workspace.use(draft)
        self.data_page.turn_to(self.data_page.files)
        self.action_page(page)
        if draft.is_edited and page == 0:
            self.tell("This has unsaved edits. u undoes them one by one.")

    def launch(self, folder: Path, spec: Spec | None) -> None:
        def started(_: None) -> None:
            self.runs_page.follow, self.results_page.paths = folder.resolve(), [folder.resolve()]
            self.action_page(2)

        self.background.run("launch", lambda: self.launcher.start(folder, spec), started)

    def show_results(self, paths: list[Path]) -> None:
        self.results_page.paths = paths
        self.action_page(3)

    def show_subject(self, run: Path, subject: str, view: str) -> None:
        """In the run's own data, which are opened unless they are the ones at hand."""

        def show(found: tuple[Draft, str]) -> None:
            draft, own_id = found
            if not self.workspace.has_data_of(draft):
                self.workspace.use(draft)
            self.action_page(0)
            self.data_page.show_subject(own_id, view)

        self.background.run("open", partial(data_of_subject, RunFolder(run), subject), show)

    def run_changed(self, path: Path, state: str) -> None:
        watched = self.page is self.results_page and path in self.results_page.paths
        if watched and not self.background.is_busy("results"):
            self.results_page.refill()
        elif state in ("finished", "failed"):
            message = f"{path.name} has {state}."
            if self.page is self.runs_page and state == "finished":
                message += " Press Enter for its results."
            self.tell(message)

    def fail(self, error: Exception) -> None:
        self.tell("")
        self.push_screen(Reader("That did not work", explained(error)))

    def show_hints(self) -> None:
        """Only keys that work are shown, and a dialog takes them all."""
        draft, width = self.workspace.draft, self.room.width
        keys = "" if self.has_dialog else _BAR_KEYS
        bar = Text(" relab ", "bold")
        names = [f"{number} {page.title}" for number, page in enumerate(self.pages, 1)]
        bar += tabs(names, self.pages.index(self.page), width - bar.cell_len - len(_BAR_KEYS))
        name = (draft.file or draft.folder).name
        if draft.is_edited:
            name += "*"
        if (rest := width - bar.cell_len - len(_BAR_KEYS)) > 0:
            middle = Text(f" {printable(name)} ", "dim")
            middle.truncate(rest, overflow="ellipsis" if rest > 1 else "crop", pad=True)
            bar += middle
        self._bar.say(bar + keys)
        if self._message:
            self._hints.say(self._message, "bold")
        elif self.has_dialog:
            self._hints.say("")
        else:
            shown = (binding for _, binding in self._bindings_in_reach() if binding.show)
            hints = (Text.assemble((_key(b), "bold reverse"), f" {b.description}") for b in shown)
            self._hints.say(Text("\n").join(flowed(hints, width)))

    def get_system_commands(self, screen: Screen[object]) -> Iterable[SystemCommand]:
        for node, binding in self._bindings_in_reach():
            action = partial(self.run_action, binding.action, node)
            yield SystemCommand(binding.tooltip, f"Key: {_key(binding)}", action)

    def action_page(self, place: int) -> None:
        results, runs = self.results_page, self.runs_page
        if self.pages[place] is results and not results.paths and runs.runs:
            results.paths = [runs.runs[runs.grid.row][0].path]
        self.page = self.pages[place]
        self._switcher.current = self.page.id
        self._message = ""
        self.page.enter()
        self.show_hints()

    def action_open(self) -> None:
        self.push_screen(
            FilePicker("Open a data folder, a file, a spec or a run", Path.cwd()),
            lambda path: self.open(path or Path()),
        )

    def action_braille(self) -> None:
        self.braille = not self.braille
        self._redraw_plots()

    def action_light(self) -> None:
        self.theme = "textual-light" if self.current_theme.dark else "textual-dark"

    def action_help(self) -> None:
        view = self.data_page.view if self.page is self.data_page else self.page
        text = Text(" ".join((inspect.getdoc(view) or "").split()) + "\n\n")
        keys = [(_key(binding), binding.tooltip) for _, binding in self._bindings_in_reach()]
        for key, words in [("↑↓ j k", "Move; also PgUp, PgDn, g and G"), *keys]:
            text.append(f"{key:>10}", "bold").append(f"  {words}\n")
        self.push_screen(Reader(view.title, text))

    def _begin(self) -> None:
        self._has_begun = True
        self.runs_page.look()
        if self._demo and self._start and self.output:
            self.edit(Draft.of_file(self._start), 2)
            self.results_page.paths = [self.output.resolve()]
            state = self.launcher.status(RunFolder(self.output.resolve())).state
            if state in ("new", "interrupted"):
                self.launch(self.output, load_spec(self._start))
        elif self._start:
            self.open(self._start)
        elif self.workspace.draft.is_edited:
            self.edit(self.workspace.draft, 0)

    @property
    def _is_opening(self) -> bool:
        return not self._has_begun or self.background.is_busy("open")

    async def _deliver(self, event: Event) -> None:
        while self._is_opening:  # the key is meant for what is being opened
            await asyncio.sleep(0.02)
        if self.room != self.size:  # no key may act on what cannot be seen
            if isinstance(event, Key) and event.key in _QUIT_KEYS:
                self.exit()
            return
        if self._message:  # it has been read, and it covers the hints
            self.tell("")
        await super().on_event(event)

    def _style_for(self, size: Size) -> None:
        before = self.classes
        self.set_class(size.width < SMALLEST.width or size.height < SMALLEST.height, "-too-small")
        self.set_class(size.height < _LOW, "-low")
        if self.classes != before:
            for screen in self.screen_stack:  # also the one behind a dialog
                self.stylesheet.update(screen)

    def _fit(self) -> None:
        self.page.fit()
        self.show_hints()

    def data_changed(self) -> None:
        self.page.data_changed()
        self.show_hints()

    def _redraw_plots(self) -> None:
        for plot in self.screen_stack[0].query(Plot):
            plot.redraw()

    def _bindings_in_reach(self) -> Iterator[tuple[DOMNode, Binding]]:
        seen = set()
        for node, binding, enabled, _ in self.screen_stack[0].active_bindings.values():
            if enabled and binding.tooltip and (node, binding.action) not in seen:
                seen.add((node, binding.action))
                yield node, binding

    def _fatal_error(self) -> None:
        """Textual's own report prints local variables, which here are subjects' data."""
        self._exit_renderables.append(Traceback(show_locals=False))
        self._close_messages_no_wait()


def _key(binding: Binding) -> str:
    key = binding.key
    return _KEY_NAMES.get(key, key.title() if len(key) > 1 else key)
