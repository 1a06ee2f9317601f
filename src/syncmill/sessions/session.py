"""A session's record. Whether its agent runs is asked of tmux, and its checkpoints are read from the runs."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct

from syncmill.jobs import Busy, Job, Jobs
from syncmill.model import Owner, Run
from syncmill.runs.live import project_subject
from syncmill.state.database import Database, encode
from syncmill.state.ids import unused_id
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.system.tmux import Tmux

Kind = Literal["direct", "isolated"]
SessionState = Literal["attached", "detached", "failed", "stopped"]

MARK_PREFIX = "SYNCMILL_SESSION_"


class Session(Struct, frozen=True):
    """An agent that a person drives in tmux, in the checkout or in a workspace of its own."""

    id: str
    project: str
    agent: str
    name: str
    """Its name in tmux."""
    directory: str
    """Where the agent works."""
    created: float
    socket: str | None = None
    """Of the tmux server in which the agent last started."""
    workspace: int | None = None
    """Only an isolated session has one, and a `base`."""
    base: str = ""
    head: str | None = None
    home: str | None = None
    """Its workspace's home in the pool. None if that is the parent of `directory`, as in release 0.3.0."""
    candidate: str | None = None
    """The candidate that it was opened from. Its edits then become candidates of that run, and not checkpoints."""
    conversation: str | None = None
    """The agent's own id for the conversation that it reopens."""
    model: str | None = None
    """The model that this conversation was held with."""

    @property
    def kind(self) -> Kind:
        return "direct" if self.workspace is None else "isolated"

    @property
    def workspace_home(self) -> Path:
        return Path(self.home or os.path.dirname(self.directory))

    @property
    def owner(self) -> Owner:
        return Owner("session", self.id)

    @property
    def mark(self) -> str:
        """A variable that the agent and its descendants have."""
        return MARK_PREFIX + self.id

    @property
    def tmux(self) -> Tmux:
        return Tmux(self.socket)

    def state(self) -> SessionState:
        """Ask tmux whether the agent runs, and whether someone is attached."""
        panes = self.tmux.panes(self.name)
        running = [pane for pane in panes if pane.is_running]
        if running:
            return "attached" if running[0].is_attached else "detached"
        return "failed" if panes else "stopped"


class Closed(NamedTuple):
    """What closing a session left: a checkpoint, and the folder of anything else that was rescued."""

    session: Session
    checkpoint: Run | None
    """The run that holds its last edits, unless they are in the checkout or there are none."""
    rescued: Path | None


class Sessions:
    """The sessions of all projects."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def unused_id(self) -> str:
        return unused_id(self.get)

    def save(self, session: Session) -> Session:
        """Store a session. From here until it is deleted, the pool leaves its workspace alone."""
        statement = "REPLACE INTO sessions VALUES (?, ?, ?, ?)"
        with self._database.transaction(durable=True):
            self._database.execute(statement, session.id, session.project, session.workspace, encode(session))
        return session

    def delete(self, session: Session) -> None:
        self._database.execute("DELETE FROM sessions WHERE id = ?", session.id)

    def get(self, session_id: str) -> Session | None:
        return self._database.record(Session, "SELECT record FROM sessions WHERE id = ?", session_id)

    def of(self, project: Project | None, kind: Kind) -> list[Session]:
        """List a project's sessions of one kind, newest first. With no project, list those of all."""
        every = self._database.records(Session, "SELECT record FROM sessions")
        found = [session for session in every if session.kind == kind]
        if project is not None:
            found = [session for session in found if session.project == project.id]
        return sorted(found, key=lambda session: -session.created)

    def checkpoints(self, session: Session) -> list[Run]:
        """List the runs that hold a session's checkpoints, newest first."""
        query = """SELECT record FROM runs WHERE project = ? AND json_extract(record, '$.owner') = ?
                   AND json_extract(record, '$.created') >= ? ORDER BY sequence DESC"""
        return self._database.records(Run, query, session.project, str(session.owner), session.created)


def pick(sessions: list[Session], target: str | None) -> Session:
    """Pick a session by its name in tmux, its agent, or a unique prefix of its id. With no target, the only one."""
    found = sessions if target is None else _matching(sessions, target)
    if len(found) == 1:
        return found[0]
    if found:
        raise Problem(f"that fits the sessions {', '.join(session.id for session in found[:8])}", "Name one by its id.")
    cause = "there is no such session here" if target is None else f"there is no session {target!r} here"
    raise Problem(cause, "`syncmill session list` shows them.")


def _matching(sessions: list[Session], target: str) -> list[Session]:
    exact = [session for session in sessions if target in (session.name, session.agent, session.id)]
    return exact or [session for session in sessions if target and session.id.startswith(target.lower())]


def find_isolated(project: Project, target: str | None) -> Session:
    named = Sessions(project.database).get(target or "")
    if named and named.kind == "direct":
        raise Problem(f"session {target} is direct", "Use `syncmill session attach` or `stop` for it.")
    return pick(Sessions(project.database).of(project, "isolated"), target)


@contextmanager
def holding(project: Project, session_id: str) -> Iterator[Job]:
    """Hold an isolated session, for one process to prepare, start, checkpoint or close it. Raises Busy."""
    with ExitStack() as held:
        try:
            job = held.enter_context(Jobs(project.database).claim(project_subject(project, "session", session_id)))
        except Busy:
            raise Busy(
                f"session {session_id} is busy in another process",
                f"Wait for that, or end it with `syncmill stop {session_id}`.",
            ) from None
        yield job
