"""Jobs: which process is working on a subject. A job is alive exactly while its lock is held.

Each job has a lock file of its own, and the table's key decides who has the subject, so
looking at a job never gets in the way of claiming one.
"""

import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from syncmill.state.database import Database
from syncmill.state.project import open_home
from syncmill.system.consent import Question
from syncmill.system.files import private_directory, replace
from syncmill.system.guard import end_marked
from syncmill.system.locks import Lock
from syncmill.system.problem import Problem


class Busy(Problem):
    """Another process is working on the subject."""


class Job(NamedTuple):
    """This process's hold on a subject."""

    lock: Lock
    mark: str
    """A variable to set to 1 for its processes, by which they are found if even their guard is killed."""


class JobError(msgspec.Struct, frozen=True, omit_defaults=True):
    """The Problem that ended a job."""

    cause: str
    hint: str
    question: Question | None = None
    """What the user must agree to first, if that is what stopped it."""


class JobEnding(msgspec.Struct, frozen=True):
    """How a job in a process of its own has ended."""

    kind: str
    """The kind of action that it carried out, which tells the type of its result."""
    exit_code: int
    result: msgspec.Raw
    error: JobError | None = None
    notices: tuple[str, ...] = ()
    prints_json: bool = False


def _mark(path: Path) -> str:
    return f"SYNCMILL_JOB_{path.name}"


class Jobs:
    """The jobs of every project."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._directory = private_directory(database.path.parent / "jobs")

    def _holder(self, subject: str) -> tuple[Path, int] | None:
        row = self._database.execute("SELECT id, pid FROM jobs WHERE subject = ?", subject).fetchone()
        return (self._directory / row[0], row[1]) if row else None

    def is_alive(self, subject: str) -> bool:
        holder = self._holder(subject)
        return holder is not None and is_held(holder[0])

    def alive(self) -> dict[str, int]:
        """Return each subject that is being worked on, with its process."""
        rows = self._database.execute("SELECT subject, id, pid FROM jobs").fetchall()
        return {subject: pid for subject, name, pid in rows if is_held(self._directory / name)}

    def time_of_claim(self, subject: str) -> float | None:
        """Return when a subject's job began, unless it has ended."""
        with suppress(FileNotFoundError):
            if holder := self._holder(subject):
                return holder[0].stat().st_mtime
        return None

    def stop(self, subject: str, *, force: bool = False) -> None:
        """End a subject's job, and return once all its processes are gone."""
        if (holder := self._holder(subject)) and is_held(holder[0]):
            with suppress(ProcessLookupError):  # only its guards are left, and they are ending
                os.kill(holder[1], signal.SIGKILL if force else signal.SIGTERM)
            if force:
                end_marked(_mark(holder[0]))
            _wait_for(holder[0])

    @contextmanager
    def claim(self, subject: str, *, wait: bool = False) -> Iterator[Job]:
        """Take a subject that is free or whose holder is dead. Otherwise wait for it, or raise Busy."""
        path = self._directory / os.urandom(8).hex()
        with Lock.wait(path) as lock:
            try:
                while holder := self._take(subject, path):
                    if not wait:
                        raise Busy(f"{subject} is in use by process {holder[1]}", "Wait for it to finish.")
                    _wait_for(holder[0])
                yield Job(lock, _mark(path))
            finally:
                self._database.execute("DELETE FROM jobs WHERE subject = ? AND id = ?", subject, path.name)
                path.unlink(missing_ok=True)

    def _take(self, subject: str, path: Path) -> tuple[Path, int] | None:
        """Return the live holder, if there is one in the way."""
        with self._database.transaction():
            if holder := self._holder(subject):
                if is_held(holder[0]):
                    return holder
                end_marked(_mark(holder[0]))
                holder[0].unlink(missing_ok=True)
            self._database.execute("REPLACE INTO jobs VALUES (?, ?, ?)", subject, path.name, os.getpid())
        return None


def _wait_for(path: Path) -> None:
    Lock.wait(path, shared=True).release()
    path.unlink(missing_ok=True)


def job_log(name: str) -> Path:
    """Return the file that holds a detached job's progress."""
    return private_directory(open_home() / "detached") / f"{name}.log"


def _ending_file(name: str) -> Path:
    return job_log(name).with_suffix(".json")


def save_ending(name: str, ending: JobEnding) -> None:
    replace(_ending_file(name), msgspec.json.encode(ending))
    # A file's own time is coarse, and may lie before that of the run's last event.
    os.utime(_ending_file(name), (time.time(), time.time()))


def read_ending(name: str) -> JobEnding | None:
    """Return how the last detached job of this id ended. None if there was none, or it is alive, or it was killed."""
    try:
        return msgspec.json.decode(_ending_file(name).read_bytes(), type=JobEnding)
    except FileNotFoundError:
        return None


def time_of_ending(name: str) -> float:
    """Return when a detached job that has left an ending did so."""
    return _ending_file(name).stat().st_mtime


def forget_job(name: str) -> None:
    """Remove what a detached job has left."""
    _ending_file(name).unlink(missing_ok=True)
    job_log(name).unlink(missing_ok=True)


def is_held(path: Path) -> bool:
    if not path.exists():
        return False
    lock = Lock.attempt(path, shared=True)
    if lock:
        lock.release()
    return lock is None
