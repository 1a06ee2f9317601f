"""Every change of a run's state. No other module makes one."""

from typing import Unpack

from msgspec.structs import replace

from syncmill.model import Candidate, DecidedBy, Run, RunChanges, RunRequest, RunState
from syncmill.model.runs import UsersAnswer
from syncmill.state.project import Project
from syncmill.system.problem import Problem

# The user can choose or apply any candidate of a run that has ended, and discard the run.
_BY_THE_USER: set[RunState] = {"pending", "no_changes", "applied", "discarded"}
_NEXT: dict[RunState, set[RunState]] = {
    "running": {"needs_input", "pending", "no_changes", "failed", "interrupted"},
    "needs_input": _BY_THE_USER | {"superseded", "interrupted"},
    "pending": _BY_THE_USER | {"superseded", "failed"},
    "no_changes": _BY_THE_USER | {"failed"},
    "failed": _BY_THE_USER | {"running"},
    "interrupted": _BY_THE_USER | {"running"},
    "superseded": _BY_THE_USER | {"needs_input"},
    "discarded": _BY_THE_USER,
    "applied": {"pending", "failed", "interrupted"},
}


_LIMITS = ("gate", "may_change_tests", "timeout", "max_calls", "max_cost", "difficulty", "sandbox", "writable", "wait")


def _change(project: Project, run_id: str, state: RunState, **changes: Unpack[RunChanges]) -> Run:
    with project.database.transaction():
        run = project.run_store.find(run_id)
        if state != run.state and state not in _NEXT[run.state]:
            raise Problem(
                f"run {run.id} is {run.state}, and cannot become {state}",
                f"Another command may have changed it; see `syncmill runs show {run.id}`.",
            )
        return project.run_store.save_new_state(replace(run, state=state, **changes))


def _state_with(winner: Candidate | None) -> RunState:
    if winner is None:
        return "failed"
    return "pending" if winner.files else "no_changes"


def finish(project: Project, run_id: str, winner: Candidate | None, seconds: float) -> Run:
    """End a run whose strategy has played to the end."""
    run = project.run_store.find(run_id)
    if run.asker:
        return _change(project, run_id, "needs_input", reason="", seconds=seconds)
    if winner and (run.kind.only_answers or run.kind.is_review):
        return _change(project, run_id, "no_changes", seconds=seconds)
    return _change(project, run_id, _state_with(winner), winner=winner.id if winner else None, seconds=seconds)


def take_answer(project: Project, run_id: str, text: str, limits: RunRequest) -> Run:
    """Keep the answer to a run's question. The run is then as good as interrupted, and a resume goes on with it."""
    with project.database.transaction():
        run = project.run_store.find(run_id)
        if run.state != "needs_input":
            raise Problem(f"run {run.id} is {run.state}, and asks nothing", f"See `syncmill runs show {run.id}`.")
        answer = UsersAnswer(run.question, text, after=project.run_store.candidates(run_id)[-1].number)
        request = replace(run.request, **{name: getattr(limits, name) for name in _LIMITS})
        return _change(project, run_id, "interrupted", answers=(*run.answers, answer), request=request)


def end_early(project: Project, run_id: str, state: RunState, reason: str, seconds: float) -> Run:
    """End a run that was interrupted, or that an error stopped."""
    return _change(project, run_id, state, reason=reason, seconds=seconds)


def resume(project: Project, run_id: str, request: RunRequest) -> Run:
    """Set a failed or interrupted run going again."""
    return _change(
        project,
        run_id,
        "running",
        request=request,
        is_remote=request.remote,
        reason="",
        decided_by=None,
        asker=None,
        question="",
        rests_until=None,
        trace=None,
        owes_records=project.settings.integration.keeps_records,
    )


def set_winner(project: Project, run_id: str, winner: Candidate | None, reason: str, by: DecidedBy | None) -> Run:
    """Give a run that has ended another winner, or none."""
    name = winner.id if winner else None
    return _change(project, run_id, _state_with(winner), winner=name, reason=reason, decided_by=by)


def mark_applied(
    project: Project, run_id: str, candidate_id: str | None, branch: str | None = None, commit: str | None = None
) -> Run:
    """Record that a candidate is in the checkout, or on a branch at a commit."""
    return _change(
        project,
        run_id,
        "applied",
        applied=candidate_id,
        branch=branch,
        branch_commit=commit,
        applied_in=project.worktrees.here,
        applied_on=project.checkout.branch(),
    )


def mark_undone(project: Project, run_id: str) -> Run:
    """Record that a run's apply was taken back."""
    run = project.run_store.find(run_id)
    state: RunState = "pending"
    winner = run.winner or run.applied
    if run.owner and not run.winner:
        # Its room, workflow or item has still to finish it.
        state = _last_ending(project, run_id)
        winner = None
    undone = (*run.undone, run.applied) if run.applied else run.undone
    return _change(project, run_id, state, winner=winner, undone=undone, applied=None, branch=None, branch_commit=None)


def _last_ending(project: Project, run_id: str) -> RunState:
    kinds = [event.kind for event in project.run_store.events(run_id)]
    endings = [kind for kind in kinds if kind in ("run.failed", "run.interrupted")]
    return "interrupted" if endings[-1:] == ["run.interrupted"] else "failed"


def mark_discarded(project: Project, run_id: str) -> Run:
    return _change(project, run_id, "discarded")


def supersede(project: Project, run_id: str) -> Run:
    """Retire a run whose work a later one holds or replaces, or whose question it answers."""
    return _change(project, run_id, "superseded")


def reinstate(project: Project, run_id: str) -> Run:
    """Make a superseded run wait again: for its answer, along with the result that it followed, or else for review."""
    run = project.run_store.find(run_id)
    if run.winner or not run.asker:
        return _change(project, run_id, "pending")
    parent = project.run_store.get(run.parent) if run.parent else None
    if parent and parent.state == "superseded" and parent.winner:
        _change(project, parent.id, "pending")
    return _change(project, run_id, "needs_input")
