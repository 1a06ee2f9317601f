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
        self._subject: object = None
        self._strips: list[Strip] = []
        self._wrapped = 0
        """How many of the lines are in the strips."""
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
        is_new = subject != self._subject
        stands_still = follow and not self.keeps_up
        if not is_new and (stands_still or lines == self.lines):
            return
        self.lines = lines
        self._subject = subject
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
        self._wrapped = 0
        self._wrap(top)
        self.scroll_to(y=self.max_scroll_y if top is None else top, animate=False, immediate=True, force=True)
        self.refresh()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        self._wrap(round(new_value))
        super().watch_scroll_y(old_value, new_value)

    def _wrap(self, top: int | None) -> None:
        """Wrap lines until there are two screens of rows from `top`, or with None all of them."""
        width = self.scrollable_content_region.width
        if width <= 0:
            return
        rows_wanted = math.inf if top is None else top + 2 * self.size.height
        while self._wrapped < len(self.lines) and len(self._strips) < rows_wanted:
            self._strips += self._rows(self.lines[self._wrapped], width)
            self._wrapped += 1
        self.virtual_size = Size(width, len(self._strips) + len(self.lines) - self._wrapped)

    def _rows(self, text: Text, width: int) -> list[Strip]:
        console = self.app.console
        rows = _folded(text, width) if text.overflow == "fold" else text.wrap(console, width)
        style = self.rich_style + console.get_style(text.style)
        return [Strip(row.render(console)).extend_cell_length(width).apply_style(style) for row in rows]

    def render_line(self, y: int) -> Strip:
        row = self.scroll_offset.y + y
        return self._strips[row] if row < len(self._strips) else Strip.blank(self.size.width, self.rich_style)

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self.call_later(self._lay_out, self.scroll_offset.y)


def _folded(code: Text, width: int) -> Lines:
    """Fold a diff's line. A row that goes on is marked, so that its first character cannot pass for a sign."""
    pieces = chop_cells(code.plain[1:], max(width - 1, 2))
    ends = list(accumulate(map(len, pieces), initial=1))
    first, *rest = code.divide(ends[1:-1])
    return [first, *(Text.assemble(("↪", "dim"), row) for row in rest)]
