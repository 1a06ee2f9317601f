"""A table with a cursor, which stays with its row when the table changes."""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from textual.app import ComposeResult
from textual.containers import VerticalGroup
from textual.widgets import OptionList, Static

from syncmill.tui.text import Lines, line, paragraphs, table

Row = TypeVar("Row")


class Listing(VerticalGroup, Generic[Row]):
    """A table of rows. `cells` gives a row's columns, and `key` tells it from the others."""

    def __init__(
        self, header: Sequence[str], cells: Callable[[Row], Sequence[object]], key: Callable[[Row], str]
    ) -> None:
        super().__init__()
        self._header = header
        self._cells = cells
        self._key = key
        self._heading = Static(classes="header")
        self.options = OptionList(compact=True)
        self._lines: Lines = []
        self.rows: list[Row] = []
        self.wanted: str | None = None
        """Where the cursor goes the next time that the rows are shown."""

    def compose(self) -> ComposeResult:
        yield self._heading
        yield self.options

    @property
    def current(self) -> Row | None:
        place = self.options.highlighted
        return None if place is None else self.rows[place]

    def show(self, rows: list[Row], empty: str) -> None:
        """Show the rows, or else the text `empty`."""
        keys = [self._key(row) for row in rows]
        old_place = self.options.highlighted or 0
        old_key = None if self.current is None else self._key(self.current)
        stays_with_row = False
        if self.wanted in keys:
            place = keys.index(self.wanted)
            self.wanted = None
        elif old_key in keys:
            place = keys.index(old_key)
            stays_with_row = True
        else:
            place = min(old_place, len(rows) - 1)

        lines = table(self._header, map(self._cells, rows)) if rows else paragraphs(empty)
        self.rows = rows
        if lines != self._lines:
            top = self.options.scroll_offset.y
            self._redraw(lines, place)
            if stays_with_row and top:
                self.options.scroll_to(y=top + place - old_place, animate=False, immediate=True)
        elif rows and place != old_place:
            self.options.highlighted = place

    def _redraw(self, lines: Lines, place: int) -> None:
        self._lines = lines
        self._heading.update(lines[0])
        self.set_class(not self.rows, "empty")
        self.styles.height = len(lines) + 1 if self.rows else "auto"
        with self.options.prevent(OptionList.OptionHighlighted):
            self.options.set_options(lines[1:] if self.rows else ())
            self.options.highlighted = place if self.rows else None

    def caption(self, text: str) -> None:
        self.border_subtitle = line(text) if text else ""
