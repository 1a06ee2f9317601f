"""The two applications: the whole UI, and the board alone."""

from typing import ClassVar

from textual.binding import Binding

from syncmill.state.project import Project
from syncmill.tui.keys import Keys, key
from syncmill.tui.run_forms import agents_field, ask_form, lineup_fields, new_run_form
from syncmill.tui.shell import Shell
from syncmill.tui.tabs.board import Board, BoardAlone
from syncmill.tui.tabs.reports import Reports
from syncmill.tui.tabs.rooms import RoomList
from syncmill.tui.tabs.runs import Runs
from syncmill.tui.tabs.sessions import Sessions
from syncmill.tui.tabs.status import Status
from syncmill.tui.tabs.teams import Teams
from syncmill.tui.tabs.work import Work


class Tui(Shell):
    """The whole UI, with a tab for each part of the product."""

    TABS: ClassVar = {
        "work": Work,
        "board": Board,
        "runs": Runs,
        "reports": Reports,
        "teams": Teams,
        "status": Status,
        "sessions": Sessions,
        "rooms": RoomList,
    }
    BINDINGS: ClassVar[Keys] = [
        key("new_run", "Start a run"),
        key("ask", "Ask agents a question, and change nothing"),
        *(Binding(str(number), f"tab('{name}')", show=False) for number, name in enumerate(TABS)),
    ]

    def __init__(self, project: Project, refresh: float, tab: str = "auto") -> None:
        super().__init__(project, refresh, "work" if tab == "auto" else tab)

    async def action_new_run(self) -> None:
        self.push_screen(new_run_form(self, await self.read(lineup_fields)))

    async def action_ask(self) -> None:
        self.push_screen(ask_form(self, await self.read(agents_field)))

    async def show_run(self, name: str) -> None:
        await self.show_row("runs" if self._tab == "runs" else "work", name)


class Dashboard(Shell):
    """The board alone. It starts no agent."""

    TABS: ClassVar = {"board": BoardAlone}

    def __init__(self, project: Project, refresh: float) -> None:
        super().__init__(project, refresh, "board")
