"""Taking an apply back, and keeping what was edited since."""

from pathlib import Path

from syncmill.engine.progress import Progress
from syncmill.journal.journal import Journal
from syncmill.journal.undo import plan_undo
from syncmill.model import Run
from syncmill.runs import states
from syncmill.runs.apply import Applied
from syncmill.runs.recover import changing_checkout, holding_run
from syncmill.snapshots.branch import delete_branch
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.system.text import name_some, path_name


def last_applied(project: Project) -> Run:
    """Return the run that was applied last, or one whose apply or undo was interrupted."""
    for entry in Journal(project.database).unfinished(project.checkout.root):
        if run := project.run_store.get(entry.subject):
            return run
    applied = project.run_store.runs("applied")
    if not applied:
        raise Problem("no run of this project is applied", "`syncmill runs list` shows their states.")

    def when(run: Run) -> float:
        return max(event.time for event in project.run_store.events(run.id) if event.kind == "run.applied")

    return max(applied, key=when)


def undo(project: Project, run_id: str, progress: Progress, *, markers: bool = False) -> Applied:
    """Take a run's apply back: delete its branch, or merge its reverse into the checkout."""
    entries = Journal(project.database).entries(run_id)
    interrupted = Journal(project.database).has_unfinished(run_id)
    # Where it was applied, unless the repository has moved since.
    root = project.checkout.root
    if entries and Path(entries[0].root).is_dir():
        root = Path(entries[0].root)
    with holding_run(project, run_id, progress), changing_checkout(project, root, progress) as journal:
        run = project.run_store.find(run_id)
        if interrupted and run.state != "applied":
            return Applied(run, [], [])
        if run.state != "applied":
            raise Problem(f"run {run.id} is {run.state}, not applied", "`syncmill runs list` shows which is.")
        if run.branch and run.branch_commit:
            delete_branch(Store(project), run.branch, run.branch_commit)
            states.mark_undone(project, run.id)
            return Applied(project.run_store.find(run.id), [], [])
        project.checkout.require_no_operation()
        entry = journal.entries(run.id)[0]
        with journal.plan(root) as plan:
            conflicts = plan_undo(plan, entry, journal.contents(entry))
            if conflicts and not markers:
                raise Problem(
                    f"your later edits conflict with taking this back: {name_some(conflicts)}",
                    f"`syncmill undo {run.id} --markers` undoes the rest and marks the conflicts.",
                )
            journal.carry_out(plan, run.id, "undo")
    return Applied(
        project.run_store.find(run.id),
        files=[path_name(path) for path in plan.files],
        conflicts=[path_name(path) for path in conflicts],
    )
