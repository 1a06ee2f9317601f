"""Finding the run and the candidate that a command means."""

from collections.abc import Sequence

from syncmill.model import Candidate, Run, run_of
from syncmill.runs.dead_runs import recover_dead_runs
from syncmill.state.project import Project
from syncmill.system.problem import Problem


def find_run(project: Project, name: str | None) -> Run:
    """A candidate's id also names its run."""
    recover_dead_runs(project)
    return project.run_store.find(name and run_of(name))


def named_candidate(run_name: str | None, candidate_name: str | None) -> tuple[str | None, str | None]:
    """A full candidate id says which run it is from, in either place."""
    if run_name and "-" in run_name:
        return run_name, candidate_name or run_name.partition("-")[2]
    if not run_name and candidate_name and candidate_name.rpartition("-")[2].isdigit() and candidate_name[4:5] == "-":
        return candidate_name, candidate_name
    return run_name, candidate_name


def find_named(project: Project, name: str | None) -> tuple[Run, str | None]:
    """Read an argument that names a candidate or a run. A number or an agent means one of the latest run's."""
    latest = find_run(project, None)
    if name is None:
        return latest, None
    if any(name in (str(candidate.number), candidate.agent) for candidate in project.run_store.candidates(latest.id)):
        return latest, name
    return find_run(project, name), name.partition("-")[2] or None


def gate_of(project: Project, run: Run) -> Sequence[str]:
    """Return the gate for a run's result today: the one given for its task, or the project's, or the one it had."""
    return run.request.gate or project.settings.gate.commands or run.gate


def find_candidate(project: Project, run: Run, name: str | None) -> Candidate:
    """By id, number or agent. With no name: the one applied, the winner, or the only one with changes."""
    candidates = project.run_store.candidates(run.id)
    if name := name or run.applied or run.winner:
        found = [each for each in candidates if name in (each.id, str(each.number))]
        found = found or [each for each in candidates if name == each.agent]
    else:
        found = [each for each in candidates if each.files]
    if len(found) == 1 and found[0].status != "running":
        return found[0]
    if run.state == "running":
        raise Problem(f"run {run.id} is still running", f"`syncmill logs {run.id}` shows how far it is.")
    if not name and not found:
        raise Problem(f"run {run.id} is {run.state} and changed nothing", f"`syncmill logs {run.id}` shows why.")
    cause = f"no single candidate {name!r}" if name else "no winner"
    raise Problem(
        f"run {run.id} has {cause}",
        f"Name one with `--candidate`: {', '.join(each.label for each in candidates) or 'it has none'}.",
    )
