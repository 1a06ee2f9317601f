"""Standing rules, which every matching run is given in full."""

import time

from syncmill.board.item import Decision, checked_goal, checked_text
from syncmill.state.database import encode
from syncmill.state.ids import unused_id
from syncmill.state.project import Project
from syncmill.system.problem import Problem

EVERY_GOAL = "global"


def _recorded(project: Project) -> list[Decision]:
    query = "SELECT record FROM decisions WHERE project = ? ORDER BY rowid"
    return project.database.records(Decision, query, project.id)


def standing(project: Project) -> list[Decision]:
    """List the decisions that none has superseded, oldest first."""
    decisions = _recorded(project)
    superseded = {decision.supersedes for decision in decisions}
    return [decision for decision in decisions if decision.id not in superseded]


def binding(project: Project, goal: str | None) -> list[Decision]:
    """List the standing decisions that apply to this goal's items."""
    return [decision for decision in standing(project) if decision.goal in (None, goal)]


def decide(project: Project, text: str, scope: str | None, supersedes: str | None) -> Decision:
    """Record a decision. With no scope, it has that of the decision that it supersedes."""
    text = checked_text(text, "decision")
    scope = checked_goal(scope)
    with project.database.transaction():
        old = None if supersedes is None else _find(project, supersedes)
        goal = None if scope == EVERY_GOAL else scope
        if old and not scope:
            goal = old.goal
        taken = {decision.id for decision in _recorded(project)}
        name = unused_id(lambda name: name in taken)
        decision = Decision(name, text, goal, time.time(), old.id if old else None)
        project.database.execute("INSERT INTO decisions VALUES (?, ?)", project.id, encode(decision))
    return decision


def _find(project: Project, prefix: str) -> Decision:
    found = [decision for decision in standing(project) if prefix and decision.id.startswith(prefix.lower())]
    if len(found) != 1:
        raise Problem(f"{prefix!r} names no single standing decision", "`syncmill board decisions` lists them.")
    return found[0]
