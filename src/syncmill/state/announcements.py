"""The endings of runs that the user has still to be told of.

One is saved in the transaction that ends its run, and deleted by the one process that announces it.
"""

import os
from typing import NamedTuple

import msgspec

from syncmill.model import Run, RunState
from syncmill.state.database import Database, encode
from syncmill.system.terminal import Terminal


class Announcement(NamedTuple):
    """A run that has stopped working, the state that it stopped in, and the terminal that had started it."""

    run: str
    state: RunState
    terminal: Terminal | None
    call_for_help: str | None = None
    """Why its board item needs a person, although the run itself has a result."""


def note_start(database: Database, run: Run, terminal: Terminal | None) -> None:
    """Record that a run works now, so that its end will be announced."""
    # A checkpoint saves what the user has just done by hand.
    if run.strategy != "checkpoint" and not (run.request.part_of or run.is_watched):
        database.execute("DELETE FROM announcements WHERE run = ? AND state IS NULL", run.id)
        database.execute("INSERT INTO announcements (run, terminal) VALUES (?, ?)", run.id, encode(terminal))


def note_end(database: Database, run: Run) -> None:
    """If the run was working until now, leave its announcement to this process."""
    statement = "UPDATE announcements SET state = ?, pid = ? WHERE run = ? AND state IS NULL"
    database.execute(statement, run.state, os.getpid(), run.id)


def note_call_for_help(database: Database, run_id: str, reason: str) -> None:
    """Have a run's end announced as needing a person."""
    database.execute("UPDATE announcements SET call_for_help = ? WHERE run = ?", reason, run_id)


def withdraw(database: Database, run_id: str) -> None:
    """Leave a run's end untold, since the work goes on in another run."""
    database.execute("DELETE FROM announcements WHERE run = ?", run_id)


def take_due(database: Database, project: str) -> Announcement | None:
    """Take a project's oldest announcement that is this process's, or that a dead process has left."""
    query = """SELECT announcements.id, pid, run, announcements.state, terminal, call_for_help
               FROM announcements CROSS JOIN runs ON runs.id = run
               WHERE project = ? AND announcements.state IS NOT NULL ORDER BY announcements.id"""
    for row, pid, run_id, state, terminal, call_for_help in database.execute(query, project).fetchall():
        if pid != os.getpid() and _is_alive(pid):
            continue
        if database.execute("DELETE FROM announcements WHERE id = ?", row).rowcount:
            return Announcement(run_id, state, msgspec.json.decode(terminal, type=Terminal | None), call_for_help)
    return None


def _is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True
