"""A table with a cursor, which stays with its row when the table changes."""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from textual.app import ComposeResult
from textual.containers import VerticalGroup
from textual.widgets import OptionList, Static

from syncmill.tui.text import Lines, line, paragraphs, table

Row = TypeVar("Row")


class Listing(VerticalGroup, Generic[Row]):
    def __init__(
        self, header: Sequence[str], cells: Callable[[Row], Sequence[object]], key: Callable[[Row], str]
    ) -> None:
        super().__init__()
        self._header, self._cells, self._key = header, cells, key
        self._heading, self.options = Static(classes="header"), OptionList(compact=True)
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
        before, place = self.current, self.options.highlighted or 0
        keys = [self._key(row) for row in rows]
        stays = before is not None and self._key(before) in keys and self.wanted not in keys
        aim = keys.index(self._key(before)) if before and stays else min(place, len(rows) - 1)
        if self.wanted in keys:
            aim, self.wanted = keys.index(self.wanted), None
        lines = table(self._header, map(self._cells, rows)) if rows else paragraphs(empty)
        self.rows = rows
        if lines != self._lines:
            self._lines, top = lines, self.options.scroll_offset.y
            self._heading.update(lines[0])
            self.set_class(not rows, "empty")
            self.styles.height = len(lines) + 1 if rows else "auto"
            with self.options.prevent(OptionList.OptionHighlighted):
                self.options.set_options(lines[1:] if rows else ())
                self.options.highlighted = aim if rows else None
            if stays and top:
                self.options.scroll_to(y=top + aim - place, animate=False, immediate=True)
        elif rows and aim != place:
            self.options.highlighted = aim

    def caption(self, text: str) -> None:
        self.border_subtitle = line(text) if text else ""
