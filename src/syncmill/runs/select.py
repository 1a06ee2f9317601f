"""Overruling a run's winner."""

from syncmill.engine.progress import Progress
from syncmill.model import Candidate, Run
from syncmill.runs import states
from syncmill.runs.recover import holding_run
from syncmill.state.project import Project
from syncmill.system.problem import Problem


def select(project: Project, candidate: Candidate, progress: Progress) -> Run:
    """Make a candidate the result that `diff`, `continue` and `apply` take, whatever its verdict."""
    if not candidate.files:
        raise Problem(
            f"{candidate.label} changed nothing", f"`syncmill runs show {candidate.run}` lists the other candidates."
        )
    _require_open(project.run_store.find(candidate.run), candidate)
    with holding_run(project, candidate.run, progress), project.database.transaction():
        _require_open(project.run_store.find(candidate.run), candidate)
        project.run_store.choose(candidate.run)
        return states.set_winner(project, candidate.run, candidate, f"You chose {candidate.label}.", "user")


def _require_open(run: Run, candidate: Candidate) -> None:
    if run.state == "running":
        raise Problem(f"run {run.id} is still running", "Wait for it to finish.")
    if run.state == "applied":
        raise Problem(f"run {run.id} is already applied", f"`syncmill undo {run.id}` takes it back first.")
    if run.owner and run.state == "interrupted":
        raise Problem(
            f"run {run.id} was interrupted, and {run.owner} has still to finish it",
            f"`syncmill apply {candidate.id}` takes this candidate as it is.",
        )
