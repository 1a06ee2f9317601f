"""Announcing the endings that are due, each once."""

import sqlite3
import sys
from collections.abc import Callable
from contextlib import suppress

from syncmill.state.announcements import take_due
from syncmill.state.project import Project
from syncmill.system import debug
from syncmill.system.problem import Problem
from syncmill.system.text import printable


def _on_stderr(warning: str) -> None:
    with suppress(OSError):
        print(printable(warning), file=sys.stderr, flush=True)


def announce_endings(project: Project, warn: Callable[[str], object] = _on_stderr) -> None:
    """Tell the user of each run that this process has ended, or found dead. Nothing here can fail the caller."""
    with debug.ignoring("announcing the end of a run", Problem, OSError, sqlite3.DatabaseError):
        # A notifier may take seconds, and must not hold up every other writer.
        if project.database.is_in_transaction:
            return
        while announcement := take_due(project.database, project.id):
            # This is slow to import, and most commands have nothing to announce.
            from syncmill.runs.notify.channels import deliver

            for warning in deliver(project, announcement):
                warn(warning)
