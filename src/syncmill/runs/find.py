"""Finding the run and the candidate that a command means."""

import os
import re
from collections.abc import Sequence

from syncmill.model import Candidate, Run, run_of
from syncmill.model.candidates import USER
from syncmill.runs.dead_runs import recover_dead_runs
from syncmill.runs.own_edits import collect_edits, require_no_overlooked_edits
from syncmill.state.project import Project
from syncmill.system.problem import Problem

_CANDIDATE_ID = re.compile(r".{4}-\d+")


def find_run(project: Project, name: str | None, *, or_ask: bool = False) -> Run:
    """Find a run by its id or a candidate's. With no name, find the one that the user last started or chose here.

    An `ask` has no result, so it takes the place of an earlier run only with `or_ask`. Nor has a review.
    """
    recover_dead_runs(project)
    chosen = project.run_store.chosen(or_ask=or_ask) if name is None else None
    run = chosen or _run_named(project, name)
    collect_edits(project, run.id)
    return run


def _run_named(project: Project, name: str | None) -> Run:
    try:
        return project.run_store.find(name and run_of(name))
    except Problem:
        if name and os.path.lexists(name):
            raise Problem(
                f"{name!r} is a path, and no run", f"`diff` and `apply` take paths after `--`, as in `-- {name}`."
            ) from None
        raise


def named_candidate(run_name: str | None, candidate_name: str | None) -> tuple[str | None, str | None]:
    """Sort two arguments into a run's name and a candidate's. A full candidate id, in either, also names its run."""
    if run_name and "-" in run_name:
        return run_name, candidate_name or run_name.partition("-")[2]
    if not run_name and candidate_name and _CANDIDATE_ID.fullmatch(candidate_name):
        return candidate_name, candidate_name
    return run_name, candidate_name


def find_named(project: Project, name: str | None) -> tuple[Run, str | None]:
    """Read an argument that names a candidate or a run. A number or an agent means one of the default run's."""
    if name is None:
        return find_run(project, None), None
    chosen = project.run_store.chosen(or_ask=False)
    if chosen and (name.isdigit() or name == USER):
        collect_edits(project, chosen.id)
    candidates = project.run_store.candidates(chosen.id) if chosen else []
    is_number = name.isdigit()
    if (is_number and not chosen) or any(name in (str(made.number), made.agent) for made in candidates):
        return find_run(project, None), name
    return find_run(project, name), name.partition("-")[2] or None


def gate_of(project: Project, run: Run) -> Sequence[str]:
    """Return the gate for a run's result today: the one given for its task, or the project's, or the one it had."""
    return run.request.gate or project.settings.gate.commands or run.gate


def find_candidate(project: Project, run: Run, name: str | None) -> Candidate:
    """Find a candidate by id, number or agent. With no name: the one applied, the winner, or the only changed one.

    One that asks a question counts as the winner, and one whose work was taken over does not count.
    """
    candidates = project.run_store.candidates(run.id)
    name = name or run.applied or run.winner or run.asker
    if run.review and not name:
        name = run.review.tests_candidate
    if name or run.review:
        found = [candidate for candidate in candidates if name in (candidate.id, str(candidate.number))]
        found = found or _last_of_agent(candidates, name or "")
    else:
        taken_over = {candidate.taken_over_from for candidate in candidates}
        found = [candidate for candidate in candidates if candidate.files and candidate.id not in taken_over]
    if len(found) == 1 and found[0].status != "running":
        return found[0]
    if run.state == "running":
        raise Problem(f"run {run.id} is still running", f"`syncmill logs {run.id}` shows how far it is.")
    if not name and run.kind.is_review:
        raise Problem(f"review {run.id} confirmed no test", f"`syncmill runs show {run.id}` has its findings.")
    if not name and run.kind.only_answers:
        raise Problem(f"run {run.id} only answered a question", f"`syncmill runs show {run.id}` has the answer.")
    if not name and not found:
        raise Problem(f"run {run.id} is {run.state} and changed nothing", f"`syncmill logs {run.id}` shows why.")
    cause = f"no single candidate {name!r}" if name else "no winner"
    labels = ", ".join(candidate.label for candidate in candidates) or "it has none"
    raise Problem(f"run {run.id} has {cause}", f"Name one with `--candidate`: {labels}.")


def _last_of_agent(candidates: Sequence[Candidate], agent: str) -> list[Candidate]:
    """List an agent's candidates, but for those that it went on with itself."""
    own = [candidate for candidate in candidates if candidate.agent == agent]
    gone_on_with = {candidate.taken_over_from for candidate in own}
    gone_on_with |= {candidate.after[0] for candidate in own if candidate.edited_from}
    return [candidate for candidate in own if candidate.id not in gone_on_with]


def candidate_to_continue(project: Project, run: Run, name: str | None) -> Candidate:
    """Find a candidate as `find_candidate` does. Where no agent changed a file, the last one's task is still there."""
    if name is None:
        require_no_overlooked_edits(project, run, "continue")
    candidates = project.run_store.candidates(run.id)
    if candidates and not (name or run.winner or run.asker or any(candidate.files for candidate in candidates)):
        name = candidates[-1].id
    return find_candidate(project, run, name)
