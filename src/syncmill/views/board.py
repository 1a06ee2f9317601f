"""The board: its items, its decisions, its counts, and what a command did to it."""

import time
from collections import Counter
from collections.abc import Iterable, Mapping

from msgspec import Struct
from msgspec.structs import asdict

from syncmill.board.claims import is_abandoned
from syncmill.board.item import Code, Decision, Item, ItemState, Proof, checked_goal
from syncmill.board.items import Items
from syncmill.board.results import Results
from syncmill.model import TaskIssue, Verdict
from syncmill.state.project import Project
from syncmill.system.text import one_line
from syncmill.views.candidates import TestsView, tests_view
from syncmill.views.spending import Tokens, spending_fields
from syncmill.views.timestamps import timestamp

ROW_HEADER = ("ITEM", "STATE", "CODE", "GOAL", "RUN", "FLAGS", "TASK")


class ItemView(Struct, frozen=True):
    """An item of the board."""

    id: str
    """The item's id."""
    state: ItemState
    """Where it stands."""
    task: str
    """What is to be done."""
    issue: TaskIssue | None
    """The issue that it was imported from, as it read then."""
    goal: str | None
    """The goal that groups it with others, and picks its team and decisions."""
    depends_on: tuple[str, ...]
    """The items that come first."""
    waits_for: tuple[str, ...]
    """Those of them that still hold it up."""
    human_required: bool
    """True if no agent may take it."""
    worker: str | None
    """The job that has claimed it."""
    abandoned: bool
    """True if that job has died."""
    run: str | None
    """Its latest run."""
    runs: tuple[str, ...]
    """All its runs, oldest first."""
    candidate: str | None
    """The id of its result."""
    verdict: Verdict | None
    """What the gate says of its result."""
    tests: TestsView | None
    """How its result's tests compare with the base."""
    clean_pass: bool
    """True if the gate vouches for its result."""
    code: Code
    """Where its code is."""
    applied: bool
    """True if its code is in the checkout."""
    reason: str
    """Why it is blocked, or in review and not done."""
    handoff: str
    """What its agent had to say to the items that depend on it."""
    outputs: tuple[str, ...]
    """What its agent says that it made."""
    note: str
    """Your note, which its next run is given."""
    evidence: tuple[str, ...]
    """What you gave to show that it is done."""
    signed_off: bool
    """True if you vouched for it."""
    proof: Proof | None
    """What let it become done."""
    created: str
    """When it was added, in ISO 8601."""
    changed: str
    """When it last changed, in ISO 8601."""


class HistoryLine(Struct, frozen=True):
    """One change to an item."""

    time: str
    """When it happened, in ISO 8601."""
    kind: str
    """What happened."""
    detail: str
    """More about it, if there is more."""


class ItemWithHistory(ItemView, frozen=True):
    """An item, and what has happened to it."""

    history: tuple[HistoryLine, ...]
    """Its changes, oldest first."""


class BoardRunView(Struct, frozen=True):
    """What one `board run` did."""

    id: str
    """The id of its job."""
    items: tuple[ItemView, ...]
    """The items that it worked on, as they are now."""
    runs: dict[str, str]
    """For each of its runs, the item."""
    calls: int
    """How many calls those runs made."""
    tokens: Tokens | None
    """The tokens used, if any agent reported them."""
    cache_hit_rate: float | None
    """The share of input tokens that were cached, from 0 to 1."""
    cost_usd: float | None
    """The cost in dollars. Null if the cost of any call is unknown."""
    known_cost_usd: float | None
    """The cost of those calls whose cost is known."""
    cost_estimated: bool
    """True if any of the cost is an estimate, from tokens and a table of prices."""


class DecisionView(Struct, frozen=True):
    """A rule that the board's runs are given."""

    id: str
    """The decision's id."""
    text: str
    """The rule."""
    goal: str | None
    """The goal whose items it binds. Null for every item."""
    supersedes: str | None
    """The decision that it replaced."""
    created: str
    """When it was recorded, in ISO 8601."""


