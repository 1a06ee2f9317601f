"""What is going on in a project: the work that is running, and the work that waits for a person.

A room, a workflow or a board item is one piece of work, however many runs and processes it has.
"""

import time
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from syncmill.board.claims import reclaim_abandoned
from syncmill.board.item import Item
from syncmill.board.items import Items
from syncmill.model import Run, run_of
from syncmill.pulls.watch_records import watches
from syncmill.rooms.room import ENDED, Rooms
from syncmill.runs.dead_runs import recover_dead_runs
from syncmill.runs.first_run import first_run_of
from syncmill.runs.next_command import next_command
from syncmill.runs.own_edits import overlooked_edit
from syncmill.state.project import Project
from syncmill.views.timestamps import timestamp
from syncmill.workflows.records import Workflows
from syncmill.workspaces.trials import Trials

WorkKind = Literal["run", "room", "workflow", "item", "watch"]
Standing = Literal["running", "needs_input", "review", "stopped"]

_STANDINGS: dict[str, Standing] = {"running": "running", "needs_input": "needs_input", "pending": "review"}
_KINDS: dict[str, WorkKind] = {"room": "room", "workflow": "workflow", "board": "item"}
# Nobody has to discard a run that failed, so it leaves the overview by itself.
_FAILURE_SHOWN_SECONDS = 24 * 3600


class WorkView(Struct, frozen=True):
    """One piece of work that is running, or waits for a person."""

    id: str
    """The id of the run, room, workflow, board item or watch."""
    kind: WorkKind
    """Which of these it is."""
    run: str | None
    """Its latest run, if it has had one."""
    state: str
    """The state of that run, or of the item or workflow if that is what waits."""
    task: str
    """The task. For a follow-up, it is that of the run with which the work began."""
    agents: tuple[str, ...]
    """The agents that are working now, or the one that asks, or the one whose result it is."""
    since: str
    """When it came to this state, in ISO 8601."""
    age_seconds: float
    """How long ago that was."""
    question: str | None
    """What you are asked, or why an item needs you."""
    next: str
    """The command to type next."""
    project: str
    """The project's name."""
    checkout: str
    """The path of the checkout in which to type it."""
    edits: str | None = None
    """The candidate that holds edits of your own which its result lacks."""


class Overview(Struct, frozen=True):
    """The work that is not finished. Each list has the latest first."""

    running: tuple[WorkView, ...] = ()
    """What agents are working on now."""
    needs_input: tuple[WorkView, ...] = ()
    """What needs an answer from you."""
    review: tuple[WorkView, ...] = ()
    """Results and plans that wait for your review."""
    stopped: tuple[WorkView, ...] = ()
    """What was interrupted, or has failed in the last day, and has had no follow-up."""


def overview(*projects: Project) -> Overview:
    """Gather the unfinished work of some projects. Work whose process has died is settled first."""
    found: dict[Standing, list[WorkView]] = {"running": [], "needs_input": [], "review": [], "stopped": []}
    for project in projects:
        recover_dead_runs(project)
        reclaim_abandoned(project)
        for standing, work in _unfinished(project):
            found[standing].append(work)
    return Overview(**{standing: _latest_first(works) for standing, works in found.items()})


def _latest_first(works: list[WorkView]) -> tuple[WorkView, ...]:
    return tuple(sorted(works, key=lambda work: work.age_seconds))


def _unfinished(project: Project) -> Iterator[tuple[Standing, WorkView]]:
    shown = set()
    runs = project.run_store.runs("running", "needs_input", "pending", "interrupted", "failed")
    followed_up = project.run_store.followed_up()
    # While its follow-up works, a question has its answer, and a result is about to be replaced.
    being_continued = {run.parent for run in runs if run.state == "running" and not run.request.fork}
    edits = _edits_that_wait(project, runs)
    for run in runs:
        if run.id in being_continued or run.request.part_of:
            continue
        standing = _STANDINGS.get(run.state, "stopped")
        if standing == "stopped" and run.id in followed_up:
            continue
        work = _with_edits(work_of_run(project, run), edits.get(run.id))
        if run.state == "failed" and work.age_seconds > _FAILURE_SHOWN_SECONDS:
            continue
        # What a room, a workflow or an item did before its latest run is history.
        if (work.kind, work.id) in shown or (standing != "running" and _is_left_behind(project, run, work)):
            continue
        if work.kind == "item" and standing in ("review", "stopped"):
            item = Items(project).get(work.id)
            if item and _needs_a_person(item):
                continue
        shown.add((work.kind, work.id))
        edits.pop(run.id, None)
        yield standing, work
    for run_id, edit in edits.items():
        yield "review", _with_edits(work_of_run(project, project.run_store.find(run_id)), edit)
    for standing, work in (*_waiting_items(project), *_waiting_plans(project), *_watches(project)):
        if (work.kind, work.id) not in shown:
            yield standing, work


def _edits_that_wait(project: Project, unfinished: list[Run]) -> dict[str, str]:
    """Map runs to the user's edits that their results lack. A finished run has only those made since it finished."""
    run_store = project.run_store
    edited = {trial.run for trial in Trials(project).all() if trial.holds != trial.opened}
    found = {}
    for run in unfinished:
        if edited.intersection(map(run_of, (run.id, *run.carries))) and (edit := overlooked_edit(project, run)):
            found[run.id] = edit.id
    for run in map(run_store.find, edited.difference(run.id for run in unfinished)):
        edit = overlooked_edit(project, run)
        if edit and edit.id not in found.values() and edit.started > run_store.time_of_state(run):
            found[run.id] = edit.id
    return found


