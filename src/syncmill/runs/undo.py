"""Taking an apply back, and keeping what was edited since."""

import shlex

from syncmill.engine.progress import Progress
from syncmill.journal.journal import Entry
from syncmill.journal.undo import plan_undo
from syncmill.model import Run
from syncmill.runs import states
from syncmill.runs.apply import Applied, is_lost, where_applied
from syncmill.runs.commit import way_back
from syncmill.runs.recover import changing_checkout, holding_run, unfinished_changes
from syncmill.runs.start_point import branch_in_words
from syncmill.snapshots.branch import Branch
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
    advice = "If you stashed it, bring it back and undo again."
    if run.applied_on not in (None, project.checkout.branch()):
        advice = f"It was applied on {branch_in_words(run.applied_on)}: go back there and undo again."
    return Problem(
        f"the work of run {run.id} is not in your files, so nothing was taken back",
        f"{advice} If it is gone for good, `syncmill discard {run.id}` retires the run.",
    )


def _is_put_aside(project: Project, run: Run) -> bool:
    """True if the rest of a run's work may come back, from another branch or from a stash."""
    is_other_branch = run.applied_on not in (None, project.checkout.branch())
    return is_other_branch or Git(project.checkout.root).resolve("refs/stash") is not None


def undo(project: Project, run_id: str, progress: Progress, *, markers: bool = False) -> Applied:
    """Take a run's last apply back: off its branch, or by merging its reverse into this checkout."""
    interrupted = [entry for entry in unfinished_changes(project) if entry.subject == run_id]
    root = project.checkout.root
    with holding_run(project, run_id, progress), changing_checkout(project, progress) as journal:
        run = project.run_store.find(run_id)
        applies = journal.standing(run.id)
        if interrupted and (run.state != "applied" or _recovery_took_back(interrupted[0], applies)):
            return Applied(run, [], [])
        if run.state != "applied":
            raise Problem(f"run {run.id} is {run.state}, not applied", "`syncmill runs list` shows which is.")
        if run.branch and run.branch_commit:
            return _undo_on_branch(project, run, Branch(Store(project), run.branch), run.branch_commit, progress)
        if where_applied(project, run) not in (root, None):
            raise _elsewhere(project, run)
        project.checkout.require_no_operation()
        # A stash or another branch may leave its new files lying. To delete only those would be half an undo.
        if is_lost(project, run) and _is_put_aside(project, run):
            raise _not_in_files(project, run)
        entry = applies[0]
        head = way_back(Store(project), entry.head) if entry.head else None
        with journal.plan(root) as plan:
            conflicts = plan_undo(plan, entry, journal.contents(entry))
            if conflicts and not markers:
                raise Problem(
                    f"your later edits conflict with taking this back: {name_some(conflicts)}",
                    f"`syncmill undo {run.id} --markers` undoes the rest and marks the conflicts.",
                )
            has_written = any(change.is_of_a_file for change in entry.changes)
            if not has_written and not head:
                progress.say(f"The apply of run {run.id} had changed no file, so only the run's record changes.")
            elif not (plan.files or conflicts or head or entry.follows):
                raise _not_in_files(project, run)
            journal.carry_out(plan, run.id, "undo", follows=entry.follows, head=head)
    if entry.head and not head:
        progress.say("Its commit stays, since it is no longer the last or has been shared. Only your files change.")
    return Applied(
        project.run_store.find(run.id),
        files=[path_name(path) for path in plan.files],
        conflicts=[path_name(path) for path in conflicts],
        commit=head.old if head else None,
    )


def _recovery_took_back(interrupted: Entry, applies: list[Entry]) -> bool:
    """True if settling a crash has removed the run's last apply, so that only earlier ones stand."""
    is_standing = bool(applies) and applies[0].id == interrupted.follows
    return interrupted.action == "loan" or is_standing


def _undo_on_branch(project: Project, run: Run, branch: Branch, commit: str, progress: Progress) -> Applied:
    if branch.tip is None:
        progress.say(f"The branch {branch.name} was gone already, so only the run's record changes.")
    earlier = branch.take_back(commit) if branch.tip else None
    if earlier and earlier.candidate == run.applied:
        run = states.mark_applied(project, run.id, run.applied, branch.name, earlier.commit)
    else:
        run = states.mark_undone(project, run.id)
    return Applied(run, [], [], commit=commit if earlier else None, is_update=earlier is not None)