class BoardStats(Struct, frozen=True):
    """The board in counts."""

    items: int
    """All items."""
    planned: int
    """Items that are planned."""
    running: int
    """Items that are running."""
    blocked: int
    """Items that are blocked."""
    review: int
    """Items that wait for review."""
    done: int
    """Items that are done."""
    human_required: int
    """Items that no agent may take."""
    done_unapplied: int
    """Done items whose code is not applied."""
    reclaimed: int
    """How many times an item was taken back from a dead worker."""
    redone: int
    """Runs beyond each item's first."""
    unverified_done: int
    """Items that are done on evidence or a sign-off alone."""
    false_done: int
    """How many times an agent asked for `done` without a clean pass."""
    stalled: int
    """Running, blocked and review items with no change for `board.stall_seconds`."""
    dropped_handoffs: int
    """Stalled items with a handoff, on which no other item has begun."""


class RemovedItem(Struct, frozen=True):
    """An item that was taken off the board."""

    id: str
    """The id that it had."""
    task: str
    """Its task."""
    dependants: tuple[str, ...]
    """The items that needed it, and no longer do."""
    runs: tuple[str, ...]
    """Its runs, which stay."""


class ImportedItems(Struct, frozen=True):
    """What an import of review candidates added."""

    imported: tuple[str, ...]
    """The ids of the new items."""
    existing: tuple[str, ...]
    """The ids of those that were on the board already."""


class ImportedIssues(ImportedItems, frozen=True):
    """What an import of issues added."""

    held: tuple[str, ...]
    """The new items that no agent takes yet, since someone without write access opened their issues."""


class Compaction(Struct, frozen=True):
    """What compacting the board removed."""

    trimmed: int
    """Lines of history that were deleted."""
    released_runs: int
    """Runs that can now be pruned."""


def items_now(project: Project, state: ItemState | None, goal: str | None, limit: int, offset: int = 0) -> list[Item]:
    """List a page of items, newest first. One whose code was taken back counts as in review, whatever is stored."""
    reopened = Results(project).reopened() if state in ("done", "review") else ()
    return Items(project).page(state, goal, limit, offset, reopened)


def item_page(
    project: Project, state: ItemState | None, goal: str | None, limit: int, offset: int = 0
) -> tuple[list[ItemView], bool]:
    """List a page of items, newest first, and say whether there are older ones."""
    found = items_now(project, state, checked_goal(goal), limit + 1, offset)
    return item_views(project, found[:limit]), len(found) > limit


def named_item(project: Project, name: str) -> ItemWithHistory:
    """Find an item, and give it with its history."""
    return item_with_history(project, Items(project).find(name))


def item_views(project: Project, items: Iterable[Item]) -> list[ItemView]:
    results = Results(project)
    return [_item(project, results, results.refreshed(item)) for item in items]


def _item(project: Project, results: Results, item: Item) -> ItemView:
    result = results.of(item)
    candidate = result.candidate
    return ItemView(
        id=item.id,
        state=item.state,
        task=item.task,
        issue=item.issue,
        goal=item.goal,
        depends_on=item.needs,
        waits_for=_waits_for(project, results, item),
        human_required=item.human_required,
        worker=item.worker,
        abandoned=is_abandoned(project, item),
        run=item.run,
        runs=item.runs,
        candidate=candidate.id if candidate else None,
        verdict=candidate.verdict if candidate else None,
        tests=tests_view(candidate) if candidate else None,
        clean_pass=result.flaw is None,
        code=result.code,
        applied=result.code == "applied",
        reason=item.reason,
        handoff=item.handoff,
        outputs=item.outputs,
        note=item.note,
        evidence=item.evidence,
        signed_off=item.is_signed_off,
        proof=item.proof,
        created=timestamp(item.created),
        changed=timestamp(item.changed),
    )


def _waits_for(project: Project, results: Results, item: Item) -> tuple[str, ...]:
    """List the items that keep a planned item from starting."""
    if item.state != "planned":
        return ()
    items = Items(project)
    return tuple(name for name in item.needs if not results.refreshed(items.find(name)).lets_others_start)


def item_with_history(project: Project, item: Item) -> ItemWithHistory:
    changes = Items(project).history(item)
    history = tuple(HistoryLine(timestamp(change.time), change.kind, change.detail) for change in changes)
    (view,) = item_views(project, [item])
    return ItemWithHistory(**asdict(view), history=history)


