"""Direct sessions: an agent in the checkout itself. Each checkout has at most one for each agent."""

import time
from contextlib import AbstractContextManager

from syncmill.jobs import Job, Jobs
from syncmill.sessions.launch import interactive_agent, is_running, start_agent
from syncmill.sessions.session import Session, Sessions, pick
from syncmill.state.database import Database
from syncmill.state.project import Project
from syncmill.system import tmux
from syncmill.system.git import unrouted_environment


def _changing(database: Database) -> AbstractContextManager[Job]:
    return Jobs(database).claim("direct sessions", wait=True)


def start_direct(project: Project, agent_name: str | None) -> Session:
    """Or return the one that runs."""
    tmux.require_installed()
    agent, sessions = interactive_agent(project.settings, agent_name), Sessions(project.database)
    directory = str(project.checkout.root)
    with _changing(project.database):
        known = (
            each for each in sessions.of(project, "direct") if (each.agent, each.directory) == (agent.name, directory)
        )
        if (session := next(known, None)) is None:
            session_id = sessions.unused_id()
            name = tmux.session_name(project.settings.monitor.session_prefix, agent.name, session_id)
            session = Session(session_id, project.id, agent.name, name, directory, time.time())
        return session if is_running(session) else start_agent(project, session, agent, unrouted_environment())


def direct_sessions(database: Database, project: Project | None) -> list[Session]:
    """Those that tmux still has: of one project, or of all."""
    return [each for each in Sessions(database).of(project, "direct") if each.state() != "stopped"]


def find_direct(database: Database, project: Project | None, target: str | None) -> Session:
    """An agent's name means its session in this checkout. A whole id or tmux name works from anywhere."""
    every = direct_sessions(database, None)
    if named := [each for each in every if target in (each.id, each.name)]:
        return named[0]
    here = [each for each in every if project is None or each.directory == str(project.checkout.root)]
    return pick(database, "direct", here, target)


def stop_direct(database: Database, session: Session) -> None:
    with _changing(database):
        session.tmux.close(session.name)
        Sessions(database).delete(session)
