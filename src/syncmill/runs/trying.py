"""Opening a candidate's files for the user, and releasing them again."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from syncmill.engine.progress import Progress
from syncmill.jobs import Busy, Job, Jobs
from syncmill.model import Candidate
from syncmill.runs.own_edits import candidate_named, save_edits
from syncmill.snapshots.store import Store
from syncmill.state.project import Project, session_pointer
from syncmill.system import files
from syncmill.system.problem import Problem
from syncmill.system.tasks import run_interruptibly
from syncmill.system.text import name_some
from syncmill.workspaces.capture.capture import capture
from syncmill.workspaces.capture.leftovers import rescue_leftovers
from syncmill.workspaces.capture.products import without_products
from syncmill.workspaces.location import remove_workspace
from syncmill.workspaces.provider import SetupFailed, WorkspaceProvider
from syncmill.workspaces.trials import Trial, Trials
from syncmill.workspaces.workspace import Workspace

_SPARE_TRIALS = 2
"""How many directories that only `exec` has used stay warm in a project."""


class Visit(NamedTuple):
    """A trial that this process is using, so that it is not released."""

    trial: Trial
    workspace: Workspace
    """Its lock is not held."""
    workspaces: WorkspaceProvider
    job: Job


def trial_for(project: Project, candidate: Candidate, progress: Progress, *, keep: bool) -> Trial:
    """Return a candidate's trial, with its files and dependencies ready.

    One to `keep` is the same each time, with any edits since. Any other holds exactly the candidate's files.
    """
    trials = Trials(project)
    # Two commands that start together must come to the same directory.
    with Jobs(project.database).claim(f"trials of {project.id}", wait=True):
        own = [trial for trial in reversed(trials.all(candidate.run)) if not trial.session]
        given = [trial for trial in own if trial.is_kept and trial.opened == candidate.id]
        exact = [trial for trial in own if trial.holds == candidate.id]
        fitting = [*given, *exact] if keep else exact
        if given and not keep and given[0].holds != candidate.id:
            progress.say(f"This runs on {candidate.id} as it was. Your edits to it are {given[0].holds}.")
        if not fitting:
            release_spare_trials(project, _SPARE_TRIALS - 1)
        trial = fitting[0] if fitting else trials.add(candidate)
        if keep and not trial.is_kept:
            trial = trials.change(trial, is_kept=True, opened=candidate.id)
    with visiting(project, trial, progress) as visit:
        return visit.trial


@contextmanager
def visiting(project: Project, trial: Trial, progress: Progress) -> Iterator[Visit]:
    """Use a trial, and make its files first if they are not there."""
    trials = Trials(project)
    store = Store(project)
    with Jobs(project.database).claim(f"{_visitors(trial)}{os.getpid()}") as job:
        with store.in_use(), trials.holding(store, trial) as workspace:
            current = trials.get(trial.id)
            if current is None:
                raise Problem(f"the directory of {trial.opened} has just been released", "Run the command again.")
            run = project.run_store.find(trial.run)
            workspaces = WorkspaceProvider(project, store, run.id, run.head, run.gate, job)
            if not (current.is_ready and workspace.directory.is_dir()):
                trials.change(current, is_ready=False)
                workspace.clear()
                prepare(workspaces, workspace, candidate_named(project, current.holds), progress)
                current = trials.change(current, is_ready=True)
            # So that a command typed there means this project.
            files.private_directory(session_pointer(workspace.place).parent)
            files.replace(session_pointer(workspace.place), os.fsencode(project.checkout.root))
        yield Visit(current, workspace, workspaces, job)


def prepare(workspaces: WorkspaceProvider, workspace: Workspace, candidate: Candidate, progress: Progress) -> None:
    """Put a candidate's files in a workspace, where git shows its changes as uncommitted."""
    base = workspaces.project.run_store.find(candidate.run).base
    progress.show(candidate.id, "preparing its files")
    try:
        run_interruptibly(workspaces.prepare(workspace, candidate.commit, committed=base))
    except SetupFailed as failed:  # which may be just what the user has come to look into
        progress.say(f"Dependencies may be missing: {failed.cause}. {failed.hint}")
    progress.finish(candidate.id, "")


def require_harmless(candidate: Candidate, program: str) -> None:
    """Refuse to show a candidate's risky files to a program outside the sandbox, which may run them unasked."""
    if candidate.risky:
        raise Problem(
            f"{program} has no sandbox, and {candidate.id} changes {name_some(r.in_words for r in candidate.risky)}",
            f"`syncmill diff {candidate.id}` shows the changes. If they are harmless, add `--allow-risky`.",
        )


def _visitors(trial: Trial) -> str:
    """Return how the name of each job that uses a trial begins. The process's id follows."""
    return f"trial {trial.id} used by "


def is_in_use(project: Project, trial: Trial) -> bool:
    """True while a command or a shell of ours runs in a trial."""
    return any(subject.startswith(_visitors(trial)) for subject in Jobs(project.database).alive())


def release(project: Project, trial: Trial) -> tuple[Trial, Path | None]:
    """Save a trial's edits and remove it. Return it as it ended, with the folder of anything else that was rescued."""
    trials = Trials(project)
    store = Store(project)
    with trials.holding(store, trial) as workspace:
        if trials.get(trial.id) is None:
            return trial, None
        if is_in_use(project, trial):
            raise Busy(f"a command is still running in the directory of {trial.opened}", "End it first.")
        if project.run_store.find(trial.run).state == "running":
            raise Busy(f"run {trial.run} is running, so edits cannot be saved to it", "Wait for it to finish.")
        trial = save_edits(project, store, trial, workspace)
        rescued = _rescue(project, store, trial, workspace) if trial.is_ready else None
        # Files that are half removed must not be taken for an edit.
        trials.change(trial, is_ready=False)
        files.remove(workspace.place)
        remove_workspace(workspace.home)
        trials.delete(trial)
    return trial, rescued


def _rescue(project: Project, store: Store, trial: Trial, workspace: Workspace) -> Path | None:
    """Keep what no candidate holds. Where the user has only run commands, that is without their products."""
    name = f"session-{trial.session}" if trial.session else f"{trial.opened}-directory-{trial.id}"
    if not workspace.directory.is_dir():
        return rescue_leftovers(store, name, workspace, None)
    saved = candidate_named(project, trial.holds).commit
    captured = without_products(store, workspace, capture(store, workspace), saved)
    return rescue_leftovers(store, name, workspace, captured, with_products=trial.is_kept)


def release_spare_trials(project: Project, spare: int) -> None:
    """Release the trials that only `exec` has used, but for the `spare` newest and those in use."""
    unkept = [trial for trial in Trials(project).all() if not trial.is_kept]
    for trial in unkept[spare:]:
        with suppress(Problem):  # then it stays, with all its files
            release(project, trial)
