"""The actions on a session."""

from syncmill.api.action import INTERRUPTED, Action
from syncmill.api.progress import LineProgress
from syncmill.api.runs import RunAction
from syncmill.model import Run
from syncmill.sessions import isolated
from syncmill.sessions.direct import start_direct
from syncmill.sessions.session import Kind
from syncmill.state.project import Project
from syncmill.system.text import path_name
from syncmill.views.changes import ClosedSession
from syncmill.views.runs import run_view
from syncmill.views.sessions import OpenedSession, opened_session


class OpenSession(Action[OpenedSession], frozen=True):
    """Start an agent in tmux, for a person to attach to."""

    agent: str | None = None
    workspace: Kind = "isolated"

    def perform(self, project: Project, progress: LineProgress) -> OpenedSession:
        if self.workspace == "direct":
            return opened_session(project, start_direct(project, self.agent, progress))
        return opened_session(project, isolated.open_isolated(project, self.agent, progress))


class Checkpoint(RunAction, frozen=True):
    """Make a session's edits a run. The session goes on."""

    session: str | None = None
    message: str | None = None

    def play(self, project: Project, progress: LineProgress) -> Run:
        return isolated.checkpoint(project, self.session, self.message, progress)


class CloseSession(Action[ClosedSession], frozen=True):
    """End a session's agent, checkpoint its unsaved edits, and remove its workspace."""

    session: str | None = None
    message: str | None = None

    def perform(self, project: Project, progress: LineProgress) -> ClosedSession:
        session, run, rescued = isolated.close(project, self.session, self.message, progress)
        state = "open" if run and run.state == "interrupted" else "closed"
        checkpoint = run_view(project, run) if run else None
        return ClosedSession(session.id, state, checkpoint, path_name(rescued) if rescued else None)

    @staticmethod
    def exit_code(result: ClosedSession) -> int:
        return INTERRUPTED if result.state == "open" else 0
