"""A session's record. Whether its agent runs is asked of tmux, and its checkpoints are read from the runs."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Literal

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
_VERBS = {"direct": ("list", "attach", "stop"), "isolated": ("isolated-list", "attach-isolated", "close")}


class Session(Struct, frozen=True):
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

    @property
    def kind(self) -> Kind:
        return "direct" if self.workspace is None else "isolated"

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
        panes = self.tmux.panes(self.name)
        if running := [pane for pane in panes if pane.is_running]:
            return "attached" if running[0].is_attached else "detached"
        return "failed" if panes else "stopped"


class Sessions:
    """The sessions of all projects."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def unused_id(self) -> str:
        return unused_id(self.get)

    def save(self, session: Session) -> Session:
        """From here until it is deleted, the pool leaves the session's workspace alone."""
        statement = "REPLACE INTO sessions VALUES (?, ?, ?, ?)"
        with self._database.transaction(durable=True):
            self._database.execute(statement, session.id, session.project, session.workspace, encode(session))
        return session

    def delete(self, session: Session) -> None:
        self._database.execute("DELETE FROM sessions WHERE id = ?", session.id)

    def get(self, session_id: str) -> Session | None:
        return next(iter(self._database.records(Session, "SELECT record FROM sessions WHERE id = ?", session_id)), None)

    def of(self, project: Project | None, kind: Kind) -> list[Session]:
        """Newest first. With no project, those of all."""
        every = self._database.records(Session, "SELECT record FROM sessions")
        found = [each for each in every if each.kind == kind and (project is None or each.project == project.id)]
        return sorted(found, key=lambda each: -each.created)

    def checkpoints(self, session: Session) -> list[Run]:
        """Newest first."""
        query = """SELECT record FROM runs WHERE project = ? AND json_extract(record, '$.owner') = ?
                   AND json_extract(record, '$.created') >= ? ORDER BY sequence DESC"""
        return self._database.records(Run, query, session.project, str(session.owner), session.created)


def pick(database: Database, kind: Kind, sessions: list[Session], target: str | None) -> Session:
    """By its name in tmux, its agent, or a unique prefix of its id. With no target, the only one."""
    found = sessions
    if target is not None:
        found = [each for each in sessions if target in (each.name, each.agent, each.id)]
        found = found or [each for each in sessions if target and each.id.startswith(target.lower())]
    if not found and (other := Sessions(database).get(target or "")) and other.kind != kind:
        _, attach, end = _VERBS[other.kind]
        raise Problem(f"session {target} is {other.kind}", f"Use `syncmill session {attach}` or `{end}` for it.")
    if not found:
        cause = "there is no such session here" if target is None else f"there is no session {target!r} here"
        raise Problem(cause, f"`syncmill session {_VERBS[kind][0]}` shows those of this kind.")
    if len(found) > 1:
        raise Problem(f"that fits the sessions {', '.join(each.id for each in found[:8])}", "Name one by its id.")
    return found[0]


def find_isolated(project: Project, target: str | None) -> Session:
    return pick(project.database, "isolated", Sessions(project.database).of(project, "isolated"), target)


@contextmanager
def holding(project: Project, session_id: str) -> Iterator[Job]:
    """For one process to furnish, start, checkpoint or close an isolated session."""
    with ExitStack() as held:
        try:
            job = held.enter_context(Jobs(project.database).claim(project_subject(project, "session", session_id)))
        except Busy:
            raise Busy(
                f"session {session_id} is busy in another process",
                f"Wait for that, or end it with `syncmill stop {session_id}`.",
            ) from None
        yield job
