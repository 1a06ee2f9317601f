"""The board as JSON documents, and as the lines that both the command and the gateway show."""

import time
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import get_args

from msgspec import to_builtins

from syncmill.board.claims import is_abandoned
from syncmill.board.item import Decision, Item, ItemState
from syncmill.board.items import Items
from syncmill.board.results import Results
from syncmill.runs.spending import spending
from syncmill.state.project import Project
from syncmill.system.text import one_line
from syncmill.views.runs import Document, tests_view, timestamp

ROW_HEADER = ("ITEM", "STATE", "CODE", "GOAL", "RUN", "FLAGS", "TASK")
_FIELDS = (
    "id state goal code run candidate verdict proof reason depends_on waits_for worker evidence outputs note handoff"
)


def items_now(project: Project, state: ItemState | None, goal: str | None, limit: int, offset: int = 0) -> list[Item]:
    reopened = Results(project).reopened() if state in ("done", "review") else ()
    return Items(project).page(state, goal, limit, offset, reopened)


def item_documents(project: Project, items: Iterable[Item]) -> list[Document]:
    results = Results(project)
    return [_item(project, results, results.refreshed(item)) for item in items]


def _item(project: Project, results: Results, item: Item) -> Document:
    result = results.of(item)
    return {
        "id": item.id,
        "state": item.state,
        "task": item.task,
        "goal": item.goal,
        "depends_on": list(item.needs),
        "waits_for": [name for name in item.needs if item.state == "planned" and _holds_up(project, results, name)],
        "human_required": item.human_required,
        "worker": item.worker,
        "abandoned": is_abandoned(project, item),
        "run": item.run,
        "runs": list(item.runs),
        "candidate": result.candidate.id if result.candidate else None,
        "verdict": result.candidate.verdict if result.candidate else None,
        "tests": to_builtins(tests_view(result.candidate)) if result.candidate else None,
        "clean_pass": result.flaw is None,
        "code": result.code,
        "applied": result.code == "applied",
        "reason": item.reason,
        "handoff": item.handoff,
        "outputs": list(item.outputs),
        "note": item.note,
        "evidence": list(item.evidence),
        "signed_off": item.is_signed_off,
        "proof": item.proof,
        "created": timestamp(item.created),
        "changed": timestamp(item.changed),
    }


def _holds_up(project: Project, results: Results, name: str) -> bool:
    return not results.refreshed(Items(project).find(name)).lets_others_start


def item_with_history(project: Project, item: Item) -> Document:
    history = [change._asdict() | {"time": timestamp(change.time)} for change in Items(project).history(item)]
    return item_documents(project, [item])[0] | {"history": history}


def shift_document(project: Project, worker: str, runs: Mapping[str, str]) -> Document:
    """What one `board run` did. `runs` has each run's item."""
    items = item_documents(project, map(Items(project).find, dict.fromkeys(runs.values())))
    calls = [call for run in runs for call in project.run_store.calls(run)]
    return {"id": worker, "items": items, "runs": dict(runs), "calls": len(calls), **spending(calls)}


def decision_document(decision: Decision) -> Document:
    return {
        "id": decision.id,
        "text": decision.text,
        "goal": decision.goal,
        "supersedes": decision.supersedes,
        "created": timestamp(decision.created),
    }


def stats_document(project: Project) -> dict[str, int]:
    """Counted from the items and not from their history, which `compact` trims."""
    results = Results(project)
    reopened = set(results.reopened())
    items = [results.refreshed(item) if item.id in reopened else item for item in Items(project).page()]
    states, long_ago = Counter(item.state for item in items), time.time() - project.settings.board.stall_seconds
    stalled = [item for item in items if item.state not in ("planned", "done") and item.changed < long_ago]
    handed_on = {name for item in items if item.runs for name in item.needs}
    return {
        "items": len(items),
        **{state: states[state] for state in get_args(ItemState)},
        "human_required": sum(item.human_required for item in items),
        "done_unapplied": sum(item.state == "done" and results.of(item).code == "unapplied" for item in items),
        "reclaimed": sum(item.reclaims for item in items),
        "redone": sum(len(item.runs[1:]) for item in items),
        "unverified_done": sum(item.state == "done" and item.proof != "gate" for item in items),
        "false_done": sum(item.false_dones for item in items),
        "stalled": len(stalled),
        "dropped_handoffs": sum(
            bool(item.handoff) and item.state != "running" and item.id not in handed_on for item in stalled
        ),
    }


def stats_lines(stats: Mapping[str, int]) -> list[str]:
    return [f"{name.replace('_', ' ')}: {number}" for name, number in stats.items()]


def item_row(item: Document) -> tuple[str, ...]:
    flags = {
        "human": item["human_required"],
        "waits": item["waits_for"],
        "abandoned": item["abandoned"],
        "unproven": item["state"] == "review" and not item["clean_pass"],
    }
    shown = ",".join(flag for flag, is_set in flags.items() if is_set)
    cells = (item["id"][:8], item["state"], item["code"], item["goal"], item["run"], shown, item["task"])
    return tuple(one_line(cell or "-") for cell in cells)


def item_lines(item: Document) -> list[str]:
    """Later lines of a text are indented, so that none can pass for a field."""
    fields = {name: item[name] for name in ("task", *_FIELDS.split())}
    if item["tests"] and item["tests"]["summary"]:
        fields["verdict"] += f" ({item['tests']['summary']})"
    fields["human_required"] = item["human_required"] and "yes"
    lines = [
        f"{name.replace('_', ' ')}: {', '.join(value) if isinstance(value, list) else value}"
        for name, value in fields.items()
        if value
    ]
    history = [f"{change['time']} {change['kind']} {change['detail']}".rstrip() for change in item["history"]]
    return [line.replace("\n", "\n    ") for line in (*lines, "history:", *(f"  {line}" for line in history))]
