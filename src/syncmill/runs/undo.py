"""Taking an apply back, and keeping what was edited since."""

import shlex

from syncmill.engine.progress import Progress
from syncmill.journal.undo import plan_undo
from syncmill.model import Run
from syncmill.runs import states
from syncmill.runs.apply import Applied, is_lost, where_applied
from syncmill.runs.recover import changing_checkout, holding_run, unfinished_changes
from syncmill.runs.start_point import branch_in_words
from syncmill.snapshots.branch import delete_branch
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.system.git import Git
from syncmill.system.problem import Problem
from syncmill.system.text import name_some, path_name


def last_applied(project: Project) -> Run:
    """Return the run that was applied last in this checkout, or one whose apply or undo was interrupted here."""
    for entry in unfinished_changes(project):
        if run := project.run_store.get(entry.subject):
            return run
    applied = project.run_store.applied()
    if not applied:
        raise Problem("no run of this project is applied", "`syncmill runs list` shows their states.")
    # The work of a worktree that was removed may have been merged into this one.
    for root in (project.checkout.root, None):
        for run in applied:
            if where_applied(project, run) == root:
                return run
    raise _elsewhere(project, applied[0], "no run is applied in this checkout: ")


def _elsewhere(project: Project, run: Run, opening: str = "") -> Problem:
    root = where_applied(project, run)
    return Problem(
        f"{opening}run {run.id} was applied in {root}",
        f"`syncmill undo {run.id} --repo {shlex.quote(str(root))}` takes it back there.",
    )


def _not_in_files(project: Project, run: Run) -> Problem:
    way_back = "If you stashed it, bring it back and undo again."
    if run.applied_on not in (None, project.checkout.branch()):
        way_back = f"It was applied on {branch_in_words(run.applied_on)}: go back there and undo again."
    return Problem(
        f"the work of run {run.id} is not in your files, so nothing was taken back",
        f"{way_back} If it is gone for good, `syncmill discard {run.id}` retires the run.",
    )


def _is_put_aside(project: Project, run: Run) -> bool:
    """True if the rest of a run's work may come back, from another branch or from a stash."""
    is_other_branch = run.applied_on not in (None, project.checkout.branch())
    return is_other_branch or Git(project.checkout.root).resolve("refs/stash") is not None


def undo(project: Project, run_id: str, progress: Progress, *, markers: bool = False) -> Applied:
    """Take a run's apply back: delete its branch, or merge its reverse into this checkout."""
    interrupted = any(entry.subject == run_id for entry in unfinished_changes(project))
    root = project.checkout.root
    with holding_run(project, run_id, progress), changing_checkout(project, progress) as journal:
        run = project.run_store.find(run_id)
        if interrupted and run.state != "applied":
            return Applied(run, [], [])
        if run.state != "applied":
            raise Problem(f"run {run.id} is {run.state}, not applied", "`syncmill runs list` shows which is.")
        if run.branch and run.branch_commit:
            if not delete_branch(Store(project), run.branch, run.branch_commit):
                progress.say(f"The branch {run.branch} was gone already, so only the run's record changes.")
            states.mark_undone(project, run.id)
            return Applied(project.run_store.find(run.id), [], [])
        if where_applied(project, run) not in (root, None):
            raise _elsewhere(project, run)
        project.checkout.require_no_operation()
        # A stash or another branch may leave its new files lying. To delete only those would be half an undo.
        if is_lost(project, run) and _is_put_aside(project, run):
            raise _not_in_files(project, run)
        entry = journal.entries(run.id)[0]
        with journal.plan(root) as plan:
            conflicts = plan_undo(plan, entry, journal.contents(entry))
            if conflicts and not markers:
                raise Problem(
                    f"your later edits conflict with taking this back: {name_some(conflicts)}",
                    f"`syncmill undo {run.id} --markers` undoes the rest and marks the conflicts.",
                )
            if not any(change.is_of_a_file for change in entry.changes):
                progress.say(f"The apply of run {run.id} had changed no file, so only the run's record changes.")
            elif not plan.files and not conflicts:
                raise _not_in_files(project, run)
            journal.carry_out(plan, run.id, "undo")
    return Applied(
        project.run_store.find(run.id),
        files=[path_name(path) for path in plan.files],
        conflicts=[path_name(path) for path in conflicts],
    )
