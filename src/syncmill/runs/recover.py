"""One process at a time changes a checkout, and it first settles what a crash left there."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from syncmill.engine.progress import Progress
from syncmill.jobs import Job, Jobs
from syncmill.journal.journal import Entry, Journal, Recovery
from syncmill.journal.undo import plan_undo
from syncmill.journal.writer import Writer
from syncmill.runs import states
from syncmill.runs.dead_runs import run_subject
from syncmill.runs.remember import update_outcomes
from syncmill.state.project import Project
from syncmill.system.text import name_some


def _record(project: Project, entry: Entry) -> None:
    if project.run_store.get(entry.subject) is None:
        return
    if entry.action == "apply":
        states.mark_applied(project, entry.subject, entry.detail)
    elif not entry.follows:
        states.mark_undone(project, entry.subject)


def unfinished_changes(project: Project) -> list[Entry]:
    """List what a crash interrupted in this checkout, but not in another repository that once had its path."""
    entries = Journal(project.database).unfinished(project.checkout.root)
    return [entry for entry in entries if not project.run_store.is_another_projects(entry.subject)]


@contextmanager
def holding_run(project: Project, run_id: str, progress: Progress) -> Iterator[Job]:
    """Hold a run while its state changes, and update its notes afterwards. Take it before the checkout."""
    with Jobs(project.database).claim(run_subject(run_id), wait=True) as job:
        yield job
        update_outcomes(project, run_id, progress)


@contextmanager
def changing_checkout(project: Project, progress: Progress) -> Iterator[Journal]:
    """Hold the checkout, and give its journal once any interrupted change is settled."""
    journal = Journal(project.database, partial(_record, project))
    with Jobs(project.database).claim(str(project.checkout.root), wait=True):
        for entry in unfinished_changes(project):
            progress.say(_conclude(journal, journal.recover(entry)))
            update_outcomes(project, entry.subject, progress)
        yield journal


def _end_loan(journal: Journal, recovery: Recovery) -> str:
    """Merge the user's own versions back into the files that changed while a commit's hooks had them, and say so."""
    if not recovery.edited:
        return ""
    entry = recovery.entry
    with journal.plan(Path(entry.root)) as plan:
        conflicts = plan_undo(plan, entry, journal.contents(entry))
        conflicts += Writer(plan.root, plan.directory).write(plan.changes)
    text = f" What you or a hook had changed since in {name_some(recovery.edited)} was kept."
    if conflicts:
        text += f" Look for conflicts in {name_some(conflicts)}. The earlier contents are in {journal.contents(entry)}"
    return text


def _conclude(journal: Journal, recovery: Recovery) -> str:
    """Do what is left of a recovery, and say what became of its entry."""
    entry = recovery.entry
    if entry.action == "loan":
        return f"The interrupted commit of run {entry.subject} was taken back." + _end_loan(journal, recovery)
    text = f"The interrupted {entry.action} of run {entry.subject} "
    text += "had finished." if recovery.finished else "was taken back."
    if recovery.edited:
        text += f" Files that you edited since were left as they are: {name_some(recovery.edited)}."
        text += f" Their earlier contents are in {journal.contents(entry)}"
    return text
