"""What fills a tab: a view, and the two kinds that most views are."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import ClassVar, Generic, cast

from textual.app import ComposeResult
from textual.containers import Vertical

from syncmill.state.project import Project
from syncmill.tui.host import Host
from syncmill.tui.listing import Listing, Row
from syncmill.tui.pager import Pager
from syncmill.tui.text import Lines

ANY_ROW: Collection[str] = ()
_PAGE = 50


class View(Vertical):
    """What a tab shows at one time."""

    is_live = False
    """It shows work in progress, so it is read more often."""

    @property
    def shell(self) -> Host:
        return cast(Host, self.app)

    async def reload(self) -> None:
        """Read again, and show what has changed. The shell makes one call at a time."""

    def action_refresh(self) -> None:
        self.shell.wake()


class Page(View):
    """A text that is kept up to date."""

    def __init__(self, read: Callable[[Project], Lines]) -> None:
        pager = Pager()
        super().__init__(pager)
        self._read = read
        self._pager = pager

    async def reload(self) -> None:
        self._pager.show(await self.shell.read(self._read))


class Browser(View, Generic[Row]):
    """A list, above the details of the row under the cursor. `fetch` and `describe` run in the reader's thread."""

    HEADER: ClassVar[Sequence[str]]
    NEEDS: ClassVar[Mapping[str, Collection[str]]] = {}
    """The actions that work on a row, and in which of its states."""
    empty: str
    """What is shown in place of an empty list."""
    follows = False
    """True if the details are a log, whose end is kept in sight."""

    def __init__(self) -> None:
        super().__init__()
        self.listing = Listing(self.HEADER, self.cells, self.key_of)
        self.pager = Pager()
        self._limit = _PAGE

    def compose(self) -> ComposeResult:
        yield self.listing
        yield self.pager

    def fetch(self, project: Project, limit: int) -> list[Row]:
        raise NotImplementedError

    def key_of(self, row: Row) -> str:
        """Give what tells a row from the others, so that the cursor can stay with it."""
        raise NotImplementedError

    def state_of(self, row: Row) -> str | None:
        """Give a row's state, if its kind has one."""
        return None

    def cells(self, row: Row) -> Sequence[object]:
        raise NotImplementedError

    def describe(self, project: Project, row: Row) -> Lines:
        raise NotImplementedError

    @property
    def row(self) -> Row:
        """The row under the cursor. Only the actions in `NEEDS` can count on there being one."""
        assert self.listing.current
        return self.listing.current

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        """Return None, which turns the key off, unless the action fits the row."""
        states = self.NEEDS.get(action)
        if states is None:
            return True
        if self.listing.current is None:
            return None
        if states is ANY_ROW or self.state_of(self.row) in states:
            return True
        return None

    def go_to(self, row_key: str) -> None:
        """Move the cursor to a row that an action has just made."""
        self.listing.wanted = row_key
        self.shell.wake()

    def on_option_list_option_highlighted(self) -> None:
        self.shell.wake()

    async def reload(self) -> None:
        is_near_the_end = (self.listing.options.highlighted or 0) >= self._limit - _PAGE // 2
        if is_near_the_end:
            self._limit += max(_PAGE, self._limit // 2)
        self.listing.show(await self.shell.read(self.fetch, self._limit), self.empty)
        row = self.listing.current
        self.is_live = row is not None and self.state_of(row) == "running"
        lines = await self.shell.read(self.describe, row) if row else []
        if row is self.listing.current:
            self.pager.show(lines, self.key_of(row) if row else None, follow=self.follows)
