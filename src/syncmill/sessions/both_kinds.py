"""Listing, finding and stopping sessions, whether they are direct or isolated."""

from syncmill.jobs import Jobs
from syncmill.sessions.direct import direct_sessions, stop_direct
from syncmill.sessions.session import Session, Sessions, pick
from syncmill.state.database import Database
from syncmill.state.project import Project
from syncmill.system.guard import end_marked


def every_session(database: Database, project: Project | None) -> list[Session]:
    """List the sessions of one project, or of all, newest first. An isolated one is listed until it is closed."""
    found = [*direct_sessions(database, project), *Sessions(database).of(project, "isolated")]
    return sorted(found, key=lambda session: -session.created)


def find_session(database: Database, project: Project | None, target: str | None) -> Session:
    """Find a session: here by its agent or a prefix, or anywhere by its whole id or tmux name.

    Where the name of an agent, or no name, fits both kinds, it means this checkout's direct session.
    """
    for session in every_session(database, None):
        if target in (session.id, session.name):
            return session
    direct = direct_sessions(database, None)
    direct = [session for session in direct if project is None or session.directory == str(project.checkout.root)]
    if any(target in (None, session.agent) for session in direct):
        return pick(direct, target)
    return pick([*direct, *Sessions(database).of(project, "isolated")], target)


def stop(database: Database, session: Session) -> None:
    """End a session's agent. An isolated one keeps its workspace, with all its files."""
    if session.kind == "direct":
        stop_direct(database, session)
        return
    with Jobs(database).claim(f"session {session.id} in {session.project}"):
        session.tmux.close(session.name)
        end_marked(session.mark)
