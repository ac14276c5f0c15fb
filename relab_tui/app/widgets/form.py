"""A form over part of the draft: a row for each key of the typed spec."""

from pathlib import Path
from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical

from relab_engine.parsing import DATA_TABLES
from relab_engine.spec.keys import as_typed
from relab_engine.spec.section import Holds
from relab_engine.spec.whole import Key
from relab_tui.app.draft import as_list
from relab_tui.app.fields import Field, class_choices, fields
from relab_tui.app.host import Host
from relab_tui.app.widgets.dialogs import FilePicker, Picker, Prompt, Reader
from relab_tui.app.widgets.grid import Grid, GridRows
from relab_tui.app.widgets.label import Label

_NO_VALUE = "This line takes no value: move to a key with ↑↓."
_HEADINGS = {
    (): "Keys of the whole study.",
    ("slurm",): "Setting any key here sends the study to Slurm. d on this line runs it here again.",
}


class Form(Vertical):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter,space", "edit", "edit", tooltip="Edit the key under the cursor"),
        Binding("i", "type", "type", tooltip="Type the key's value"),
        Binding(
            "d", "default", "default", tooltip="Restore the key's default, or remove the table"
        ),
        Binding("u", "undo", "undo", tooltip="Undo the last edit"),
        Binding("m", "more", "more keys", tooltip="Show or fold away the keys that are seldom set"),
        Binding("slash", "find", "find", tooltip="Go to a key by name"),
        Binding("exclamation_mark", "problems", show=False, tooltip="Read every problem in full"),
    ]
    app: Host

    def __init__(self, of_data: bool) -> None:
        super().__init__()
        self._of_data, self._fields = of_data, [Field(())]
        self._is_unfolded = False
        self._sought: Key | None = None  # it is shown even if it is rare
        self.grid, self._help = Grid(), Label(id="help")

    def compose(self) -> ComposeResult:
        yield self.grid
        yield self._help

    def refill(self) -> None:
        draft, current = self.app.workspace.draft, self._field
        self._fields = self._in_sight(list(fields(draft, self._of_data)))
        rows, styles = [], []
        for field in self._fields:
            value, problem = draft.get(field.key), self._problem(field)
            if field.is_heading:
                name, text, style = f"[{'.'.join(field.key) or 'study'}]", "", "bold"
            else:
                name, style = f"  {field.key[-1]}", "dim" if value is None else ""
                text = as_typed(field.default if value is None else value)
            if problem:
                text, style = f"{text[:30]}  ✗ {problem}".strip(), "bold red"
            rows.append((name, text))
            styles.append(style)
        place = self._place_of(current.key) if self.grid.rows.count else None
        self.grid.show(
            GridRows.of(["", ""], rows, styles), None if place == self.grid.row else place
        )
        self.on_grid_moved()

    def go_to(self, key: Key) -> None:
        self._sought = key
        if self._place_of(key) is None:  # it is folded away
            self.refill()
        self.grid.show(self.grid.rows, self._place_of(key))
        self.on_grid_moved()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "more" or not self._of_data

    def action_more(self) -> None:
        self._is_unfolded, self._sought = not self._is_unfolded, None
        self.refill()

    def on_grid_moved(self) -> None:
        field = self._field
        if problem := self._problem(field):
            hint = field.info.help if field.info and field.info.required else ""
            self._help.say(f"✗ {problem}\n{hint}", "bold")
        else:
            heading = _HEADINGS.get(field.key, "Dim values are defaults.")
            self._help.say(field.info.help if field.info else heading)

    def action_edit(self) -> None:
        field, workspace = self._field, self.app.workspace
        if not (info := field.info):
            return self.app.tell(_NO_VALUE)
        value = workspace.draft.get(field.key)
        value = info.default if value is None else value
        current = list(map(as_typed, as_list(value)))
        choices = field.choices(workspace.draft)
        if list(choices) == [True, False] and value is not None:
            return self._set(field, not value)
        if info.holds is Holds.COLUMN and workspace.browser:
            choices = dict.fromkeys(
                [*info.also, *workspace.browser.names[info.name != "subject" :]], ""
            )
        if info.name == "edge_order" and workspace.browser:
            source = workspace.browser.inputs.connectomes[field.key[1]]
            choices = {order: source.first_edges(order) for order in choices}
        values = {as_typed(choice): choice for choice in choices}
        options = {as_typed(choice): text for choice, text in choices.items()}
        if info.name == "classes" and workspace.browser:
            targets = workspace.draft.listed(("experiment", "targets"))
            given = value if isinstance(value, dict) else {}
            values = {k: given | v for k, v in class_choices(targets, workspace.browser).items()}
            options = dict.fromkeys(values, "")
        if options:
            picker = Picker(info.name, options, current if info.is_list else None, as_typed(value))
            self.app.push_screen(
                picker,
                lambda names: self._pick(field, [values.get(name, name) for name in names or ()]),
            )
        elif info.holds is Holds.PATH:
            start = workspace.draft.absolute(current[0] if current and not info.is_list else ".")
            title = f"Add a file to {info.name}" if info.is_list else info.name
            self.app.push_screen(
                FilePicker(title, start), lambda path: self._pick_path(field, path)
            )
        else:
            self.action_type()

    def action_type(self) -> None:
        field = self._field
        if field.info:
            value = self.app.workspace.draft.get(field.key)
            start = as_typed(field.info.default if value is None else value)
            prompt = Prompt(field.info.name, start, field.info.help)
            self.app.push_screen(prompt, lambda text: self._set(field, field.parse(text or "")))
        else:
            self.app.tell(_NO_VALUE)

    def action_default(self) -> None:
        if self._field.key:
            self._set(self._field, None)

    def action_undo(self) -> None:
        self.app.workspace.draft.undo()
        self.app.workspace.refresh()

    def action_find(self) -> None:
        every = fields(self.app.workspace.draft, self._of_data)
        keys = {".".join(field.key[::-1]): field.key for field in every if not field.is_heading}
        self.app.push_screen(
            Picker("Go to", dict.fromkeys(keys, "")),
            lambda names: self.go_to(keys[(names or [""])[0]]),
        )

    def action_problems(self) -> None:
        problems = (f"{'.'.join(key)}: {text}" for key, text in self.app.workspace.problems.items())
        self.app.push_screen(Reader("Problems", "\n\n".join(problems) or "None."))

    @property
    def _field(self) -> Field:
        return self._fields[min(self.grid.row, len(self._fields) - 1)]

    def _place_of(self, key: Key) -> int | None:
        return next((place for place, field in enumerate(self._fields) if field.key == key), None)

    def _in_sight(self, every: list[Field]) -> list[Field]:
        """A rare key stays if it is changed or wrong, and a heading stays with its keys."""
        workspace = self.app.workspace
        kept = {
            field.key
            for field in every
            if self._is_unfolded
            or not field.is_rare
            or field.key in (self._sought, *workspace.problems)
            or (field.key and workspace.draft.get(field.key) not in (None, field.default))
        }
        kept |= {field.key[:-1] for field in every if field.key in kept and not field.is_heading}
        return [field for field in every if field.key in kept]

    def _problem(self, field: Field) -> str:
        """One whose key has no row goes to the first heading."""
        problems, keys = self.app.workspace.problems, {own.key for own in self._fields}
        here = (
            key for key in problems if key not in keys and (key[0] in DATA_TABLES) == self._of_data
        )
        homeless = (f"{'.'.join(key)}: {problems[key]}" for key in here if field is self._fields[0])
        problem = problems.get(field.key) or next(homeless, "")
        return problem.replace(f"{self.app.workspace.draft.folder}/", "")

    def _pick(self, field: Field, values: list[Any]) -> None:
        self._set(field, values if field.info and field.info.is_list else values[0])

    def _pick_path(self, field: Field, path: Path | None) -> None:
        draft = self.app.workspace.draft
        relative = draft.relative(path or "")
        is_list = field.info and field.info.is_list
        self._set(field, draft.extended(field.key, [relative]) if is_list else relative)

    def _set(self, field: Field, value: Any) -> None:
        self._sought = field.key
        self.app.workspace.draft.set(field.key, value)
        self.app.workspace.refresh()
