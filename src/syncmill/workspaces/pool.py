"""The pool of warm workspaces. Each is a full checkout, so the pool is capped and expires."""

import itertools
import time
from pathlib import Path

from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.state.run_store import RunStore
from syncmill.system import files
from syncmill.system.locks import Lock
from syncmill.workspaces.location import (
    has_surroundings,
    pool_root,
    recorded_directory,
    remove_workspace,
    usual_directory,
)
from syncmill.workspaces.sandbox.caches import STRANGERS_CACHES, remove_stale_caches, remove_strangers_caches
from syncmill.workspaces.strangers import strangers_run_in
from syncmill.workspaces.surroundings import Surroundings
from syncmill.workspaces.workspace import Workspace


class Pool:
    """One project's numbered workspaces. Each is in use while its lock is held."""

    def __init__(self, project: Project, store: Store) -> None:
        self._project = project
        self._store = store
        self._root = pool_root(project)
        self._directory = files.private_directory(files.private_directory(self._root) / project.id)
        self._surroundings = Surroundings(project.checkout.root if has_surroundings(project) else None)

    def _as_it_was_left(self, number: int, lock: Lock) -> Workspace:
        home = self._directory / str(number)
        directory = recorded_directory(home) or home / self._project.name
        return Workspace(self._store, home, directory, lock, self._surroundings)

    def lease(self, preferred: int | None = None) -> Workspace:
        """Take the preferred workspace if it is free, or else the first that is. Release its lock when done."""
        first = [preferred] if preferred else []
        for number in itertools.chain(first, itertools.count(1)):
            if lock := take_if_idle(self._directory, number, self._project.run_store):
                (self._directory / f"{number}.lock").touch()
                workspace = self._as_it_was_left(number, lock)
                workspace.move_to(usual_directory(self._project, number))
                return workspace
        raise AssertionError

    def reclaim(self, number: int) -> Workspace:
        """Take the workspace of a dead run, as that run left it."""
        return self._as_it_was_left(number, Lock.wait(self._directory / f"{number}.lock"))

    def trim(self, *, everywhere: bool = False) -> None:
        """Remove idle workspaces beyond the cap or past their time; the latter in other projects too.

        A project's caches go after its last workspace.
        """
        settings = self._project.settings.workspace
        lock_files = self._root.glob("*/*.lock") if everywhere else self._directory.glob("*.lock")
        for lock_file in lock_files:
            directory = lock_file.parent
            home = lock_file.with_suffix("")
            if not lock_file.stem.isdigit() or not (home / ".state").is_dir():
                continue
            number = int(lock_file.stem)
            is_surplus = directory == self._directory and number > settings.keep
            # Each lease touches the lock file.
            is_stale = time.time() - lock_file.stat().st_mtime > settings.stale_seconds
            if not (is_surplus or is_stale):
                continue
            run_store = RunStore(self._project.database, directory.name, self._project.worktrees)
            if lock := take_if_idle(directory, number, run_store):
                with lock:
                    remove_workspace(home)
        for directory in self._root.glob("*-" + "[0-9a-f]" * 10) if everywhere else [self._directory]:
            remove_stale_caches(directory, settings.stale_seconds)

    def strangers_runs(self) -> list[str]:
        """List the runs that have throw-away caches, since they ran a stranger's code."""
        return [path.name for path in (self._directory / STRANGERS_CACHES).glob("*") if path.is_dir()]

    def throw_away(self, strangers_run: str) -> None:
        """Remove the workspaces in which a run had a stranger's code, and then its caches, which they may need."""
        for home in self._directory.iterdir():
            if home.name.isdigit() and strangers_run_in(home) == strangers_run:
                lock = take_if_idle(self._directory, int(home.name), self._project.run_store)
                if lock is None:
                    return
                with lock:
                    if strangers_run_in(home) == strangers_run:
                        remove_workspace(home)
        remove_strangers_caches(self._directory, strangers_run)


def take_if_idle(directory: Path, number: int, run_store: RunStore) -> Lock | None:
    """Lock a workspace, unless it is in use or holds edits that a dead run or an open session has not saved."""
    lock = Lock.attempt(directory / f"{number}.lock")
    if lock and run_store.has_unsaved_edits(number):
        lock.release()
        return None
    return lock
