"""The pool of warm workspaces. Each is a full checkout, so the pool is capped and expires."""

import itertools
import time
from pathlib import Path

from syncmill.snapshots.store import Store
from syncmill.state.project import Project, open_home
from syncmill.state.run_store import RunStore
from syncmill.system import files
from syncmill.system.locks import Lock
from syncmill.workspaces.workspace import Workspace


def pool_root(project: Project) -> Path:
    chosen = project.settings.workspace.root
    return Path(chosen).expanduser().resolve() if chosen else open_home() / "workspaces"


class Pool:
    def __init__(self, project: Project, store: Store) -> None:
        self._project, self._store = project, store
        self._root = pool_root(project)
        self._directory = files.private_directory(files.private_directory(self._root) / project.id)

    def _workspace(self, number: int, lock: Lock) -> Workspace:
        return Workspace(self._store, number, self._directory / str(number), self._project.name, lock)

    def lease(self, preferred: int | None = None) -> Workspace:
        """The preferred workspace if it is free, or else the first that is. Release its lock when done."""
        for number in itertools.chain([preferred] if preferred else [], itertools.count(1)):
            if lock := _take(self._directory, number, self._project.run_store):
                (self._directory / f"{number}.lock").touch()
                return self._workspace(number, lock)
        raise AssertionError

    def reclaim(self, number: int) -> Workspace:
        """The workspace of a dead run, as that run left it."""
        return self._workspace(number, Lock.wait(self._directory / f"{number}.lock"))

    def trim(self, *, everywhere: bool = False) -> None:
        """Remove idle workspaces beyond the cap or past their time; the latter in other projects too."""
        settings = self._project.settings.workspace
        for marker in self._root.glob("*/*.lock") if everywhere else self._directory.glob("*.lock"):
            directory, home = marker.parent, marker.with_suffix("")
            if not marker.stem.isdigit() or not (home / ".state").is_dir():
                continue
            surplus = directory == self._directory and int(marker.stem) > settings.keep
            if surplus or time.time() - marker.stat().st_mtime > settings.stale_seconds:
                run_store = RunStore(self._project.database, directory.name)
                if lock := _take(directory, int(marker.stem), run_store):
                    with lock:
                        remove_workspace(home)


def remove_workspace(home: Path) -> None:
    """The stamp goes first, so that what a crash leaves is not taken for a warm workspace."""
    (home / ".state/conversions").unlink(missing_ok=True)
    files.remove(home)


def _take(directory: Path, number: int, run_store: RunStore) -> Lock | None:
    """Lock a workspace, unless it is in use or holds edits that a dead run or an open session has not saved."""
    lock = Lock.attempt(directory / f"{number}.lock")
    if lock and run_store.has_unsaved_edits(number):
        lock.release()
        return None
    return lock
