"""Direct sessions: an agent in the checkout itself. Each checkout has at most one for each agent."""

import time
from contextlib import AbstractContextManager

from syncmill.engine.progress import Progress
from syncmill.jobs import Job, Jobs
from syncmill.sessions.launch import interactive_agent, is_running, start_agent
from syncmill.sessions.session import Session, Sessions
from syncmill.state.database import Database
from syncmill.state.project import Project
from syncmill.system import tmux
from syncmill.system.git import unrouted_environment


def _changing(database: Database) -> AbstractContextManager[Job]:
    """Wait until no other process is starting or stopping a direct session."""
    return Jobs(database).claim("direct sessions", wait=True)


def start_direct(project: Project, agent_name: str | None, progress: Progress) -> Session:
    """Start an agent in this checkout, or return its session if it runs there already."""
    tmux.require_installed()
    agent = interactive_agent(project, agent_name, progress)
    directory = str(project.checkout.root)
    with _changing(project.database):
        session = _known_or_new(project, agent.name, directory)
        if is_running(session):
            return session
        return start_agent(project, session, agent, unrouted_environment())


def _known_or_new(project: Project, agent: str, directory: str) -> Session:
    """Find the agent's session in this directory, or make a record for one, without saving it."""
    sessions = Sessions(project.database)
    for session in sessions.of(project, "direct"):
        if session.agent == agent and session.directory == directory:
            return session
    session_id = sessions.unused_id()
    name = tmux.session_name(project.settings.monitor.session_prefix, agent, session_id)
    return Session(session_id, project.id, agent, name, directory, time.time())


def direct_sessions(database: Database, project: Project | None) -> list[Session]:
    """List the direct sessions that tmux still has: of one project, or of all."""
    return [session for session in Sessions(database).of(project, "direct") if session.state() != "stopped"]


def stop_direct(database: Database, session: Session) -> None:
    with _changing(database):
        session.tmux.close(session.name)
        Sessions(database).delete(session)
