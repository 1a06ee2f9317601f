"""Taking an item, and letting go of it. A claim lasts exactly as long as its worker's job."""

from contextlib import suppress

from msgspec.structs import replace

from syncmill.board.closing import read_closing
from syncmill.board.item import Item
from syncmill.board.items import Items
from syncmill.board.results import Results
from syncmill.jobs import Busy, Jobs
from syncmill.model import Run
from syncmill.runs.dead_runs import close_interrupted, run_subject
from syncmill.runs.live import project_subject
from syncmill.state.project import Project
from syncmill.system.problem import Problem


def worker_subject(project: Project, worker: str) -> str:
    return project_subject(project, "board", worker)


def is_abandoned(project: Project, item: Item) -> bool:
    return item.worker is not None and not Jobs(project.database).is_alive(worker_subject(project, item.worker))


def claim_next(project: Project, worker: str, goal: str | None) -> Item | None:
    """The oldest item that is ready."""
    items, results = Items(project), Results(project)
    with project.database.transaction():
        if items.first_ready(goal) is None:
            for awaited in items.awaited("review", goal):
                _refreshed(items, results, awaited)
        while item := items.first_ready(goal):
            if not _unmet(items, results, item):
                return items.save(replace(item, state="running", worker=worker))
    return None


def claim(project: Project, worker: str, name: str) -> Item:
    items = Items(project)
    with project.database.transaction():
        item = items.find(name)
        update = f"syncmill board update {item.id}"
        if item.state == "running":
            raise Problem(f"item {item.id} is running already", f"Wait, or end it with `syncmill stop {item.worker}`.")
        if item.state != "planned":
            raise Problem(f"item {item.id} is {item.state}, not planned", f"`{update} --state planned` queues it.")
        if item.human_required:
            raise Problem(f"item {item.id} needs a person", f"`{update} --clear-human-required` lets agents have it.")
        if unmet := _unmet(items, Results(project), item):
            raise Problem(
                f"item {item.id} waits for {', '.join(f'{each.id} ({each.state})' for each in unmet)}",
                "What it needs must be done, or in review with a clean pass.",
            )
        return items.save(replace(item, state="running", worker=worker))


def _unmet(items: Items, results: Results, item: Item) -> list[Item]:
    needed = [_refreshed(items, results, items.find(name)) for name in item.needs]
    return [each for each in needed if not each.lets_others_start]


def _refreshed(items: Items, results: Results, item: Item) -> Item:
    now = results.refreshed(item)
    return item if now == item else items.save(now, "review" if now.state != item.state else None, now.reason)


def requeue(project: Project, item: Item, kind: str | None = None, detail: str = "") -> Item:
    return Items(project).save(replace(item, state="planned", worker=None), kind, detail)


def conclude(project: Project, item: Item, run: Run) -> Item:
    """Move an item on, now that its run has ended by itself."""
    result = Results(project).of(item)
    closing = read_closing(project.run_store.calls(run.id), result.candidate)
    item = replace(
        item,
        worker=None,
        is_under_way=False,
        is_clean=result.flaw is None,
        handoff=closing.handoff,
        outputs=closing.outputs,
        human_required=closing.human_required,
        false_dones=item.false_dones + (closing.state == "done" and result.flaw is not None),
    )
    if result.candidate is None:
        outcomes = [f"{each.label} {each.outcome}" for each in project.run_store.candidates(run.id)[-1:]]
        causes = filter(None, [run.reason, *outcomes, closing.blocked_reason])
        item = replace(item, state="blocked", reason="; ".join(causes) or "its run failed")
    elif closing.state == "blocked":
        item = replace(item, state="blocked", reason=closing.blocked_reason or "its agent says so")
    elif closing.human_required:
        item = replace(item, state="review", reason=closing.blocked_reason or "its agent asks for a person")
    elif closing.state == "done" and item.is_clean:
        item = replace(item, state="done", proof="gate")
    else:
        item = replace(item, state="review", reason=result.flaw or "")
    return Items(project).save(item, item.state, ": ".join(filter(None, [f"run {run.id}", item.reason])))


def reclaim_abandoned(project: Project) -> None:
    """Take back the items of dead workers. Holding the worker's subject makes this the only process that does."""
    items, jobs = Items(project), Jobs(project.database)
    for seen in items.page("running"):
        if seen.worker and is_abandoned(project, seen):
            with suppress(Busy), jobs.claim(worker_subject(project, seen.worker)):
                if (item := items.find(seen.id)).worker == seen.worker:
                    _take_back(project, item)


def _take_back(project: Project, item: Item) -> None:
    run = project.run_store.get(item.run) if item.run and item.is_under_way else None
    if run and run.state == "running":
        # Its agents outlive the worker by the moment that their guards need to end them.
        with Jobs(project.database).claim(run_subject(run.id), wait=True):
            if (run := project.run_store.find(run.id)).state == "running":
                run = close_interrupted(project, run.id)
    if run and run.state != "interrupted":
        conclude(project, item, run)
    else:
        requeue(project, replace(item, reclaims=item.reclaims + 1), "reclaimed", f"its worker {item.worker} is gone")
