"""Screen 1: the data."""

from textwrap import wrap
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import ContentSwitcher

from relab_engine.errors import printable
from relab_engine.parsing import DATA_TABLES
from relab_tui.app.draft import Draft
from relab_tui.app.pages.data_views import (
    Connectome,
    DataView,
    Excluded,
    Families,
    Phenotypes,
    Subjects,
)
from relab_tui.app.pages.page import FormPage, Page, view_keys
from relab_tui.app.pages.sites_view import Sites
from relab_tui.app.widgets.dialogs import Prompt, Reader
from relab_tui.app.widgets.label import Label, tabs

_VIEWS = (Subjects, Families, Phenotypes, Connectome, Sites, Excluded)
_READING_SHARE = 0.35  # of the height
_MORE = "… v shows the rest"
_BY_SUBJECT: dict[str, type[DataView]] = {
    "row": Subjects,
    "family": Families,
    "connectome": Connectome,
}


class Files(FormPage):
    """How the files were read, above the keys that decide it. Change one to read them anew."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("v", "reading", "reading", tooltip="See in full how the files were read"),
        Binding("a", "add", "add connectomes", tooltip="Add a set of connectomes"),
        Binding("f", "features", "features", tooltip="Add regional measures, such as thickness"),
        Binding("c", "composite", "composite", tooltip="Add a score made from several columns"),
        Binding("r", "reload", "reload", tooltip="Read the files again"),
    ]
    title = "Files"
    of_data = True

    _asked: Draft | None = None  # the last one whose open question the cursor was put on

    def data_changed(self) -> None:
        workspace = self.app.workspace
        self.form.refill()
        self.fit()
        if workspace.browser:
            if (names := self._unordered()) and self._asked is not workspace.draft:
                self.form.go_to(("connectomes", names[0], "edge_order"))
            self._asked = workspace.draft
        elif not workspace.is_loading and self._has_files:
            self.form.go_to(next(iter(workspace.problems), ()))

    def fit(self) -> None:
        width, height = self.app.room
        lines = [line for text in self._reading() for line in wrap(printable(text), width - 2)]
        room = max(2, int(_READING_SHARE * height))
        self.standing.say("\n".join(lines if len(lines) <= room else [*lines[: room - 1], _MORE]))

    def action_reading(self) -> None:
        self.app.push_screen(Reader("How the files were read", "\n\n".join(self._reading())))

    def _reading(self) -> list[str]:
        workspace = self.app.workspace
        notes = [] if workspace.draft.is_edited else list(workspace.draft.notes)
        if workspace.browser:
            asked = ["? For maps, set edge_order below: the files do not tell it."]
            read = (f"{name}: {text}" for name, text in workspace.browser.inputs.describe())
            return [*asked[: len(self._unordered())], *notes, *read]
        if workspace.is_loading:
            return ["Reading the files…"]
        if not self._has_files:
            return [*notes, "Press o to open a data folder, a spec or a run."]
        # The key may be far down the form.
        of_data = [item for item in workspace.problems.items() if item[0][0] in DATA_TABLES]
        problems = [f"✗ {'.'.join(map(str, key))}: {text}" for key, text in of_data]
        return [*notes, "The files are not read yet.", *problems[:1]]

    @property
    def _has_files(self) -> bool:
        keys = [("cohort", "tables"), ("connectomes",), ("features",)]
        return any(map(self.app.workspace.draft.get, keys))

    def _unordered(self) -> list[str]:
        """The connectomes that are vectors in an unknown order."""
        from relab_engine.data.connectomes.triangle import triangle_side

        browser = self.app.workspace.browser
        sources = browser.inputs.connectomes if browser else {}
        return [
            name for name, own in sources.items() if not own.nodes and triangle_side(own.n_edges)
        ]

    def action_add(self) -> None:
        self.add_table("connectomes", "path", Prompt("A name for the connectomes", "fc"))

    def action_features(self) -> None:
        self.add_table("features", "path", Prompt("A name for the regional measures", "thickness"))

    def action_composite(self) -> None:
        self.add_table("composites", "columns", Prompt("A name for the new score", "g"))

    def action_reload(self) -> None:
        self.app.workspace.reload()


class DataPage(Page):
    BINDINGS: ClassVar[list[BindingType]] = [
        *view_keys("data"),
        Binding("escape", "back", "back", show=False, tooltip="Back to the last view"),
    ]
    title = "Data"

    def compose(self) -> ComposeResult:
        self._tabs, self.files = Label(id="tabs"), Files()
        self.views: list[Page] = [self.files, *(view() for view in _VIEWS)]
        self.view: Page = self.files
        self._history: list[Page] = []
        self._awaited: tuple[str, str] | None = None  # a subject to show once the files are read
        yield self._tabs
        yield ContentSwitcher(*self.views, initial=self.view.id)

    def enter(self) -> None:
        self.fit()
        self.view.enter()

    def fit(self) -> None:
        titles = [view.title for view in self.views]
        self._tabs.say(tabs(titles, self.views.index(self.view), self.app.room.width))
        self.view.fit()

    def data_changed(self) -> None:
        self.view.data_changed()
        if self._awaited and not self.app.workspace.is_loading:
            self.show_subject(*self._awaited)

    def show_subject(self, subject: str, view: str) -> None:
        """Their row, family or connectome."""
        workspace = self.app.workspace
        self._awaited = (subject, view) if workspace.is_loading else None
        if not workspace.browser:
            self.turn_to(self.files)
        elif subject in (ids := workspace.browser.table.ids):
            self.on_data_view_jump(DataView.Jump(_BY_SUBJECT[view], ids.index(subject)))
        else:
            self.app.tell(f"{subject} is no longer in the tables.")

    def turn_to(self, view: Page) -> None:
        self.view, self.query_one(ContentSwitcher).current = view, view.id
        self.enter()

    def action_view(self, step: int) -> None:
        self._history = []
        self.turn_to(self.views[(self.views.index(self.view) + step) % len(self.views)])

    def action_back(self) -> None:
        self.turn_to(self._history.pop() if self._history else self.files)

    def on_data_view_jump(self, jump: DataView.Jump) -> None:
        (view,) = (view for view in self.views if isinstance(view, jump.view))
        self._history.append(self.view)
        view.subject = jump.subject
        self.turn_to(view)
