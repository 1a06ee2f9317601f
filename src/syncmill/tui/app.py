"""The two applications: the whole UI, and the board alone."""

from typing import ClassVar, cast

from textual.binding import Binding

from syncmill.board.items import Items
from syncmill.runs.live import live_jobs
from syncmill.state.project import Project
from syncmill.tui.run_forms import lineup_fields, new_run_form
from syncmill.tui.shell import Shell
from syncmill.tui.tabs.board import Board, BoardAlone
from syncmill.tui.tabs.reports import Reports
from syncmill.tui.tabs.rooms import RoomList
from syncmill.tui.tabs.runs import Runs
from syncmill.tui.tabs.sessions import Sessions
from syncmill.tui.tabs.status import Status
from syncmill.tui.tabs.teams import Teams
from syncmill.tui.view import Keys, key


class Tui(Shell):
    """The whole UI, with a tab for each part of the product."""

    TABS: ClassVar = {
        "board": Board,
        "runs": Runs,
        "reports": Reports,
        "teams": Teams,
        "status": Status,
        "sessions": Sessions,
        "rooms": RoomList,
    }
    BINDINGS: ClassVar[Keys] = [
        key("n", "new_run", "New run", "Start a run"),
        *(Binding(str(number), f"tab('{name}')", show=False) for number, name in enumerate(TABS, 1)),
    ]

    def __init__(self, project: Project, refresh: float, tab: str = "auto") -> None:
        if tab == "auto":
            tab = "board" if Items(project).page(limit=1) and not live_jobs(project) else "runs"
        super().__init__(project, refresh, tab)

    async def action_new_run(self) -> None:
        self.push_screen(new_run_form(self, await self.read(lineup_fields)))

    async def show_run(self, name: str) -> None:
        runs = cast(Runs, await self.home("runs"))
        runs.go_to(name)


class Dashboard(Shell):
    """The board alone. It starts no agent."""

    TABS: ClassVar = {"board": BoardAlone}

    def __init__(self, project: Project, refresh: float) -> None:
        super().__init__(project, refresh, "board")
