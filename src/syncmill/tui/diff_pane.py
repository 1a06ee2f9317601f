"""A pager that can show a diff: with line numbers, a cursor, and the user's comments and picks."""

from bisect import bisect_right
from copy import deepcopy

from rich.style import Style
from rich.text import Text
from textual.events import Click
from textual.strip import Strip

from syncmill.tui.diff import Row
from syncmill.tui.pager import Pager
from syncmill.tui.review import Review
from syncmill.tui.text import Lines, paragraphs

_CURSOR = Style(reverse=True, bold=True, dim=False)
_ROWS_AROUND_CURSOR = 2


class DiffPane(Pager):
    """Shows a diff, in which the keys that scroll move a cursor. Other text scrolls as in any pager."""

    def __init__(self) -> None:
        super().__init__()
        self._diff: list[Row] = []
        self._review = Review()
        """A copy of the review as it was drawn."""
        self._shown: list[Row] = []
        """A row for each line, comments included. Empty if it shows no diff."""
        self._cursor = 0
        self.is_chosen = False

    @property
    def current(self) -> Row | None:
        """The row under the cursor."""
        return self._shown[self._cursor] if self._shown else None

    def show_text(self, lines: Lines, subject: object, *, follow: bool = False) -> None:
        self._diff = []
        self._shown = []
        self.show(lines, subject, follow=follow)

    def show_diff(self, diff: list[Row], review: Review, subject: object, cursor: int = 0) -> None:
        """Show a diff. `cursor` is where to begin if the subject is new."""
        is_new = subject != self.subject
        if not is_new and diff == self._diff and review == self._review:
            return
        self._diff = diff
        self._review = deepcopy(review)
        self._shown = _with_comments(diff, review)
        numbers = [max(row.line.old or 0, row.line.new or 0) for row in diff if row.line]
        digits = len(str(max(numbers, default=0)))
        # The mark, two numbers with a space after each, and the sign.
        self.margin = 1 + 2 * (digits + 1) + 1
        self._cursor = min(cursor if is_new else self._cursor, len(self._shown) - 1)
        self.show([_with_margin(row, review, digits) for row in self._shown], subject)
        if is_new:
            self.move_to(self._cursor)

    @property
    def cursor(self) -> int:
        return self._cursor

    def move_to(self, index: int, *, to_top: bool = False) -> None:
        """Put the cursor on a line, and scroll as little as it takes to show it."""
        self._cursor = max(0, min(index, len(self._shown) - 1))
        rows = self.rows_of(self._cursor)
        latest = rows.start - _ROWS_AROUND_CURSOR
        earliest = rows.stop + _ROWS_AROUND_CURSOR - self.size.height
        is_last = self._cursor == len(self._shown) - 1
        top = max(earliest, min(self.scroll_offset.y, latest))
        if not is_last:  # a line that is taller than the screen is shown from its start
            top = min(top, rows.start)
        self.scroll_to(y=rows.start if to_top else top, animate=False, immediate=True, force=True)
        self.refresh()

    def go_to_file(self, by: int) -> None:
        """Put the cursor on the name of the next file, or with -1 of the one before."""
        starts = [index for index, row in enumerate(self._shown) if row.starts_file]
        ahead = [index for index in starts[::by] if (index - self._cursor) * by > 0]
        if ahead:
            self.move_to(ahead[0], to_top=True)

    def _moves_cursor(self, by: int) -> bool:
        """Move the cursor, if there is one."""
        if self._shown:
            self.move_to(self._cursor + by)
        return bool(self._shown)

    def action_scroll_down(self) -> None:
        rows = self.rows_of(self._cursor) if self._shown else range(0)
        is_cut_off = rows.start <= self.scroll_offset.y and rows.stop > self.scroll_offset.y + self.size.height
        if is_cut_off or not self._moves_cursor(1):
            super().action_scroll_down()

    def action_scroll_up(self) -> None:
        if not self._moves_cursor(-1):
            super().action_scroll_up()

    def action_page_down(self) -> None:
        self._turn_page(1)

    def action_page_up(self) -> None:
        self._turn_page(-1)

    def _turn_page(self, by: int) -> None:
        before = self.scroll_offset.y
        self.scroll_to(y=before + by * self.size.height, animate=False, immediate=True)
        if self.scroll_offset.y == before:
            self._moves_cursor(by * len(self._shown))
        elif self._shown:
            self._cursor = self._line_at(self.scroll_offset.y + _ROWS_AROUND_CURSOR)

    def action_scroll_home(self) -> None:
        if not self._moves_cursor(-len(self._shown)):
            super().action_scroll_home()

    def action_scroll_end(self) -> None:
        if not self._moves_cursor(len(self._shown)):
            super().action_scroll_end()

    def on_click(self, event: Click) -> None:
        if self._shown:
            self.move_to(self._line_at(self.scroll_offset.y + event.y))

    def _line_at(self, row: int) -> int:
        return bisect_right(self.first_rows, row) - 1

    def render_line(self, y: int) -> Strip:
        strip = super().render_line(y)
        current = self.current
        if not (current and self.is_chosen and self.scroll_offset.y + y in self.rows_of(self._cursor)):
            return strip
        width = self.margin - 1 if current.line else 1
        return Strip.join([strip.crop(0, width).apply_style(_CURSOR), strip.crop(width)])


def _with_comments(diff: list[Row], review: Review) -> list[Row]:
    """Put each comment under the first row that has its place."""
    waiting = dict(review.texts)
    rows = []
    for row in diff:
        rows.append(row)
        if row.place and row.place in waiting:
            lines = paragraphs(waiting.pop(row.place).strip())
            rows += [Row(Text.assemble("# ", text, style="bold yellow"), row.place) for text in lines]
    return rows


def _with_margin(row: Row, review: Review, digits: int) -> Text:
    """Put the mark of a pick before a row, and a line's old and new numbers."""
    is_picked = bool(row.hunks) and review.picked.issuperset(row.hunks)
    numbers = f"{row.line.old or '':>{digits}} {row.line.new or '':>{digits}} " if row.line else ""
    text = row.text.blank_copy()
    text.append("✓" if is_picked else " ", "bold green")
    text.append(numbers, "dim")
    return text.append_text(row.text)
