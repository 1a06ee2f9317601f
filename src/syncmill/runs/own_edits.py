"""The user's own edits to a candidate: saving those in a trial as a new one, and seeing that none is overlooked."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec.structs import replace

from syncmill.jobs import Job, Jobs
from syncmill.model import Candidate, Run, run_of
from syncmill.model.candidates import USER
from syncmill.state.project import Project
from syncmill.system import debug, files
from syncmill.system.problem import Problem
from syncmill.workspaces.trials import Trial, Trials

if TYPE_CHECKING:
    from syncmill.snapshots.store import Store
    from syncmill.workspaces.workspace import Workspace


def candidate_named(project: Project, candidate_id: str) -> Candidate:
    """Return the candidate with this whole id, which must exist."""
    return next(made for made in project.run_store.candidates(run_of(candidate_id)) if made.id == candidate_id)


def agents_candidate(project: Project, candidate: Candidate) -> Candidate:
    """Return the candidate itself, or for one of the user's the agent's that it was made from."""
    return candidate_named(project, candidate.edited_from) if candidate.edited_from else candidate


def collect_edits(project: Project, run_id: str | None = None, *, warn: Callable[[str], object] | None = None) -> None:
    """Save what the user has edited in the trials of a run, or of every run.

    With `warn`, a directory whose edits cannot be saved costs a warning, and the rest go on.
    """
    from syncmill.snapshots.store import Store

    trials = Trials(project)
    for trial in trials.all(run_id):
        if trial.is_ready:
            store = Store(project)
            try:
                with trials.holding(store, trial) as workspace:
                    save_edits(project, store, trial, workspace)
            except Problem as problem:
                if warn is None:
                    raise
                warn(f"{problem.cause}. {problem.hint}")


def save_edits(project: Project, store: "Store", trial: Trial, workspace: "Workspace") -> Trial:
    """Make a candidate of a trial's files if they are new, and return the trial as it is then. The caller holds it."""
    trials = Trials(project)
    current = trials.get(trial.id)
    if current is None or not current.is_ready or not workspace.directory.is_dir():
        return current or trial
    run = project.run_store.find(trial.run)
    if run.state == "running":  # its own process numbers its candidates, so the edits wait in the directory
        return current
    with store.in_use(), Jobs(project.database).claim(f"edits of run {run.id}", wait=True) as job:
        return _save(project, store, run, current, workspace, job)


def _save(project: Project, store: "Store", run: Run, trial: Trial, workspace: "Workspace", job: Job) -> Trial:
    # These are slow to import, and most runs have no trial.
    from syncmill.workspaces.capture.capture import capture, without_copies
    from syncmill.workspaces.capture.edits import with_commit, with_omissions
    from syncmill.workspaces.capture.left_out import keep_left_out, left_out_folder
    from syncmill.workspaces.capture.products import without_products

    trials = Trials(project)
    candidates = project.run_store.candidates(run.id)
    previous = candidate_named(project, trial.holds)
    if not workspace.index.exists():  # a person's shell can reach it
        files.private_directory(workspace.state)
        workspace.git(workspace.index)("read-tree", previous.commit)
    try:
        captured = without_products(store, workspace, capture(store, workspace), previous.commit)
    except Problem as problem:
        raise Problem(
            f"your edits to {previous.id} cannot be saved: {problem.cause}",
            f"They are safe in {workspace.directory}. Put that right, and the next command saves them.",
        ) from None
    if captured.tree == store.tree(previous.commit):
        return trial
    for earlier in candidates:
        if (earlier.edited_from or earlier.id == trial.opened) and store.tree(earlier.commit) == captured.tree:
            return trials.change(trial, holds=earlier.id)

    candidate = Candidate(
        run.id,
        number=candidates[-1].number + 1,
        step="edit",
        agent=USER,
        commit=previous.commit,
        workspace=previous.workspace,
        started=time.time(),
        status="completed",
        after=(previous.id,),
        edited_from=previous.edited_from or previous.id,
    )
    commit = store.commit(captured.tree, f"{candidate.id} by the user", run.base)
    candidate = with_omissions(store, candidate, captured, workspace.directory)
    left_out = without_copies(store, workspace, captured.left_out)
    keep_left_out(workspace, left_out, left_out_folder(project.logs(run.id), candidate))
    with project.database.transaction(durable=True):
        if project.run_store.find(run.id).state == "running":  # it was resumed meanwhile
            return trial
        candidate = with_commit(store, candidate, commit, run.base)
        risks = tuple(risk for risk in previous.risky if risk.path in candidate.files)
        candidate = project.run_store.save_candidate(replace(candidate, risky=risks, installs=previous.installs))
        trial = trials.change(trial, holds=candidate.id)
    _keep_installs(project, store, run, workspace, candidate, job)
    return trial


def _keep_installs(
    project: Project, store: "Store", run: Run, workspace: "Workspace", candidate: Candidate, job: Job
) -> None:
    """Give a candidate the packages that the user installed for it, so that its gate has them."""
    from syncmill.workspaces.provider import WorkspaceProvider

    with debug.ignoring("reading what the user installed", Problem):
        workspaces = WorkspaceProvider(project, store, run.id, run.head, run.gate, job)
        project.run_store.save_candidate(workspaces.keep_installs(workspace, candidate))


def require_no_overlooked_edits(project: Project, run: Run, verb: str) -> None:
    """Refuse to take a run's result by default while the user has edits that it lacks, and has not chosen since."""
    for run_id in (run.id, *_runs_behind(run)):
        collect_edits(project, run_id)
    edit = overlooked_edit(project, run)
    if edit is None:
        return
    hint = f"`syncmill {verb} {edit.id}` takes yours"
    if result := run.applied or run.winner:
        hint += f", and `syncmill {verb} {result}` the result without them"
    raise Problem(f"you have edited {edit.after[0]}, and those edits are in {edit.id} alone", f"{hint}.")


def overlooked_edit(project: Project, run: Run) -> Candidate | None:
    """Return the user's latest saved edits that a run's result lacks, unless they have chosen a result since."""
    overlooked = [edit for edit in _latest_edits(project, run.id) if edit.id != (run.applied or run.winner)]
    for run_id in _runs_behind(run):
        overlooked += [edit for edit in _latest_edits(project, run_id) if edit.started > run.created]
    latest = max(overlooked, key=lambda edit: edit.started, default=None)
    return latest if latest and latest.started > _time_of_choice(project, run) else None


def _runs_behind(run: Run) -> list[str]:
    """List the runs whose work this one builds on, since a directory may still be open on that."""
    return list(dict.fromkeys(map(run_of, run.carries)))


def _latest_edits(project: Project, run_id: str) -> list[Candidate]:
    """List the user's candidates that no later edit has replaced."""
    edits = [candidate for candidate in project.run_store.candidates(run_id) if candidate.edited_from]
    in_directories = {trial.holds for trial in Trials(project).all(run_id)}
    replaced = {edit.after[0] for edit in edits} - in_directories
    return [edit for edit in edits if edit.id not in replaced]


def _time_of_choice(project: Project, run: Run) -> float:
    """Return when the user last selected a run's winner, or 0."""
    if run.decided_by != "user":
        return 0
    return max((event.time for event in project.run_store.events(run.id) if event.kind == "run.pending"), default=0)
