"""Waiting until a piece of work ends, or needs input."""

import time
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

from syncmill.api.action import Action, Outcome, Unfinished
from syncmill.api.jobs import outcome_of
from syncmill.api.progress import LineProgress
from syncmill.api.runs import RunAction
from syncmill.board.claims import reclaim_abandoned
from syncmill.board.items import Items
from syncmill.board.job_history import job_history
from syncmill.jobs import Jobs, is_held, job_log, read_ending, time_of_ending
from syncmill.model import Run, run_of
from syncmill.pulls.watch_records import watches
from syncmill.rooms.room import Rooms
from syncmill.runs.dead_runs import recover_dead_runs, run_subject
from syncmill.runs.live import live_jobs, project_subject
from syncmill.state.ids import the_one
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.views.runs import RunView, run_view
from syncmill.workflows.records import Workflows

_POLL_SECONDS = 0.1


class Awaited(NamedTuple):
    """A run, a room, a workflow, a board item, a watch, or a job that works through the board."""

    kind: str
    id: str


class WaitForRun(Action[RunView], frozen=True):
    """Wait until a run ends or needs input. A room's, a workflow's or an item's id means its latest run."""

    needs_settings: ClassVar[bool] = False
    name: str | None = None
    timeout: float | None = None

    def perform(self, project: Project, progress: LineProgress) -> RunView:
        awaited = find_awaited(project, self.name)
        wait_for(project, awaited, self.timeout)
        run = _latest_run(project, awaited)
        if run is None:
            raise Problem(
                f"{awaited.kind} {awaited.id} has no run, and nothing is working on it",
                "`syncmill status` shows what is going on.",
            )
        return run_view(project, _last_of_its_job(project, run) if run.kind.is_review else run)

    @staticmethod
    def exit_code(result: RunView) -> int:
        return RunAction.exit_code(result)


def _last_of_its_job(project: Project, review: Run) -> Run:
    """Return the fix that a review's detached job went on to, or else the review."""
    ending = read_ending(review.id)
    result = outcome_of(ending).result if ending else None
    return (project.run_store.get(result.id) if isinstance(result, RunView) else None) or review


def find_awaited(project: Project, name: str | None) -> Awaited:
    """Find the work that has this id or unique prefix, or else the run that the user last started or chose here."""
    if name is None:
        return Awaited("run", project.run_store.find(None).id)
    if item := Items(project).get(name):
        return Awaited("item", item.id)
    prefix = run_of(name).lower()
    board_jobs = {*job_history(project), *(job.id for job in live_jobs(project) if job.kind == "board")}
    every = [
        *(Awaited("run", run.id) for run in project.run_store.starting_with(prefix)),
        *(Awaited("room", room.id) for room in Rooms(project).matching()),
        *(Awaited("workflow", workflow.id) for workflow in Workflows(project).every()),
        *(Awaited("item", item.id) for item in Items(project).starting_with(name)),
        *(Awaited("board job", job) for job in board_jobs),
        *(Awaited("watch", watch.id) for watch in watches(project)),
    ]
    found = [awaited for awaited in every if prefix and awaited.id.startswith(prefix)]
    return the_one(found, prefix, "run", "runs list")


def wait_for(project: Project, awaited: Awaited, timeout: float | None) -> None:
    """Block until nothing works on it any more. Past the timeout, raise a Problem, and leave the work going."""
    if wait_while(lambda: is_working(project, awaited), timeout):
        return
    problem = Problem(
        f"{awaited.kind} {awaited.id} is still running after {timeout:g} s",
        f"It goes on. `syncmill wait {awaited.id}` waits again.",
    )
    run = _latest_run(project, awaited)
    raise Unfinished(problem, run_view(project, run)) if run else problem


def as_its_job_ended(project: Project, outcome: Outcome[Any], run: RunView) -> Outcome[Any]:
    """Give the outcome of the detached job that last worked on a run, unless the run has changed since.

    Only that has the error that ended it, or the result of a detached `apply`, `gate` or `workflow plan`.
    """
    ending = read_ending(run.id)
    if ending is None or time_of_ending(run.id) < project.run_store.events(run.id)[-1].time:
        return outcome
    return outcome_of(ending)


def wait_while(condition: Callable[[], bool], timeout: float | None) -> bool:
    """Block while a condition holds. Return False if the time runs out first."""
    began = time.monotonic()
    while condition():
        if timeout is not None and time.monotonic() - began >= timeout:
            return False
        time.sleep(_POLL_SECONDS)
    return True


def _latest_run(project: Project, awaited: Awaited) -> Run | None:
    if awaited.kind == "run":
        return project.run_store.get(awaited.id)
    if awaited.kind == "item":
        item = Items(project).get(awaited.id)
        return project.run_store.get(item.run) if item and item.run else None
    return project.run_store.latest_of(awaited.id)


def is_working(project: Project, awaited: Awaited) -> bool:
    """True while a job is at work on it."""
    jobs = Jobs(project.database)
    if awaited.kind in ("board job", "watch"):
        kind = awaited.kind.removesuffix(" job")
        return jobs.is_alive(project_subject(project, kind, awaited.id)) or is_held(job_log(awaited.id))
    if awaited.kind == "item" and _is_with_the_board(project, awaited.id):
        return True
    # A room or a workflow is held for a moment before its run exists.
    if jobs.is_alive(project_subject(project, awaited.kind, awaited.id)):
        return True
    run = _latest_run(project, awaited)
    if run is None:
        return False
    # A detached job says how it ended only after it has let go of the run.
    if jobs.is_alive(run_subject(run.id)) or is_held(job_log(run.id)):
        return True
    if run.state == "running":
        recover_dead_runs(project)
    return run.state == "running"


def _is_with_the_board(project: Project, name: str) -> bool:
    """True if a worker has the item, or it is queued while a worker is there that may yet take it."""
    reclaim_abandoned(project)
    item = Items(project).find(name)
    return item.state == "running" or (item.is_queued and any(job.kind == "board" for job in live_jobs(project)))
