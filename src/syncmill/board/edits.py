"""What a person does to items."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from syncmill.board.item import Item, ItemState, Proof, checked_goal, checked_text
from syncmill.board.items import Items
from syncmill.board.results import Results
from syncmill.state.project import Project
from syncmill.system.problem import Problem


@dataclass(frozen=True)
class Edit:
    state: ItemState | None = None
    evidence: Sequence[str] = ()
    sign_off: bool = False
    note: str | None = None
    human_required: bool | None = None
    needs: Sequence[str] = ()


def add(project: Project, task: str, goal: str | None, needs: Sequence[str], human_required: bool) -> Item:
    items, task, goal = Items(project), checked_text(task, "task"), checked_goal(goal)
    with project.database.transaction():
        item = Item(items.unused_id(), task, time.time(), goal=goal, human_required=human_required)
        return items.save(replace(item, needs=tuple(dict.fromkeys(items.find(name).id for name in needs))), "added")


def update(project: Project, name: str, edit: Edit) -> Item:
    items, said = Items(project), []
    with project.database.transaction():
        item = items.find(name)
        if item.state == "running":
            raise Problem(f"item {item.id} is running", f"Wait, or end it with `syncmill stop {item.worker}`.")
        for needed in map(items.find, edit.needs):
            _refuse_cycle(items, item, needed)
            item = replace(item, needs=tuple(dict.fromkeys((*item.needs, needed.id))))
            said.append(f"needs {needed.id}")
        if item.state == "done" and edit.state not in (None, "done"):
            # What vouched for it no longer does.
            item = replace(item, proof=None, evidence=(), is_signed_off=False)
        for reference in edit.evidence:
            item = replace(item, evidence=(*item.evidence, checked_text(reference, "evidence")))
            said.append(f"evidence: {item.evidence[-1]}")
        if edit.sign_off:
            item = replace(item, is_signed_off=True)
            said.append("signed off")
        if edit.human_required is not None:
            item = replace(item, human_required=edit.human_required)
            said.append("needs a person" if edit.human_required else "needs no person")
        if edit.note is not None:
            item = replace(item, note=checked_text(edit.note, "note"))
            said.append(f"note: {item.note}")
        if edit.state:
            item = _moved(project, item, edit.state)
        return items.save(item, edit.state or "edited", "; ".join(["by hand", *said]))


def _moved(project: Project, item: Item, state: ItemState) -> Item:
    flaw = Results(project).of(item).flaw
    item = replace(item, state=state, is_under_way=False, is_clean=flaw is None, reason="")
    if state != "done":
        return item
    if flaw and not (item.evidence or item.is_signed_off):
        raise Problem(
            f"item {item.id} has no clean pass: {flaw}", "To mark it done, add `--evidence REF` or `--sign-off`."
        )
    proof: Proof = "gate" if flaw is None else "evidence" if item.evidence else "sign-off"
    return replace(item, proof=proof, human_required=False)


def _refuse_cycle(items: Items, item: Item, needed: Item) -> None:
    paths, seen = [[item.id, needed.id]], {needed.id}
    for path in paths:
        if path[-1] == item.id:
            raise Problem(f"that makes a cycle: {' needs '.join(path)}", "Leave this dependency out.")
        further = [name for name in items.find(path[-1]).needs if name not in seen]
        seen.update(further)
        paths += [[*path, name] for name in further]


def compact(project: Project, older_than: float) -> tuple[int, int]:
    """Trim history, and let the runs of items that are long done be pruned. Return how many changes and runs."""
    items, results, before = Items(project), Results(project), time.time() - older_than
    trimmed = released = 0
    with project.database.transaction():
        for item in items.page():
            trimmed += items.trim_history(item, before)
            if item.state != "done" or item.changed >= before or (code := results.of(item).code) == "unapplied":
                continue
            items.save(replace(item, last_code=code))
            for run in filter(None, map(project.run_store.get, item.runs)):
                if run.is_held:
                    project.run_store.update_run(run.id, is_held=False)
                    released += 1
    return trimmed, released
