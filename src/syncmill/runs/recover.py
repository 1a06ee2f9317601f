"""One process at a time changes a checkout, and it first settles what a crash left there."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from syncmill.engine.progress import Progress
from syncmill.jobs import Job, Jobs
from syncmill.journal.journal import Entry, Journal, Recovery
from syncmill.model import RunState
from syncmill.runs.dead_runs import run_subject
from syncmill.runs.remember import update_outcomes
from syncmill.state.project import Project
from syncmill.system.text import name_some


def _record(project: Project, entry: Entry) -> None:
    if project.run_store.get(entry.subject) is None:
        return
    if entry.action == "apply":
        project.run_store.update_run(entry.subject, state="applied", applied=entry.detail)
    else:
        mark_undone(project, entry.subject)


def mark_undone(project: Project, run_id: str) -> None:
    run = project.run_store.find(run_id)
    state: RunState = "pending"
    winner = run.winner or run.applied
    if run.owner and not run.winner:
        # Its room, workflow or item has still to finish it.
        endings = [
            each.kind for each in project.run_store.events(run_id) if each.kind in ("run.failed", "run.interrupted")
        ]
        state, winner = "interrupted" if endings[-1:] == ["run.interrupted"] else "failed", None
    undone = (*run.undone, *filter(None, [run.applied]))
    project.run_store.update_run(
        run_id, state=state, winner=winner, undone=undone, applied=None, branch=None, branch_commit=None
    )


@contextmanager
def holding_run(project: Project, run_id: str, progress: Progress) -> Iterator[Job]:
    """For changing a run's state: it cannot be pruned meanwhile, and its notes follow. Take it before the checkout."""
    with Jobs(project.database).claim(run_subject(run_id), wait=True) as job:
        yield job
        update_outcomes(project, run_id, progress)


@contextmanager
def changing_checkout(project: Project, root: Path, progress: Progress) -> Iterator[Journal]:
    journal = Journal(project.database, partial(_record, project))
    with Jobs(project.database).claim(str(root), wait=True):
        for entry in journal.unfinished(root):
            progress.say(_describe(journal, journal.recover(entry)))
            update_outcomes(project, entry.subject, progress)
        yield journal


def _describe(journal: Journal, recovery: Recovery) -> str:
    entry = recovery.entry
    text = f"The interrupted {entry.action} of run {entry.subject} "
    text += "had finished." if recovery.finished else "was taken back."
    if recovery.edited:
        text += f" Files that you edited since were left as they are: {name_some(recovery.edited)}."
        text += f" Their earlier contents are in {journal.contents(entry)}"
    return text
