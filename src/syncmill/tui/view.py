"""What fills a tab: a view, and the two kinds that most views are."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, ClassVar, Generic, cast

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical

from syncmill.state.project import Project
from syncmill.tui.host import Host
from syncmill.tui.listing import Listing, Row
from syncmill.tui.pager import Pager
from syncmill.tui.text import Lines

Keys = list[BindingType]
ANY_ROW: Collection[str] = ()
_PAGE = 50


def key(keys: str, action: str, label: str, explanation: str) -> Binding:
    """The label is for the foot of the screen, and the explanation for the help and the palette."""
    return Binding(keys, action, label, tooltip=explanation)


class View(Vertical):
    is_live = False
    """It shows work in progress, so it is read more often."""

    @property
    def shell(self) -> Host:
        return cast(Host, self.app)

    async def reload(self) -> None:
        """Read again, and show what has changed. Only the shell calls it, one call at a time."""

    def action_refresh(self) -> None:
        self.shell.wake()


class Page(View):
    """A text that is kept up to date."""

    def __init__(self, read: Callable[[Project], Lines]) -> None:
        super().__init__(pager := Pager())
        self._read, self._pager = read, pager

    async def reload(self) -> None:
        self._pager.show(await self.shell.read(self._read))


class Browser(View, Generic[Row]):
    """A list, above the details of the row under the cursor. `fetch` and `describe` run in the reader's thread."""

    HEADER: ClassVar[Sequence[str]]
    NEEDS: ClassVar[Mapping[str, Collection[str]]] = {}
    """The actions that work on a row, and in which of its states."""
    empty: str
    follows = False

    def __init__(self) -> None:
        super().__init__()
        self.listing, self.pager = Listing(self.HEADER, self.cells, self.key_of), Pager()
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
        """For the actions in `NEEDS`."""
        assert self.listing.current
        return self.listing.current

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if (states := self.NEEDS.get(action)) is None:
            return True
        return (self.listing.current is not None and (not states or self.state_of(self.row) in states)) or None

    def go_to(self, printed: Mapping[str, Any]) -> None:
        """Move the cursor to what a command has just made, given the JSON that it printed."""
        self.listing.wanted = printed["id"]
        self.shell.wake()

    def on_option_list_option_highlighted(self) -> None:
        self.shell.wake()

    async def reload(self) -> None:
        if (self.listing.options.highlighted or 0) >= self._limit - _PAGE // 2:
            self._limit += max(_PAGE, self._limit // 2)
        self.listing.show(await self.shell.read(self.fetch, self._limit), self.empty)
        row = self.listing.current
        self.is_live = row is not None and self.state_of(row) == "running"
        lines = await self.shell.read(self.describe, row) if row else []
        if row is self.listing.current:
            self.pager.show(lines, self.key_of(row) if row else None, follow=self.follows)
