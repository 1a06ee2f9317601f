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
from syncmill.runs.notify.announce import announce_endings
from syncmill.state.announcements import note_call_for_help
from syncmill.state.project import Project
from syncmill.system.problem import Problem


def worker_subject(project: Project, worker: str) -> str:
    """Name the job that a worker holds while it lives."""
    return project_subject(project, "board", worker)


def is_abandoned(project: Project, item: Item) -> bool:
    """True if the item is claimed by a worker that is gone."""
    return item.worker is not None and not Jobs(project.database).is_alive(worker_subject(project, item.worker))


def claim_next(project: Project, worker: str, goal: str | None) -> Item | None:
    """Claim the oldest item that is ready, if there is one."""
    items = Items(project)
    results = Results(project)
    with project.database.transaction():
        if items.first_ready(goal) is None:
            for awaited in items.awaited("review", goal):
                _refresh(items, results, awaited)
        # Looking at what an item needs may show that it is not ready after all, and then the next one is tried.
        while item := items.first_ready(goal):
            if not _unmet(items, results, item):
                return items.save(replace(item, state="running", worker=worker))
    return None


def claim(project: Project, worker: str, name: str) -> Item:
    """Claim the named item, or raise a Problem that says why an agent cannot have it."""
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
        unmet = _unmet(items, Results(project), item)
        if unmet:
            awaited = ", ".join(f"{needed.id} ({needed.state})" for needed in unmet)
            raise Problem(
                f"item {item.id} waits for {awaited}",
                "What it needs must be done, or in review with a clean pass.",
            )
        return items.save(replace(item, state="running", worker=worker))


def _unmet(items: Items, results: Results, item: Item) -> list[Item]:
    """List what the item needs and must still wait for, after bringing those items up to date."""
    needs = [_refresh(items, results, items.find(name)) for name in item.needs]
    return [needed for needed in needs if not needed.lets_others_start]


def _refresh(items: Items, results: Results, item: Item) -> Item:
    """Bring an item up to date with its result, and save it if that changes it."""
    current = results.refreshed(item)
    if current == item:
        return item
    kind = "review" if current.state != item.state else None
    return items.save(current, kind, current.reason)


def requeue(project: Project, item: Item, kind: str | None = None, detail: str = "") -> Item:
    return Items(project).save(replace(item, state="planned", worker=None), kind, detail)


def conclude(project: Project, item: Item, run: Run) -> Item:
    """Move an item on, now that its run has ended by itself."""
    result = Results(project).of(item)
    closing = read_closing(project.run_store.calls(run.id), result.candidate)
    is_false_done = closing.state == "done" and result.flaw is not None
    item = replace(
        item,
        worker=None,
        is_under_way=False,
        is_clean=result.flaw is None,
        handoff=closing.handoff,
        outputs=closing.outputs,
        human_required=closing.human_required,
        false_dones=item.false_dones + 1 if is_false_done else item.false_dones,
    )
    if run.state == "needs_input":
        how = f'Answer with `syncmill continue {run.id} "your answer"`.'
        item = replace(item, state="blocked", reason=f"its agent asks: {run.question}\n{how}")
    elif result.candidate is None:
        candidates = project.run_store.candidates(run.id)
        last_outcome = f"{candidates[-1].label} {candidates[-1].outcome}" if candidates else None
        causes = [cause.rstrip(".") for cause in (run.reason, last_outcome, closing.blocked_reason) if cause]
        item = replace(item, state="blocked", reason="; ".join(causes) or "its run failed")
    elif closing.state == "blocked":
        item = replace(item, state="blocked", reason=closing.blocked_reason or "its agent says so")
    elif closing.human_required:
        item = replace(item, state="review", reason=closing.blocked_reason or "its agent asks for a person")
    elif closing.state == "done" and item.is_clean:
        item = replace(item, state="done", proof="gate")
    else:
        item = replace(item, state="review", reason=result.flaw or "")
    if closing.asks_to_stop and run.state == "pending":
        note_call_for_help(project.database, run.id, item.reason)
    detail = f"run {run.id}: {item.reason}" if item.reason else f"run {run.id}"
    return Items(project).save(item, item.state, detail)


def reclaim_abandoned(project: Project) -> None:
    """Take back the items of dead workers. Holding the worker's subject makes this the only process that does."""
    items = Items(project)
    jobs = Jobs(project.database)
    for seen in items.page("running"):
        if seen.worker and is_abandoned(project, seen):
            with suppress(Busy), jobs.claim(worker_subject(project, seen.worker)):
                item = items.find(seen.id)
                if item.worker == seen.worker:
                    _take_back(project, item)
            announce_endings(project)


def _take_back(project: Project, item: Item) -> None:
    """Conclude a dead worker's item if its run had ended, or else queue it again."""
    run = project.run_store.get(item.run) if item.run and item.is_under_way else None
    if run and run.state == "running":
        # Its agents outlive the worker by the moment that their guards need to end them.
        with Jobs(project.database).claim(run_subject(run.id), wait=True):
            run = project.run_store.find(run.id)
            if run.state == "running":
                run = close_interrupted(project, run.id)
    if run and run.state != "interrupted":
        conclude(project, item, run)
    else:
        requeue(project, replace(item, reclaims=item.reclaims + 1), "reclaimed", f"its worker {item.worker} is gone")
