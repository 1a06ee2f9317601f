"""The Sessions tab: agents that a person drives, each in a workspace of its own."""

from collections.abc import Sequence
from typing import ClassVar

from syncmill.sessions.launch import memory_advice
from syncmill.state.project import Project
from syncmill.tui.command import Command
from syncmill.tui.form import Field, Form, choice
from syncmill.tui.run_forms import lineup
from syncmill.tui.text import Lines, age, heading, line, paragraphs, table
from syncmill.tui.view import ANY_ROW, Browser, Keys, key
from syncmill.views.sessions import SessionView, isolated_sessions, latest_checkpoint

_MESSAGE = Field("Message", "--message", hint="What the work is")


class Sessions(Browser[SessionView]):
    HEADER = ("SESSION", "AGENT", "STATE", "AGE", "CHECKPOINT")
    BINDINGS: ClassVar[Keys] = [
        key("a", "open", "Open", "Start an agent in a workspace of its own"),
        key("x", "attach", "Attach", "Go to the agent in tmux; detach to come back (also enter)"),
        key("c", "checkpoint", "Checkpoint", "Make its edits a run, to compare and apply"),
        key("k", "close", "Close", "End the agent, checkpoint its edits and remove its workspace"),
    ]
    NEEDS: ClassVar = dict.fromkeys(("attach", "checkpoint", "close"), ANY_ROW)
    empty = "No sessions. In one you work with an agent yourself, in a copy of your files. Press a to open one."

    def fetch(self, project: Project, limit: int) -> list[SessionView]:
        return isolated_sessions(project)

    def key_of(self, row: SessionView) -> str:
        return row.id

    def state_of(self, row: SessionView) -> str:
        return row.state

    def cells(self, row: SessionView) -> Sequence[object]:
        return row.id, row.agent, row.state, age(row.created), latest_checkpoint(row)

    def describe(self, project: Project, row: SessionView) -> Lines:
        lines = [*paragraphs(f"Workspace: {row.directory}"), line(), *paragraphs(memory_advice(project))]
        if saved := [(run.id, run.state) for run in row.checkpoints]:
            lines += [*heading("Checkpoints"), *table(("RUN", "STATE"), saved)]
        return lines

    async def on_option_list_option_selected(self) -> None:
        await self.run_action("attach")

    async def action_open(self) -> None:
        agents = [agent.id for agent in await self.shell.read(lineup) if agent.installed]
        agent, command = choice("Agent", None, agents, "The default"), Command("session open", then=self.go_to)
        self.app.push_screen(Form("Open an isolated session", command, agent, verb="Open"))

    def action_attach(self) -> None:
        self.shell.hand_over(Command("session attach-isolated", (self.row.id,)))

    def action_checkpoint(self) -> None:
        name = self.row.id
        command = Command("session checkpoint --detach", (name,), then=self.shell.started)
        self.app.push_screen(Form(f"Checkpoint session {name}", command, _MESSAGE, verb="Save"))

    def action_close(self) -> None:
        name, about = self.row.id, "Its agent ends. Edits that are not in a checkpoint become one."
        command = Command("session close", (name,))
        self.app.push_screen(Form(f"Close session {name}?", command, _MESSAGE, verb="Close", about=about))
