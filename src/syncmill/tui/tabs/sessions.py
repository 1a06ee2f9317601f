"""The Sessions tab: agents that a person drives, each in a workspace of its own."""

from collections.abc import Sequence
from typing import Any, ClassVar

from syncmill.api.sessions import Checkpoint, CloseSession, OpenSession
from syncmill.sessions.launch import memory_advice
from syncmill.state.project import Project
from syncmill.tui import fields
from syncmill.tui.fields import Answers
from syncmill.tui.form import Form
from syncmill.tui.keys import Keys, key
from syncmill.tui.run_forms import lineup
from syncmill.tui.submission import Submission
from syncmill.tui.text import Lines, age, heading, line, paragraphs, table
from syncmill.tui.view import ANY_ROW, Browser
from syncmill.views import messages
from syncmill.views.changes import ClosedSession
from syncmill.views.sessions import SessionView, isolated_sessions, latest_checkpoint

_MESSAGE = fields.optional_line("Message", "What the work is")


class Sessions(Browser[SessionView]):
    """The isolated sessions."""

    HEADER = ("SESSION", "AGENT", "STATE", "AGE", "CHECKPOINT")
    BINDINGS: ClassVar[Keys] = [
        key("add", "Start an agent in a workspace of its own"),
        key("terminal", "Go to the agent in tmux; detach to come back (also enter)"),
        key("checkpoint", "Make its edits a run, to compare and apply"),
        key("close", "End the agent, checkpoint its edits and remove its workspace"),
    ]
    NEEDS: ClassVar = dict.fromkeys(("terminal", "checkpoint", "close"), ANY_ROW)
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
        if row.checkpoints:
            saved = [(run.id, run.state) for run in row.checkpoints]
            lines += [*heading("Checkpoints"), *table(("RUN", "STATE"), saved)]
        return lines

    async def on_option_list_option_selected(self) -> None:
        await self.run_action("terminal")

    async def action_add(self) -> None:
        installed = [agent.id for agent in await self.shell.read(lineup) if agent.installed]
        agent = fields.choice_of("Agent", installed, "The default")

        def open_session(answers: Answers) -> Submission[Any]:
            return Submission(OpenSession(answers[agent]), then=lambda session: self.go_to(session.id))

        self.app.push_screen(Form("Open an isolated session", open_session, agent, verb="Open"))

    def action_terminal(self) -> None:
        self.shell.attach_to_session(self.row.id)

    def action_checkpoint(self) -> None:
        name = self.row.id

        def save(answers: Answers) -> Submission[Any]:
            return Submission(
                Checkpoint(name, answers[_MESSAGE]),
                detached=True,
                started=self.shell.show_run,
                then=lambda run: self.shell.show_run(run.id),
            )

        self.app.push_screen(Form(f"Checkpoint session {name}", save, _MESSAGE, verb="Save"))

    def action_close(self) -> None:
        name = self.row.id

        def close(answers: Answers) -> Submission[Any]:
            return Submission(CloseSession(name, answers[_MESSAGE]), tell=_closed)

        about = "Its agent ends. Edits that are not in a checkpoint become one."
        self.app.push_screen(Form(f"Close session {name}?", close, _MESSAGE, verb="Close", about=about))


def _closed(session: ClosedSession) -> messages.Message:
    """Say that a session is closed, and which run has its last edits."""
    message = messages.session_closed(session)
    if session.checkpoint:
        message.append(messages.Said(f"Run {session.checkpoint.id} is {session.checkpoint.state}."))
    return message
