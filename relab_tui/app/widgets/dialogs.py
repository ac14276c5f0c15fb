"""Small questions, asked over the page."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Input

from relab_tui.app.widgets.grid import Grid, GridRows
from relab_tui.app.widgets.label import Label
from relab_tui.text import hanging, with_mark

_WIDTH, _BORDERS = 76, 6  # cells; the latter with the scroll bar


class Dialog[Answer](ModalScreen[Answer]):
    """Esc closes it without an answer."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "app.pop_screen")]
    DEFAULT_CSS = f"Dialog .dialog {{ width: {_WIDTH}; }}"


class Line(Input):
    def __init__(self, value: str = "", placeholder: str = "") -> None:
        super().__init__(value, placeholder, compact=True)
        self.cursor_blink = False  # blinking is traffic on a slow link


class _LineWithoutSpace(Line):
    """A plain Input takes Space for itself, even from a screen's priority binding."""

    def check_consume_key(self, key: str, character: str | None) -> bool:
        return key != "space" and super().check_consume_key(key, character)


class Prompt(Dialog[str]):
    def __init__(self, title: str, value: str = "", note: str = "") -> None:
        super().__init__()
        self._parts = title, value, note

    def compose(self) -> ComposeResult:
        title, value, note = self._parts
        with Vertical(classes="dialog"):
            yield Label(title, "title")
            yield Line(value)
            yield Label(f"{note}\nEnter accept  Esc cancel".strip(), "hint")

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.dismiss(event.value)


class Confirm(Dialog[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "dismiss(True)"),
        Binding("n", "app.pop_screen"),
    ]

    def __init__(self, question: str) -> None:
        super().__init__()
        self._question = question

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog"):
            yield Label(self._question, "title")
            yield Label("y yes  n no", "hint")


class ImportQuestion(Confirm):
    def __init__(self, imports: list[str]) -> None:
        listed = "".join(f"\n  {path}" for path in imports)
        super().__init__(f"Importing a module runs its code. Import these?{listed}")


class Reader(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("q,enter,question_mark", "app.pop_screen"),
        Binding("j", "slide(1)"),
        Binding("k", "slide(-1)"),
    ]

    def __init__(self, title: str, text: str | Text) -> None:
        super().__init__()
        self._title, self._text, self._body = title, text, Label()

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog tall"):
            yield Label(self._title, "title")
            yield VerticalScroll(self._body)
            yield Label("↑↓ scroll  Esc close", "hint")

    def on_mount(self) -> None:
        text, width = self._text, min(_WIDTH, self.app.size.width) - _BORDERS
        if isinstance(text, str):
            text = "\n".join("\n".join(hanging(line, max(20, width))) for line in text.split("\n"))
        self._body.say(text)

    def action_slide(self, lines: int) -> None:
        self.query_one(VerticalScroll).scroll_relative(y=lines, animate=False)


