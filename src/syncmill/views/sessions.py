"""Sessions as JSON documents."""

from syncmill.sessions.session import Session, Sessions
from syncmill.state.database import Database
from syncmill.state.project import Project
from syncmill.views.runs import Document, timestamp


def session_document(database: Database, session: Session) -> Document:
    """`state` is its agent's: attached, detached, failed or stopped. `checkpoints` has the newest first."""
    return {
        "id": session.id,
        "kind": session.kind,
        "agent": session.agent,
        "state": session.state(),
        "name": session.name,
        "socket": session.socket,
        "directory": session.directory,
        "created": timestamp(session.created),
        "checkpoints": [{"id": run.id, "state": run.state} for run in Sessions(database).checkpoints(session)],
    }


def isolated_sessions(project: Project) -> list[Document]:
    """Those that are open, newest first."""
    return [session_document(project.database, each) for each in Sessions(project.database).of(project, "isolated")]
