"""A table that asks for the cells in view and no others, so its size costs nothing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from relab_engine.errors import printable

_WIDEST, _GAP, _MEASURED_ROWS = 30, 2, 60


@dataclass(frozen=True)
class GridRows:
    headers: Sequence[str]  # all empty for a list without a header
    count: int
    cell: Callable[[int, int], str]
    style: Callable[[int], str] = lambda row: ""

    @classmethod
    def of(
        cls, headers: Sequence[str], rows: Sequence[Sequence[Any]], styles: Sequence[str] = ()
    ) -> GridRows:
        return cls(
            headers, len(rows), lambda r, c: rows[r][c], lambda r: styles[r] if styles else ""
        )


class Grid(Widget, can_focus=True):
    """The first column stays in view. Text is never read as markup."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,j", "move(1)"), Binding("up,k", "move(-1)"),
        Binding("pagedown", "page(1)"), Binding("pageup", "page(-1)"),
        Binding("end,G", "move(1000000000)"), Binding("home,g", "move(-1000000000)"),
        Binding("right", "sideways(1)"), Binding("left", "sideways(-1)"),
    ]  # fmt: skip

    class Moved(Message):
        pass

    def __init__(
        self, id: str | None = None, column_cursor: bool = False, widest: int = _WIDEST
    ) -> None:
        super().__init__(id=id)
        self._column_cursor, self._widest = column_cursor, widest
        self.rows = GridRows.of([""], [])
        self.row = self.column = self._top = 0
        self._left = 1
        self._widths: dict[int, int] = {}

    def show(self, rows: GridRows, row: int | None = None) -> None:
        self.rows, self._widths = rows, {}
        self.column = min(self.column, len(rows.headers) - 1)
        self._left = max(1, min(self._left, len(rows.headers) - 1))
        if row is not None and not self._top < row < self._top + self._body:
            self._top = row - self._body // 2
        self._place(self.row if row is None else row)

    def action_move(self, rows: int) -> None:
        self._place(self.row + rows)
        self.post_message(self.Moved())

    def action_page(self, direction: int) -> None:
        self.action_move(direction * self._body)

    def action_sideways(self, step: int) -> None:
        last = len(self.rows.headers) - 1
        if self._column_cursor:
            self.column = max(0, min(last, self.column + step))
            self._left = max(1, min(self._left, self.column))
            while self._left < self.column and self.column not in self._whole_columns():
                self._left += 1
        elif step < 0 or last not in self._whole_columns():
            self._left = max(1, min(last, self._left + step))
        self.refresh()

    def on_resize(self) -> None:
        self._place(self.row)

    def on_mouse_scroll_down(self, event: events.MouseEvent) -> None:
        self.action_move(3)

    def on_mouse_scroll_up(self, event: events.MouseEvent) -> None:
        self.action_move(-3)

    def render_line(self, y: int) -> Strip:
        rows, width, base = self.rows, self.size.width, self.rich_style
        is_header = self._has_header and y == 0
        row = self._top + y - self._has_header
        if not is_header and row >= rows.count:
            return Strip.blank(width, base)
        style = base + Style.parse("bold underline" if is_header else rows.style(row) or "none")
        on_cursor = not is_header and row == self.row
        segments, used = [Segment("›" if on_cursor else " ", base)], 1
        for column in (0, *range(self._left, min(len(rows.headers), self._left + width))):
            is_last = column == len(rows.headers) - 1
            room = width - 1 - used if is_last else min(self._width(column), width - 1 - used)
            if room < 1:
                break
            text = _fitted(rows.headers[column] if is_header else rows.cell(row, column), room)
            lit = on_cursor and (column == self.column or not self._column_cursor)
            own = style + Style(reverse=True, dim=False) if lit else style
            segments += [
                Segment(text, own),
                Segment(" " * _GAP, style if self._column_cursor else own),
            ]
            used += room + _GAP
        more = "↓" if y == self.size.height - 1 and row < rows.count - 1 else " "
        if is_header and len(rows.headers) - 1 not in self._whole_columns():
            more = "→"
        return Strip(
            [*Strip(segments).adjust_cell_length(width - 1, base), Segment(more, base)], width
        )

    @property
    def _has_header(self) -> bool:
        return any(self.rows.headers)

    @property
    def _limit(self) -> int:
        """Of a column's width."""
        return max(self._widest, self.app.size.width * 2 // 5)

    @property
    def _body(self) -> int:
        height = self.size.height or self.app.size.height  # rows can arrive before the layout
        return max(1, height - self._has_header)

    def _place(self, row: int) -> None:
        self.row = max(0, min(self.rows.count - 1, row))
        self._top = max(
            0, min(self._top, self.row, self.rows.count - self._body), self.row - self._body + 1
        )
        for column, width in self._widths.items():
            self._widths[column] = max(width, self._measure(column, range(self.row, self.row + 1)))
        self.refresh()

    def _width(self, column: int) -> int:
        if column not in self._widths:
            heading = min(self._limit, cell_len(self.rows.headers[column]))
            start = max(0, self._top - _MEASURED_ROWS // 2)
            self._widths[column] = max(
                1, heading, self._measure(column, range(start, self._top + _MEASURED_ROWS))
            )
        return self._widths[column]

    def _measure(self, column: int, rows: range) -> int:
        cells = (self.rows.cell(row, column) for row in rows if row < self.rows.count)
        return min(self._limit, max(map(cell_len, cells), default=0))

    def _whole_columns(self) -> list[int]:
        columns, used = [], 0
        for column in (0, *range(self._left, len(self.rows.headers))):
            used += self._width(column) + _GAP
            if used > self.size.width:
                break
            columns.append(column)
        return columns


def _fitted(text: str, width: int) -> str:
    text = printable(text).replace("\n", " ").replace("\t", " ")
    if cell_len(text) > width:
        return f"{set_cell_size(text, width - 1)}…"
    return set_cell_size(text, width)