def board_run_view(project: Project, job_id: str, runs: Mapping[str, str]) -> BoardRunView:
    """Sum up what one `board run` did. `runs` gives the item of each of its runs."""
    items = [Items(project).find(name) for name in dict.fromkeys(runs.values())]
    calls = []
    for run_id in runs:
        calls += project.run_store.calls(run_id)
    return BoardRunView(
        id=job_id,
        items=tuple(item_views(project, items)),
        runs=dict(runs),
        calls=len(calls),
        **spending_fields(calls),
    )


def decision_view(decision: Decision) -> DecisionView:
    return DecisionView(
        id=decision.id,
        text=decision.text,
        goal=decision.goal,
        supersedes=decision.supersedes,
        created=timestamp(decision.created),
    )


def board_stats(project: Project) -> BoardStats:
    """Count from the items themselves, and not from their history, which `compact` trims."""
    results = Results(project)
    reopened = set(results.reopened())
    items = [results.refreshed(item) if item.id in reopened else item for item in Items(project).page()]
    states = Counter(item.state for item in items)
    done = [item for item in items if item.state == "done"]

    stalled_since = time.time() - project.settings.board.stall_seconds
    stalled = [item for item in items if item.state not in ("planned", "done") and item.changed < stalled_since]
    handed_on: set[str] = set()
    for item in items:
        if item.runs:
            handed_on.update(item.needs)
    with_handoff = [item for item in stalled if item.handoff and item.state != "running"]

    return BoardStats(
        items=len(items),
        planned=states["planned"],
        running=states["running"],
        blocked=states["blocked"],
        review=states["review"],
        done=states["done"],
        human_required=sum(item.human_required for item in items),
        done_unapplied=sum(results.of(item).code == "unapplied" for item in done),
        reclaimed=sum(item.reclaims for item in items),
        redone=sum(len(item.runs[1:]) for item in items),
        unverified_done=sum(item.proof != "gate" for item in done),
        false_done=sum(item.false_dones for item in items),
        stalled=len(stalled),
        dropped_handoffs=sum(item.id not in handed_on for item in with_handoff),
    )


def stats_lines(stats: BoardStats) -> list[str]:
    return [f"{name.replace('_', ' ')}: {number}" for name, number in asdict(stats).items()]


def item_row(item: ItemView) -> tuple[str, ...]:
    """Give the cells under `ROW_HEADER`."""
    flags = {
        "human": item.human_required,
        "waits": bool(item.waits_for),
        "abandoned": item.abandoned,
        "unproven": item.state == "review" and not item.clean_pass,
    }
    shown_flags = ",".join(flag for flag, is_set in flags.items() if is_set)
    cells = (item.id[:8], item.state, item.code, item.goal, item.run, shown_flags, item.task)
    return tuple(one_line(cell or "-") for cell in cells)


def item_lines(item: ItemWithHistory) -> list[str]:
    """Write an item as `field: value` lines. Later lines of a text are indented, so that none can pass for a field."""
    verdict: str | None = item.verdict
    if item.tests and item.tests.summary:
        verdict = f"{item.verdict} ({item.tests.summary})"
    fields = {
        "task": item.task,
        "issue": item.issue and f"{item.issue.url}\n{item.issue.text}".strip(),
        "id": item.id,
        "state": item.state,
        "goal": item.goal,
        "code": item.code,
        "run": item.run,
        "candidate": item.candidate,
        "verdict": verdict,
        "proof": item.proof,
        "reason": item.reason,
        "depends on": ", ".join(item.depends_on),
        "waits for": ", ".join(item.waits_for),
        "worker": item.worker,
        "evidence": ", ".join(item.evidence),
        "outputs": ", ".join(item.outputs),
        "note": item.note,
        "handoff": item.handoff,
        "human required": "yes" if item.human_required else None,
    }
    lines = [f"{label}: {value}" for label, value in fields.items() if value]
    lines.append("history:")
    lines += [f"  {change.time} {change.kind} {change.detail}".rstrip() for change in item.history]
    return [line.replace("\n", "\n    ") for line in lines]
