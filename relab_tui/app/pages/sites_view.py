"""The view of sites."""

from typing import TYPE_CHECKING, Any, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from relab_tui.app.pages.data_views import DataView
from relab_tui.app.widgets.grid import GridRows

if TYPE_CHECKING:
    from relab_engine.data.browse import Browser


class Sites(DataView):
    """Each site's size, targets, confounds and mean connectivity. Left and right move between
    columns, and Enter draws one."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "draw", "plot/table", tooltip="Draw this column by site; again, the table")
    ]
    title = "Sites"

    def __init__(self) -> None:
        super().__init__(column_cursor=True)
        self._columns: list[str] = []

    def compose(self) -> ComposeResult:
        yield self.note
        yield self.grid
        yield self.plot

    def fill(self, browser: Browser) -> None:
        self._show_plot(False)
        origin, draft = browser.inputs.sites.origin, self.app.workspace.draft
        names = draft.listed(("experiment", "targets")) + draft.listed(("experiment", "confounds"))

        def tabulate() -> tuple[list[str], GridRows]:
            if not (by_site := browser.by_site):
                return [], GridRows.of([""], [])
            table = by_site.table(columns := by_site.columns(filter(None, names)))
            return columns, GridRows.of(list(table.columns), table.to_numpy().tolist())

        def show(result: tuple[list[str], GridRows]) -> None:
            self._columns, rows = result
            self.grid.show(rows)
            more = "Mean ± SD, or a share." if self._columns else "In Files, site names the column."
            self.note.say(f"Sites: {origin}. {more}")

        self.work(tabulate, show)

    def action_draw(self) -> None:
        def show(chart: Any) -> None:
            self._show_plot(True)
            self.plot.show(chart)

        browser = self.app.workspace.browser
        if self.plot.display:
            self._show_plot(False)
        elif self._columns and browser and (by_site := browser.by_site):
            name = self._columns[max(0, self.grid.column - 1)]
            self.work(lambda: by_site.chart(name), show)
        else:
            self.app.tell("There are no sites to draw.")

    def _show_plot(self, shown: bool) -> None:
        had_focus = self.has_focus_within
        self.plot.display, self.grid.display = shown, not shown
        if not shown:
            self.plot.show("")
        if had_focus:
            (self.plot if shown else self.grid).focus()
