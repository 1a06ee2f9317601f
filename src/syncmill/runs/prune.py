"""Retiring runs, and keeping the state home from growing without end."""

import time
from contextlib import suppress

from syncmill.config.numbers import DAY
from syncmill.engine.progress import Progress
from syncmill.jobs import Busy, Jobs, forget_job
from syncmill.journal.journal import Journal
from syncmill.model import Run, run_of
from syncmill.runs import states
from syncmill.runs.apply import is_lost
from syncmill.runs.dead_runs import run_subject
from syncmill.runs.recover import holding_run
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.state.tallies import archive
from syncmill.system import debug, files
from syncmill.system.problem import Problem
from syncmill.workspaces.pool import Pool
from syncmill.workspaces.trials import Trials


def discard(project: Project, run_id: str, progress: Progress) -> Run:
    """Give up a run's result. The run that it continued becomes pending again."""
    if project.run_store.find(run_id).state == "running":
        raise Problem(f"run {run_id} is still running", f"`syncmill stop {run_id}` ends it.")
    with holding_run(project, run_id, progress), project.database.transaction():
        run = project.run_store.find(run_id)
        if is_lost(project, run):
            run = states.mark_undone(project, run.id)
        if run.state == "applied":
            raise Problem(f"run {run.id} is applied", f"Take it back first with `syncmill undo {run.id}`.")
        parent = project.run_store.get(run.parent) if run.parent and run.state == "pending" else None
        if parent and parent.state == "superseded":
            states.reinstate(project, parent.id)
        return states.mark_discarded(project, run.id)


def prunable(project: Project, keep: int) -> list[Run]:
    """List the finished runs beyond the `keep` that changed last, but for those still needed.

    A pending follow-up needs the runs that it carries, and a directory that the user has opened needs its own.
    """
    finished = project.run_store.finished(skip=keep)
    if not finished:
        return []
    open_runs = project.run_store.runs("pending", "running", "needs_input")
    carried = {run_of(name) for run in open_runs for name in run.carries}
    opened = {trial.run for trial in Trials(project).all() if trial.is_kept}
    unneeded = [run for run in finished if run.id not in carried | opened and not _brought_kept_work(project, run)]
    return [run for run in unneeded if not Journal(project.database).has_unfinished(run.id)]


def _brought_kept_work(project: Project, run: Run) -> bool:
    """True if it applied the work of a run that is kept. Only its record says that this work is in the checkout."""
    if run.state != "applied":
        return False
    carried = (project.run_store.get(run_of(name)) for name in run.carries)
    return any(earlier and (earlier.is_held or earlier.state == "pending") for earlier in carried)


def prune(project: Project, store: Store, runs: list[Run]) -> None:
    """Delete these runs, with their logs and commits. Their agents' records keep them."""
    for run in runs:
        if not _release_trials(project, run):
            continue
        with suppress(Busy), Jobs(project.database).claim(run_subject(run.id)):
            with project.database.transaction():
                # It may have been undone, applied or opened meanwhile.
                if project.run_store.get(run.id) != run or Trials(project).all(run.id):
                    continue
                archive(project, run)
                project.run_store.delete_run(run.id)
            Journal(project.database).forget(run.id)
            files.remove(project.logs(run.id))
            forget_job(run.id)
            store.release(run.id)


def _release_trials(project: Project, run: Run) -> bool:
    """Release the directories that `exec` has left for a run, and say whether the run may go."""
    trials = Trials(project).all(run.id)
    if not trials:
        return True
    from syncmill.runs.trying import release  # slow to import

    with suppress(Problem):  # such as a command that still runs there
        # A run that has only now got the user's edits stays for them to be seen.
        return all(not trial.is_kept and release(project, trial)[0].holds == trial.holds for trial in trials)
    return False


def reclaim_space(project: Project, store: Store) -> None:
    """Remove idle workspaces, and the objects that no run needs."""
    _throw_away_what_strangers_left(project, store)
    Pool(project, store).trim(everywhere=True)
    compact_store(project, store)


def _throw_away_what_strangers_left(project: Project, store: Store) -> None:
    """Remove the caches and workspaces of the runs with a stranger's code, but for those at work or being tried."""
    pool = Pool(project, store)
    for run_id in pool.strangers_runs():
        with suppress(Busy), Jobs(project.database).claim(run_subject(run_id)):
            if not Trials(project).all(run_id):
                pool.throw_away(run_id)


def compact_store(project: Project, store: Store) -> None:
    """Remove the objects that no run needs."""
    # A session's or a trial's own repository borrows the user's history from the store, where no ref leads to it.
    if not (project.run_store.has_isolated_session() or any(trial.is_kept for trial in Trials(project).all())):
        store.compact()


def tidy(project: Project, store: Store, spare: str) -> None:
    """Prune and trim after a run. Its result is safe by now, and a chore that fails is tried again next time."""
    with debug.ignoring("tidying up after a run", Problem, OSError):
        prune(project, store, [run for run in prunable(project, project.settings.runs.keep_last) if run.id != spare])
        _throw_away_what_strangers_left(project, store)
        Pool(project, store).trim()
        stamp = project.directory / "tidied"
        if not stamp.exists():
            stamp.touch()
        elif time.time() - stamp.stat().st_mtime > DAY:
            stamp.touch()
            reclaim_space(project, store)