class _List[Answer](Dialog[Answer]):
    """A line to type in, above a list that follows it."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down", "move(1)"),
        Binding("up", "move(-1)"),
        Binding("pagedown", "move(10)", priority=True),
        Binding("pageup", "move(-10)", priority=True),
    ]

    def __init__(self, title: str, hint: str, line: Line) -> None:
        super().__init__()
        self.heading, self.hint = Label(title, "title"), Label(hint, "hint")
        self.line, self.grid = line, Grid(widest=40)
        self.grid.can_focus = False

    def compose(self) -> ComposeResult:
        yield Vertical(self.heading, self.line, self.grid, self.hint, classes="dialog tall")

    def on_mount(self) -> None:
        self.fill()

    def on_input_changed(self) -> None:
        self.fill()

    def action_move(self, rows: int) -> None:
        self.grid.action_move(rows)

    def fill(self) -> None:
        raise NotImplementedError


class Picker(_List[list[str]]):
    """Searches a list. With `marked`, it picks several, in the order that they are marked."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("space", "mark", priority=True)]

    def __init__(
        self,
        title: str,
        options: dict[str, str],
        marked: Sequence[str] | None = None,
        current: str = "",
    ) -> None:
        if marked is None:
            hint, line = "↑↓ move  Enter choose  Esc cancel", Line
        else:
            hint, line = "↑↓ move  Space mark  Enter done  Esc cancel", _LineWithoutSpace
        super().__init__(title, hint, line(placeholder="type to search"))
        self._marked = None if marked is None else list(marked)
        self._options = dict.fromkeys(marked or (), "") | options
        self._title, self._current, self._touched = title, current, False

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "mark" or self._marked is not None

    def fill(self, keep_place: bool = False) -> None:
        query = self.line.value.casefold()
        found = [
            name for name in self._options if all(word in name.casefold() for word in query.split())
        ]
        # The name itself comes first, and then a key of that name in any table.
        found.sort(key=lambda n: (n.casefold() != query, n.casefold().partition(".")[0] != query))
        self._found = found
        marked = set(self._marked or ())

        def cell(row: int, column: int) -> str:
            name = found[row]
            if column:
                return self._options[name]
            return name if self._marked is None else with_mark(name, name in marked)

        start = found.index(self._current) if self._current in found and not query else 0
        self.grid.show(
            GridRows([""] * (1 + any(self._options.values())), len(found), cell),
            None if keep_place else start,
        )
        counts = f"{len(found):,} listed"
        if self._marked is not None:
            counts += f", {len(marked):,} marked"
        self.heading.say(f"{self._title} ({counts})")

    def action_mark(self) -> None:
        if self._found and self._marked is not None:
            name, self._touched = self._found[self.grid.row], True
            if name in self._marked:
                self._marked.remove(name)
            else:
                self._marked.append(name)
            self.line.select_all()  # so that typing starts the next search
            self.fill(keep_place=True)

    def on_input_submitted(self) -> None:
        self.fill(keep_place=True)
        under_cursor = self._found[self.grid.row : self.grid.row + 1]
        if self._marked is None:
            if under_cursor:
                self.dismiss(under_cursor)
        else:  # with nothing marked by hand, Enter means what was searched for
            searched = not self._touched and (self.line.value or not self._marked)
            self.dismiss(list(dict.fromkeys([*self._marked, *(under_cursor if searched else ())])))


class FilePicker(_List[Path]):
    """Lists what completes the path. The first row is the path as typed."""

    def __init__(self, title: str, start: Path) -> None:
        line = Line(os.path.join(start, "") if start.is_dir() else str(start))  # noqa: PTH118
        line.select_on_focus = False
        super().__init__(title, "Type or ↑↓  Enter open or choose  Ctrl-U clear  Esc cancel", line)
        self._listing: tuple[str, list[str]] = ("\0", [])

    def fill(self) -> None:
        folder, start = os.path.split(os.path.expanduser(self.line.value))  # noqa: PTH111
        if folder != self._listing[0]:
            self._listing = (folder, [])
            self.app.background.run("listing", lambda: _entries(folder or "."), self._listed)  # type: ignore[attr-defined]
        visible = (n for n in self._listing[1] if start or n == "../" or n[0] != ".")
        names = [name for name in visible if name.casefold().startswith(start.casefold())]
        self._names = ["", *names]
        first = "(as typed)" if start else "(this folder)"
        self.grid.show(
            GridRows.of([""], [[name or first] for name in self._names]),
            int(bool(start and names and start not in names)),
        )

    def on_input_submitted(self) -> None:
        typed, name = os.path.expanduser(self.line.value), self._names[self.grid.row]  # noqa: PTH111
        path = Path(os.path.abspath(Path(os.path.dirname(typed), name) if name else typed))  # noqa: PTH100, PTH120
        if name.endswith("/"):
            self.line.value = os.path.join(path, "")  # noqa: PTH118
            self.line.action_end()
        else:
            self.dismiss(path)

    def _listed(self, names: list[str]) -> None:
        self._listing = (self._listing[0], names)
        self.fill()


def _entries(folder: str) -> list[str]:
    try:
        names = [entry.name + "/" * entry.is_dir() for entry in os.scandir(folder)]
    except OSError, ValueError:
        return []
    return ["../", *sorted(names, key=lambda name: (not name.endswith("/"), name.casefold()))]
