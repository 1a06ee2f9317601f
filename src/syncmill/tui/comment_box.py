"""Where a comment is typed: below the diff, which stays in sight."""

from collections.abc import Awaitable, Callable
from typing import ClassVar

from textual.widgets import TextArea

from syncmill.model.review import LineComment
from syncmill.tui.keys import Keys, key
from syncmill.tui.review import Review
from syncmill.tui.text import line


class CommentBox(TextArea):
    """Writes into a review at every key, so that no way of leaving the box loses the text."""

    BINDINGS: ClassVar[Keys] = [
        key("done", "Keep the comment, or remove it if it is empty", priority=True),
        key("back", "Keep the comment, and go back to the diff"),
    ]

    def __init__(self, when_done: Callable[[], Awaitable[None]]) -> None:
        super().__init__(compact=True, highlight_cursor_line=False)
        self.display = False
        self._when_done = when_done
        self._target: tuple[Review, LineComment] | None = None

    def open(self, review: Review, place: LineComment) -> None:
        self._target = (review, place)
        where = f"{place.file}:{place.line}" if place.line else place.file
        self.border_title = line(f"Comment on {where}")
        self.text = review.texts.get(place, "")
        self.move_cursor(self.document.end)
        self.display = True
        self.screen.set_focus(self, False)

    def on_text_area_changed(self) -> None:
        if self._target:
            review, place = self._target
            review.write(place, self.text)

    async def on_blur(self) -> None:
        # The terminal's window loses the focus too, when the user looks something up in another.
        if self.app.app_focus:
            await self.action_done()

    async def action_back(self) -> None:
        await self.action_done()

    async def action_done(self) -> None:
        if self._target:
            self.on_text_area_changed()
            self._target = None
            self.display = False
            await self._when_done()
