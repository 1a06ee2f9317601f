"""The two applications."""

from collections.abc import Mapping
from typing import Any, ClassVar, cast

from textual.binding import Binding

from syncmill.board.items import Items
from syncmill.runs.live import live_jobs
from syncmill.state.project import Project
from syncmill.tui.command import Command
from syncmill.tui.form import Field, Form
from syncmill.tui.run_forms import lineup_fields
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
        fields = [
            Field("Task", "--prompt-file", "prompt", hint="What the agents are to do"),
            *await self.read(lineup_fields),
            Field("Cost limit", "--max-cost", hint="In dollars; no call starts past it"),
        ]
        self.push_screen(Form("New run", Command("run --detach", then=self.started), *fields, verb="Start"))

    async def started(self, job: Mapping[str, Any]) -> None:
        if "nodes" in job:  # a prompt that asks for a workflow is only planned
            self.notify(f"Planned workflow {job['id']}. `syncmill workflow run {job['id']}` starts it.")
            return
        cast(Runs, await self.home("runs")).go_to(job)


class Dashboard(Shell):
    TABS: ClassVar = {"board": BoardAlone}

    def __init__(self, project: Project, refresh: float) -> None:
        super().__init__(project, refresh, "board")
