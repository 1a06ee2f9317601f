"""Sessions: agents that a person drives in tmux."""

from msgspec import Struct
from msgspec.structs import asdict

from syncmill.agents.catalogue import catalogue
from syncmill.model import RunState
from syncmill.sessions.launch import memory_commands
from syncmill.sessions.session import Kind, Session, Sessions, SessionState
from syncmill.state.database import Database
from syncmill.state.project import Project
from syncmill.views.timestamps import timestamp


class CheckpointView(Struct, frozen=True):
    """A run that holds a session's edits."""

    id: str
    """The run's id."""
    state: RunState
    """The run's state."""


class SessionView(Struct, frozen=True):
    """An agent that you drive in tmux."""

    id: str
    """The session's id."""
    kind: Kind
    """Whether it works in your checkout itself, or in a workspace of its own."""
    agent: str
    """The agent."""
    state: SessionState
    """The state of its agent."""
    name: str
    """Its name in tmux."""
    socket: str | None
    """The socket of the tmux server in which its agent last started."""
    directory: str
    """Where its agent works."""
    created: str
    """When it was opened, in ISO 8601."""
    checkpoints: tuple[CheckpointView, ...]
    """Its checkpoints, newest first."""
    candidate: str | None
    """The candidate that it was opened from, if any. Its edits then become candidates of that run."""
    resumes: str | None
    """The agent's own id for the conversation that it reopened, if any."""


class OpenedSession(SessionView, frozen=True):
    """A session that has just been started or entered."""

    memory: dict[str, str]
    """The commands by which its agent can `search` the shared memory and `add` to it."""
    program_notice: str | None = None
    """Names its agent's program, if the repository chose that or it stands in for a built-in one."""


def session_view(database: Database, session: Session) -> SessionView:
    checkpoints = Sessions(database).checkpoints(session)
    return SessionView(
        id=session.id,
        kind=session.kind,
        agent=session.agent,
        state=session.state(),
        name=session.name,
        socket=session.socket,
        directory=session.directory,
        created=timestamp(session.created),
        checkpoints=tuple(CheckpointView(run.id, run.state) for run in checkpoints),
        candidate=session.candidate,
        resumes=session.conversation,
    )


def opened_session(project: Project, session: Session) -> OpenedSession:
    agent = catalogue(project.settings).get(session.agent)
    fields = asdict(session_view(project.database, session))
    return OpenedSession(
        **fields, memory=memory_commands(project), program_notice=agent.program_notice if agent else None
    )


def isolated_sessions(project: Project) -> list[SessionView]:
    """List a project's open isolated sessions, newest first."""
    sessions = Sessions(project.database).of(project, "isolated")
    return [session_view(project.database, session) for session in sessions]


def latest_checkpoint(session: SessionView) -> str:
    """Give the id and the state of a session's newest checkpoint, the candidate that it came from, or a dash."""
    if not session.checkpoints:
        return f"from {session.candidate}" if session.candidate else "-"
    return f"{session.checkpoints[0].id} {session.checkpoints[0].state}"
