"""What a project holds that somebody may still want."""

from syncmill.journal.journal import Journal
from syncmill.model import Run, run_of
from syncmill.runs.disk.folders import Folders
from syncmill.runs.prune import prunable
from syncmill.state.project import Project
from syncmill.system.text import count
from syncmill.workspaces.trials import Trials


def work_held(folders: Folders) -> list[str]:
    """Name each kind of work that a project holds, with its number, as in `2 pending runs`."""
    project = folders.project
    runs = project.run_store.runs()
    pending = [run for run in runs if run.state == "pending"]
    unfinished = [run for run in runs if _is_unfinished(project, run)]
    held = [run for run in runs if run.is_held and run.state != "pending" and run not in unfinished]
    numbers = {
        "pending run": len(pending),
        "unfinished run": len(unfinished),
        "held run": len(held),
        "open session": _rows(project, "sessions"),
        "opened trial": sum(trial.is_kept and not trial.session for trial in Trials(project).all()),
        "rescued folder": len(list(folders.directory.glob("rescued/*"))),
        "unsent draft": len(list(folders.directory.glob("drafts/*"))),
    }
    return [count(number, noun) for noun, number in numbers.items() if number]


def work_held_without_repository(folders: Folders) -> list[str]:
    """Do as `work_held` does, and add what takes the repository to be told from work."""
    project = folders.project
    numbers = {
        "unchecked trial": sum(not trial.is_kept for trial in Trials(project).all()),
        "pull request": _rows(project, "pulls"),
    }
    return work_held(folders) + [count(number, noun) for noun, number in numbers.items() if number]


def _rows(project: Project, table: str) -> int:
    number: int = project.database.execute(f"SELECT count(*) FROM {table} WHERE project = ?", project.id).fetchone()[0]
    return number


def _is_unfinished(project: Project, run: Run) -> bool:
    """True for a run that works, waits for an answer, is half applied, or ended badly with edits to show."""
    if run.state in ("running", "needs_input") or Journal(project.database).has_unfinished(run.id):
        return True
    if run.state not in ("failed", "interrupted"):
        return False
    return any(candidate.files for candidate in project.run_store.candidates(run.id))


def given_up(project: Project) -> list[Run]:
    """List the runs that the user has discarded, and that nothing else builds on."""
    wanted = [run for run in project.run_store.runs() if run.state != "discarded"]
    carried = {run_of(name) for run in wanted for name in run.carries}
    discarded = [run for run in prunable(project, keep=0) if run.state == "discarded" and run.id not in carried]
    return [run for run in discarded if not _was_edited_since(project, run)]


def _was_edited_since(project: Project, run: Run) -> bool:
    """True if a discarded run has gained a candidate since, as it does from the user's edits in a trial."""
    for event in reversed(project.run_store.events(run.id)):
        if event.kind == "run.discarded":
            return False
        if event.kind.startswith("candidate."):
            return True
    return False
