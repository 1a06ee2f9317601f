"""A trial: a workspace in which the user tries a candidate, and may edit it.

It lies beside the pool and is no part of it. Its number is never given out again, so no other files ever appear at its
path, and it keeps no agent from the workspace of its conversation.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from syncmill.model import Candidate, run_of
from syncmill.state.database import encode
from syncmill.state.project import Project
from syncmill.system import files
from syncmill.system.locks import Lock
from syncmill.workspaces.surroundings import Surroundings

if TYPE_CHECKING:
    from syncmill.snapshots.store import Store
    from syncmill.workspaces.workspace import Workspace

# The pool counts its own workspaces from 1.
_FIRST_NUMBER = 10_000


class Trial(Struct, frozen=True):
    """A directory that holds a candidate's files for the user."""

    id: int
    opened: str
    """The candidate that it was made for."""
    holds: str
    """The candidate that its files were when they were last looked at."""
    home: str
    directory: str
    is_ready: bool = False
    """It has been prepared. Until then, what it holds is nobody's work."""
    is_kept: bool = False
    """The user has been given its path, so only the user releases it."""
    session: str | None = None
    """The session whose workspace it is, if any."""

    @property
    def run(self) -> str:
        return run_of(self.opened)


class Trials:
    """The trials of one project."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._database = project.database

    def all(self, run_id: str | None = None) -> list[Trial]:
        """List the trials of a run, or of every run, newest first."""
        query = "SELECT record FROM trials WHERE project = ? AND run = ifnull(?, run) ORDER BY id DESC"
        return self._database.records(Trial, query, self._project.id, run_id)

    def get(self, trial_id: int) -> Trial | None:
        return self._database.record(Trial, "SELECT record FROM trials WHERE id = ?", trial_id)

    def of_session(self, session_id: str) -> Trial | None:
        return next((trial for trial in self.all() if trial.session == session_id), None)

    def add(self, candidate: Candidate) -> Trial:
        """Record a new trial, with a place of its own. From here until it is deleted, its run is not pruned."""
        from syncmill.workspaces.location import pool_root, usual_directory

        project = self._project
        with self._database.transaction(durable=True):
            statement = "INSERT INTO trials (project, run, record) VALUES (?, ?, '')"
            trial_id = self._database.execute(statement, project.id, candidate.run).lastrowid
            assert trial_id
            number = _FIRST_NUMBER + trial_id
            home = files.private_directory(pool_root(project)) / project.id / str(number)
            directory = usual_directory(project, number)
            return self._save(Trial(trial_id, candidate.id, candidate.id, str(home), str(directory)))

    def change(self, trial: Trial, **changes: str | bool) -> Trial:
        """Change some fields of a trial, and return it."""
        with self._database.transaction(durable=True):
            return self._save(replace(self.get(trial.id) or trial, **changes))

    def _save(self, trial: Trial) -> Trial:
        self._database.execute("UPDATE trials SET record = ? WHERE id = ?", encode(trial), trial.id)
        return trial

    def delete(self, trial: Trial) -> None:
        self._database.execute("DELETE FROM trials WHERE id = ?", trial.id)
        self._lock_file(trial).unlink(missing_ok=True)

    def _lock_file(self, trial: Trial) -> Path:
        return files.private_directory(self._project.directory / "trials") / f"{trial.id}.lock"

    @contextmanager
    def holding(self, store: "Store", trial: Trial) -> "Iterator[Workspace]":
        """Give a trial's workspace, for one process at a time to prepare, capture or remove.

        The user's commands do not hold it, so edits are saved while a server runs there.
        """
        from syncmill.workspaces.workspace import Workspace

        with Lock.wait(self._lock_file(trial)) as lock:
            surroundings = Surroundings(self._project.checkout.root)
            yield Workspace(store, Path(trial.home), Path(trial.directory), lock, surroundings)
