"""Jobs: which process is working on a subject. A job is alive exactly while its lock is held.

Each job has a lock file of its own, and the table's key decides who has the subject, so
looking at a job never gets in the way of claiming one.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from syncmill.state.database import Database
from syncmill.system.files import private_directory
from syncmill.system.guard import end_marked
from syncmill.system.locks import Lock
from syncmill.system.problem import Problem


class Busy(Problem):
    pass


class Job(NamedTuple):
    lock: Lock
    mark: str
    """A variable to set to 1 for its processes, by which they are found if even their guard is killed."""


def _mark(path: Path) -> str:
    return f"SYNCMILL_JOB_{path.name}"


class Jobs:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._directory = private_directory(database.path.parent / "jobs")

    def _holder(self, subject: str) -> tuple[Path, int] | None:
        row = self._database.execute("SELECT id, pid FROM jobs WHERE subject = ?", subject).fetchone()
        return (self._directory / row[0], row[1]) if row else None

    def is_alive(self, subject: str) -> bool:
        holder = self._holder(subject)
        return holder is not None and _is_held(holder[0])

    @contextmanager
    def claim(self, subject: str, *, wait: bool = False) -> Iterator[Job]:
        """Take a subject that is free or whose holder is dead. Otherwise wait for it, or raise Busy."""
        path = self._directory / os.urandom(8).hex()
        with Lock.wait(path) as lock:
            try:
                while holder := self._take(subject, path):
                    if not wait:
                        raise Busy(f"{subject} is in use by process {holder[1]}", "Wait for it to finish.")
                    Lock.wait(holder[0], shared=True).release()
                    holder[0].unlink(missing_ok=True)
                yield Job(lock, _mark(path))
            finally:
                self._database.execute("DELETE FROM jobs WHERE subject = ? AND id = ?", subject, path.name)
                path.unlink(missing_ok=True)

    def _take(self, subject: str, path: Path) -> tuple[Path, int] | None:
        """Return the live holder, if there is one in the way."""
        with self._database.transaction():
            if holder := self._holder(subject):
                if _is_held(holder[0]):
                    return holder
                end_marked(_mark(holder[0]))
                holder[0].unlink(missing_ok=True)
            self._database.execute("REPLACE INTO jobs VALUES (?, ?, ?)", subject, path.name, os.getpid())
        return None


def _is_held(path: Path) -> bool:
    if not path.exists():
        return False
    lock = Lock.attempt(path, shared=True)
    if lock:
        lock.release()
    return lock is None
