"""The actions on a session."""

from syncmill.api.action import INTERRUPTED, Action, Misuse
from syncmill.api.progress import LineProgress
from syncmill.api.runs import RunAction
from syncmill.api.trials import candidate_to_try
from syncmill.model import Run
from syncmill.sessions import isolated
from syncmill.sessions.direct import start_direct
from syncmill.sessions.from_candidate import open_from
from syncmill.sessions.session import Kind, Sessions
from syncmill.state.project import Project
from syncmill.system.text import path_name
from syncmill.views.changes import ClosedSession
from syncmill.views.runs import run_view
from syncmill.views.sessions import OpenedSession, opened_session


class OpenSession(Action[OpenedSession], frozen=True):
    """Start an agent in tmux, for a person to attach to."""

    agent: str | None = None
    workspace: Kind = "isolated"
    candidate: str | None = None
    """A candidate or a run, whose files and conversation it starts from."""
    allow_risky: bool = False
    """Do so even if that has risky files."""

    def __post_init__(self) -> None:
        if self.candidate is not None and self.workspace == "direct":
            raise Misuse("A candidate's files are not in your checkout, so it cannot have a direct session.")

    def perform(self, project: Project, progress: LineProgress) -> OpenedSession:
        if self.candidate is not None:
            candidate = candidate_to_try(project, self.candidate)
            session = open_from(project, candidate, self.agent, progress, allow_risky=self.allow_risky)
            return opened_session(project, session)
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
        state = "open" if Sessions(project.database).get(session.id) else "closed"
        checkpoint = run_view(project, run) if run else None
        return ClosedSession(session.id, state, checkpoint, path_name(rescued) if rescued else None)

    @staticmethod
    def exit_code(result: ClosedSession) -> int:
        return INTERRUPTED if result.state == "open" else 0
