"""A scrolling text. Lines are wrapped only as far as it has been scrolled, so a long one opens at once."""

import math
from itertools import accumulate

from rich.cells import chop_cells
from rich.text import Text
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from syncmill.tui.text import Lines


class Pager(ScrollView, can_focus=True):
    """Shows lines, and scrolls through them."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: Lines = []
        self.subject: object = None
        self._strips: list[Strip] = []
        self.first_rows: list[int] = []
        """The row at which each line begins, for the lines that are in the strips."""
        self.margin = 1
        """How many cells before a line of code are not repeated when it is folded."""
        self._follows = False
        self.is_paused = False

    @property
    def keeps_up(self) -> bool:
        """True if a log is to move on as it grows."""
        return self.is_vertical_scroll_end and not self.is_paused

    def show(self, lines: Lines, subject: object = None, *, follow: bool = False) -> None:
        """Show these lines. The position is kept while the subject is the same.

        `follow` is for the end of a log. That loses lines at its top, so it stands still while the user reads back.
        """
        is_new = subject != self.subject
        stands_still = follow and not self.keeps_up
        if not is_new and (stands_still or lines == self.lines):
            return
        self.lines = lines
        self.subject = subject
        self._follows = follow
        if follow:
            self._lay_out(None)
        else:
            self._lay_out(0 if is_new else self.scroll_offset.y)

    def on_resize(self) -> None:
        self._lay_out(None if self._follows else self.scroll_offset.y)

    def action_scroll_end(self) -> None:
        self.is_paused = False
        self._lay_out(None)

    def _lay_out(self, top: int | None) -> None:
        """Wrap the lines anew, and scroll to the row `top`. None is the end."""
        self._strips = []
        self.first_rows = []
        self._wrap(top)
        self.scroll_to(y=self.max_scroll_y if top is None else top, animate=False, immediate=True, force=True)
        self.refresh()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        self._wrap(round(new_value))
        super().watch_scroll_y(old_value, new_value)

    def rows_of(self, index: int) -> range:
        """Give the rows that a line takes. There are none until the pager has a size."""
        if index >= len(self.first_rows):
            self._wrap(self.scroll_offset.y, through=index)
        if index >= len(self.first_rows):
            return range(0)
        is_last = index == len(self.first_rows) - 1
        return range(self.first_rows[index], len(self._strips) if is_last else self.first_rows[index + 1])

    def _wrap(self, top: int | None, through: int = -1) -> None:
        """Wrap lines until there are two screens of rows from `top`, or with None all, and at least `through`."""
        width = self.scrollable_content_region.width
        if width <= 0:
            return
        rows_wanted = math.inf if top is None else top + 2 * self.size.height
        for index in range(len(self.first_rows), len(self.lines)):
            if len(self._strips) >= rows_wanted and index > through:
                break
            self.first_rows.append(len(self._strips))
            self._strips += self._rows(self.lines[index], width)
        self.virtual_size = Size(width, len(self._strips) + len(self.lines) - len(self.first_rows))

    def _rows(self, text: Text, width: int) -> list[Strip]:
        console = self.app.console
        rows = _folded(text, width, self.margin) if text.overflow == "fold" else text.wrap(console, width)
        style = self.rich_style + console.get_style(text.style)
        return [Strip(row.render(console)).extend_cell_length(width).apply_style(style) for row in rows]

    def render_line(self, y: int) -> Strip:
        row = self.scroll_offset.y + y
        return self._strips[row] if row < len(self._strips) else Strip.blank(self.size.width, self.rich_style)

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self.call_later(self._lay_out, self.scroll_offset.y)


def _folded(code: Text, width: int, margin: int) -> Lines:
    """Fold a diff's line. A row that goes on is marked, so that its first character cannot pass for a sign."""
    pieces = chop_cells(code.plain[margin:], max(width - margin, 2))
    ends = list(accumulate(map(len, pieces), initial=margin))
    first, *rest = code.divide(ends[1:-1])
    return [first, *(Text.assemble(("↪".rjust(margin), "dim"), row) for row in rest)]
