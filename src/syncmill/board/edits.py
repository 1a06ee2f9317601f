"""What a person does to items."""

import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from syncmill.board.item import Item, ItemState, Proof, checked_goal, checked_text
from syncmill.board.items import Items
from syncmill.board.results import Results
from syncmill.model import Owner, Run
from syncmill.state.project import Project
from syncmill.system.problem import Problem


@dataclass(frozen=True)
class Edit:
    """The changes that a person asks for in one item. A field that is left at its default changes nothing."""

    state: ItemState | None = None
    evidence: Sequence[str] = ()
    sign_off: bool = False
    note: str | None = None
    human_required: bool | None = None
    needs: Sequence[str] = ()
    task: str | None = None


def add(project: Project, task: str, goal: str | None, needs: Sequence[str], human_required: bool) -> Item:
    items = Items(project)
    task = checked_text(task, "task")
    goal = checked_goal(goal)
    with project.database.transaction():
        needed = tuple(dict.fromkeys(items.find(name).id for name in needs))
        item = Item(items.unused_id(), task, time.time(), goal=goal, needs=needed, human_required=human_required)
        return items.save(item, "added")


def update(project: Project, name: str, edit: Edit) -> Item:
    """Make a person's edit to an item that is not running, and record it in the item's history."""
    items = Items(project)
    details = []
    with project.database.transaction():
        item = items.find(name)
        _refuse_running(item)
        if edit.task is not None and (task := checked_text(edit.task, "task")) != item.task:
            details.append(f"its task was: {item.task}")
            # An interrupted run has the old task, so the next claim must not resume it.
            item = replace(item, task=task, is_imported=False, is_under_way=False)
        for needed in map(items.find, edit.needs):
            _refuse_cycle(items, item, needed)
            item = replace(item, needs=tuple(dict.fromkeys((*item.needs, needed.id))))
            details.append(f"needs {needed.id}")
        if item.state == "done" and edit.state not in (None, "done"):
            # What vouched for it no longer does.
            item = replace(item, proof=None, evidence=(), is_signed_off=False)
        for reference in edit.evidence:
            item = replace(item, evidence=(*item.evidence, checked_text(reference, "evidence")))
            details.append(f"evidence: {item.evidence[-1]}")
        if edit.sign_off:
            item = replace(item, is_signed_off=True)
            details.append("signed off")
        if edit.human_required is not None:
            item = replace(item, human_required=edit.human_required)
            details.append("needs a person" if edit.human_required else "needs no person")
        if edit.note is not None:
            item = replace(item, note=checked_text(edit.note, "note"))
            details.append(f"note: {item.note}")
        if edit.state:
            item = _moved(project, item, edit.state)
        return items.save(item, edit.state or "edited", "; ".join(["by hand", *details]))


def _refuse_running(item: Item) -> None:
    if item.state == "running":
        raise Problem(f"item {item.id} is running", f"Wait, or end it with `syncmill stop {item.worker}`.")


class Removal(NamedTuple):
    """An item that was removed, the items that needed it, and the runs that it leaves."""

    item: Item
    dependants: list[Item]
    runs: list[Run]


def remove(project: Project, name: str, *, force: bool) -> Removal:
    """Take an item off the board. Its runs stay, as ordinary runs.

    Those that need it then need what it needed. Unless all of them are done, that takes `force`.
    """
    items = Items(project)
    with project.database.transaction():
        item = items.find(name)
        _refuse_running(item)
        dependants = items.dependants(item)
        for dependant in dependants:
            _refuse_running(dependant)
        unfinished = ", ".join(dependant.id for dependant in dependants if dependant.state != "done")
        if unfinished and not force:
            raise Problem(
                f"item {item.id} is needed by {unfinished}",
                f"Remove those first, or let them go on without it: `syncmill board remove {item.id} --force`.",
            )
        items.delete(item)
        for dependant in dependants:
            needs = dict.fromkeys(needed for needed in (*dependant.needs, *item.needs) if needed != item.id)
            items.save(replace(dependant, needs=tuple(needs)), "edited", f"{item.id}, which it needed, was removed")
        runs = [_release(project, run) for run in project.run_store.owned_by(Owner("board", item.id))]
    return Removal(item, dependants, runs)


def _release(project: Project, run: Run) -> Run:
    # Only its owner keeps a run of release 0.3.0 from being the one that a bare `apply` means.
    owner = run.stored_owner if run.worktree is None else None
    return project.run_store.update_run(run.id, is_held=False, stored_owner=owner)


def _moved(project: Project, item: Item, state: ItemState) -> Item:
    """Put an item in another state. To be done it needs a clean pass, evidence or a sign-off."""
    flaw = Results(project).of(item).flaw
    item = replace(item, state=state, is_under_way=False, is_clean=flaw is None, reason="")
    if state != "done":
        return item
    if flaw and not (item.evidence or item.is_signed_off):
        raise Problem(
            f"item {item.id} has no clean pass: {flaw}", "To mark it done, add `--evidence REF` or `--sign-off`."
        )
    return replace(item, proof=_proof(item, flaw), human_required=False)


def _proof(item: Item, flaw: str | None) -> Proof:
    if flaw is None:
        return "gate"
    return "evidence" if item.evidence else "sign-off"


def _refuse_cycle(items: Items, item: Item, needed: Item) -> None:
    """Raise a Problem that shows the shortest cycle, if `needed` needs `item` in turn."""
    paths = deque([[item.id, needed.id]])
    seen = {needed.id}
    while paths:
        path = paths.popleft()
        if path[-1] == item.id:
            raise Problem(f"that makes a cycle: {' needs '.join(path)}", "Leave this dependency out.")
        further = [name for name in items.find(path[-1]).needs if name not in seen]
        seen.update(further)
        paths += [[*path, name] for name in further]


def compact(project: Project, older_than: float) -> tuple[int, int]:
    """Trim history, and let the runs of items that are long done be pruned. Return how many changes and runs."""
    items = Items(project)
    results = Results(project)
    before = time.time() - older_than
    trimmed = 0
    released = 0
    with project.database.transaction():
        for item in items.page():
            trimmed += items.trim_history(item, before)
            if item.state != "done" or item.changed >= before:
                continue
            code = results.of(item).code
            if code == "unapplied":
                continue
            items.save(replace(item, last_code=code))
            for run in filter(None, map(project.run_store.get, item.runs)):
                if run.is_held:
                    project.run_store.update_run(run.id, is_held=False)
                    released += 1
    return trimmed, released