def _with_edits(work: WorkView, edit: str | None) -> WorkView:
    if edit is None or work.state in ("running", "needs_input"):
        return replace(work, edits=edit)
    return replace(work, edits=edit, next=f"syncmill diff {edit}")


def _is_left_behind(project: Project, run: Run, work: WorkView) -> bool:
    """True if the run's owner has gone on without it."""
    if work.kind == "room" and (room := Rooms(project).get(work.id)):
        selection = Rooms(project).selection(room)
        current = selection.run if selection else room.rounds[-1].run
        return (run.id != current and not run.parent) or Rooms(project).state(room) in ENDED
    if work.kind == "workflow":
        workflows = Workflows(project)
        return not run.is_held or workflows.state(workflows.get(work.id)) == "cancelled"
    if work.kind == "item" and (item := Items(project).get(work.id)):
        return (run.id != item.run and not run.parent) or (item.state == "done" and run.state != "pending")
    return False


def work_of_run(project: Project, run: Run) -> WorkView:
    """Describe a run, under the id of its room, workflow or item if it has one."""
    kind = _KINDS.get(run.owner.kind, "run") if run.owner else "run"
    name = run.owner.id if run.owner and kind != "run" else run.id
    since = project.run_store.time_of_state(run)
    return WorkView(
        id=name,
        kind=kind,
        run=run.id,
        state=run.state,
        task=_task(project, run, kind, name),
        agents=_agents(project, run),
        since=timestamp(since),
        age_seconds=_age(since),
        question=run.question if run.state == "needs_input" else None,
        next=_next_command(project, run, kind, name),
        project=project.name,
        checkout=str(project.worktrees.root_of(run.worktree, run.checkout) or project.checkout.root),
    )


def _age(since: float) -> float:
    return round(max(time.time() - since, 0), 3)


def _task(project: Project, run: Run, kind: WorkKind, name: str) -> str:
    if kind == "item" and (item := Items(project).get(name)):
        return item.task
    if kind == "room" and (room := Rooms(project).get(name)):
        return room.prompt
    return first_run_of(project, run).titled_prompt


def _agents(project: Project, run: Run) -> tuple[str, ...]:
    run_store = project.run_store
    chosen = run.asker if run.state == "needs_input" else run.winner
    if run.state != "running" and chosen:
        return run_store.agent_of(chosen)
    calls = run_store.calls(run.id)
    working = [call.agent for call in calls if call.status == "running"]
    return tuple(dict.fromkeys(working or [call.agent for call in calls] or run.agents))


def _next_command(project: Project, run: Run, kind: WorkKind, name: str) -> str:
    if kind == "room" and run.state == "pending" and not run.parent:
        room = Rooms(project).get(name)
        is_selected = room is not None and Rooms(project).selection(room) is not None
        return f"syncmill room apply {name}" if is_selected else f"syncmill room compare {name}"
    return next_command(run)


def _needs_a_person(item: Item) -> bool:
    return item.state == "blocked" or (item.human_required and item.state in ("planned", "review"))


def _waiting_items(project: Project) -> Iterator[tuple[Standing, WorkView]]:
    for item in Items(project).waiting_for_a_person():
        run = project.run_store.get(item.run) if item.run else None
        since = item.changed or item.created
        work = WorkView(
            id=item.id,
            kind="item",
            run=item.run,
            state=item.state,
            task=item.task,
            agents=_agents(project, run) if run else (),
            since=timestamp(since),
            age_seconds=_age(since),
            question=None,
            next=f"syncmill board show {item.id}",
            project=project.name,
            checkout=str(project.checkout.root),
        )
        if _needs_a_person(item):
            yield "needs_input", replace(work, question=item.reason or "It is marked as work for a person.")
        else:
            yield "review", work


def _waiting_plans(project: Project) -> Iterator[tuple[Standing, WorkView]]:
    for workflow in Workflows(project).every():
        if workflow.run or workflow.cancelled:
            continue
        planning = project.run_store.get(workflow.planning_run) if workflow.planning_run else None
        work = WorkView(
            id=workflow.id,
            kind="workflow",
            run=workflow.planning_run,
            state="planned",
            task=workflow.plan.goal,
            agents=_agents(project, planning) if planning else (),
            since=timestamp(workflow.created),
            age_seconds=_age(workflow.created),
            question=None,
            next=f"syncmill workflow show {workflow.id}",
            project=project.name,
            checkout=str(project.checkout.root),
        )
        yield "review", work


def _watches(project: Project) -> Iterator[tuple[Standing, WorkView]]:
    """Yield each pull request's latest watch, if that is alive or has just got stuck."""
    for watch in {watch.url: watch for watch in reversed(watches(project))}.values():
        is_stuck = watch.state == "stuck" and _age(watch.changed) <= _FAILURE_SHOWN_SECONDS
        if watch.state != "watching" and not is_stuck:
            continue
        work = WorkView(
            id=watch.id,
            kind="watch",
            run=watch.run,
            state=watch.state,
            task=watch.task,
            agents=(),
            since=timestamp(watch.changed),
            age_seconds=_age(watch.changed),
            question=watch.in_words if is_stuck else None,
            next=f"syncmill logs {watch.id}" if is_stuck else f"syncmill wait {watch.id}",
            project=project.name,
            checkout=str(project.checkout.root),
        )
        yield ("stopped" if is_stuck else "running"), work


def age(seconds: float) -> str:
    """Write an age in its largest unit, as in `40s`, `12m`, `3h` and `2d`."""
    for unit, length in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= length:
            return f"{int(seconds // length)}{unit}"
    return f"{int(seconds)}s"
