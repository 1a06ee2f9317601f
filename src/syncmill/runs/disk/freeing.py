"""Freeing what one project takes and does not need."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from syncmill.jobs import Jobs, forget_job, is_held
from syncmill.journal.journal import Journal
from syncmill.model import Run
from syncmill.runs.disk.folders import Folders, caches_in, folders_of
from syncmill.runs.disk.known import Known
from syncmill.runs.disk.work import given_up, work_held, work_held_without_repository
from syncmill.runs.live import live_jobs
from syncmill.runs.prune import compact_store, prune
from syncmill.runs.trying import is_in_use, release_spare_trials
from syncmill.snapshots.store import Store
from syncmill.system import files
from syncmill.system.locks import Lock
from syncmill.system.problem import Problem
from syncmill.workspaces.location import has_surroundings, remove_workspace
from syncmill.workspaces.pool import take_if_idle
from syncmill.workspaces.sandbox.caches import remove_caches
from syncmill.workspaces.trials import Trial, Trials

# The tables that hold a project's records, but for its runs. Its notes lie elsewhere, and stay.
_ITEMS = "SELECT sequence FROM items WHERE project = ?"
_FORGETTING = (
    f"DELETE FROM item_needs WHERE item IN ({_ITEMS})",
    f"DELETE FROM item_history WHERE item IN ({_ITEMS})",
    *(
        f"DELETE FROM {table} WHERE project = ?"
        for table in ("items", "decisions", "rooms", "workflows", "trials", "sessions", "pulls", "tallies")
    ),
)


class Cleaning:
    """What can go of one project, and its removal."""

    def __init__(self, known: Known, *, forgets: bool = False) -> None:
        """With `forgets`, the project's work goes too."""
        self.project = known.project
        self.whereabouts = known.whereabouts
        self.folders = Folders(known.project)
        self.is_busy = self._is_busy()
        self.forgets = forgets
        is_present = known.whereabouts == "present"
        self.work = work_held(self.folders) if is_present else work_held_without_repository(self.folders)
        if forgets:
            self.work = []
        self._goes_whole = forgets or (known.whereabouts == "deleted" and not self.work)
        # A worker's repository keeps no runs, and the worker tidies its store.
        self._has_runs_to_tidy = is_present and has_surroundings(self.project)

    def _is_busy(self) -> bool:
        """True if a job uses the project's files. A watch or a board may wait for days, and uses none meanwhile."""
        project = self.project
        with self._keeping_runs_out() as is_alone:
            if not is_alone:
                return True
        if not has_surroundings(project):
            return Jobs(project.database).is_alive("this home's worker")
        if self.whereabouts == "present":
            return False
        return bool(live_jobs(project)) or any(is_in_use(project, trial) for trial in Trials(project).all())

    def freeable(self) -> list[Path]:
        """List the folders that `free` would remove. Packing the store may free more."""
        folders = self.folders
        if self.is_busy:
            return []
        if self._goes_whole:
            return list(folders.parts())
        homes = [home for home in folders.workspaces() if self._is_idle(home)]
        homes += [Path(trial.home) for trial in self._spare_trials()]
        paths = [folder for home in homes for folder in folders_of(home)]
        for pool in folders.pools:
            if set(_homes_in(pool)) <= set(homes):
                paths += caches_in(pool)
        if self._has_runs_to_tidy:
            paths += [folders.directory / "logs" / run.id for run in given_up(self.project)]
        return paths

    def _is_idle(self, home: Path) -> bool:
        return not (is_held(home.with_suffix(".lock")) or self.project.run_store.has_unsaved_edits(int(home.name)))

    def _spare_trials(self) -> list[Trial]:
        """List the trials that only `exec` has used. Their edits can be saved only where the repository is."""
        trials = Trials(self.project).all() if self._has_runs_to_tidy else []
        return [trial for trial in trials if not trial.is_kept and not is_in_use(self.project, trial)]

    def free(self) -> None:
        """Remove what holds no work. Each step looks again, under a lock, at what is in use by then."""
        project = self.project
        if self.is_busy:
            return
        has_store = self._has_runs_to_tidy and (self.folders.directory / "store.git").exists()
        if has_store:
            release_spare_trials(project, 0)
            prune(project, Store(project), given_up(project))
        with self._keeping_runs_out() as is_alone:
            if not is_alone:
                self.is_busy = True
                return
            if self.forgets:
                self._remove_workspaces_with_work()
            self._remove_idle_workspaces()
            if self._goes_whole:
                self._remove_the_rest()
        if has_store:
            compact_store(project, Store(project))

    @contextmanager
    def _keeping_runs_out(self) -> Iterator[bool]:
        """Have any run that starts now wait, and say whether none is at work already."""
        store = self.folders.directory / "store.git"
        if not store.is_dir():
            yield True
        elif lock := Lock.attempt(store / "in-use"):
            with lock:
                yield True
        else:
            yield False

    def _remove_idle_workspaces(self) -> None:
        for home in self.folders.workspaces():
            if lock := take_if_idle(home.parent, int(home.name), self.project.run_store):
                with lock:
                    remove_workspace(home)
        for pool in self.folders.pools:
            # A virtual environment may have its Python there.
            if not _homes_in(pool):
                remove_caches(pool)
        for pool in self.folders.visible_pools:
            with suppress(OSError):  # it is not empty
                pool.rmdir()

    def _remove_workspaces_with_work(self) -> None:
        for home in self.folders.workspaces():
            lock = Lock.attempt(home.with_suffix(".lock"))
            if lock is None:
                raise Problem(f"a command is still running in {folders_of(home)[-1]}", "End it first.")
            with lock:
                remove_workspace(home)
        for trial in Trials(self.project).all():
            remove_workspace(Path(trial.home))

    def _remove_the_rest(self) -> None:
        """Remove the records first, so that none names a commit that is gone."""
        project = self.project
        if not self.forgets and (any(map(_homes_in, self.folders.pools)) or work_held(self.folders)):
            return
        runs = project.run_store.runs()
        self._delete_records(runs)
        for run in runs:
            Journal(project.database).forget(run.id)
            forget_job(run.id)
        for folder in (*self.folders.visible_pools, *self.folders.pools, self.folders.directory):
            files.remove(folder)

    def _delete_records(self, runs: list[Run]) -> None:
        project = self.project
        with project.database.transaction():
            for run in runs:
                project.run_store.delete_run(run.id)
            for statement in _FORGETTING if self.forgets else ():
                project.database.execute(statement, project.id)


def _homes_in(pool: Path) -> list[Path]:
    """List the homes of a pool's workspaces and trials."""
    return [path for path in pool.glob("*") if path.name.isdigit()]
