"""When things happened in a run, as its events tell."""

from collections.abc import Sequence
from typing import NamedTuple

from syncmill.model import Candidate, Check, Run
from syncmill.state.run_store import Event, RunStore

_VERDICTS = (
    "candidate.passed",
    "candidate.no_worse",
    "candidate.edits_tests",
    "candidate.failed",
    "candidate.unchecked",
)
# After a crash, these are written when it is noticed, which may be days later.
_MAY_COME_LATE = ("run.interrupted", "call.interrupted", "candidate.interrupted", "candidate.completed")


class Invocation(NamedTuple):
    """One spell of work on a run. Each resume adds one."""

    number: int
    started: float
    ended: float
    state: str


class GateRun(NamedTuple):
    started: float
    ended: float
    verdict: str
    exit_code: int | None = None
    """Of the first command that failed. Only a candidate's latest checks are kept."""


def invocations(run_store: RunStore, run: Run) -> list[Invocation]:
    spells: list[Invocation] = []
    for event in run_store.events(run.id):
        if event.kind == "run.running":
            spells.append(Invocation(len(spells) + 1, event.time if spells else run.created, event.time, "running"))
        elif spells[-1].state == "running":
            changes_state = event.kind.startswith("run.") and event.kind != "run.updated"
            state = event.kind.removeprefix("run.") if changes_state else "running"
            ended = spells[-1].ended if event.kind in _MAY_COME_LATE else event.time
            spells[-1] = spells[-1]._replace(ended=ended, state=state)
    for ended in (call.started + call.seconds for call in run_store.calls(run.id)):
        spell = invocation_at(spells, ended)
        spells[spell.number - 1] = spell._replace(ended=max(spell.ended, ended))
    return spells


def invocation_at(spells: Sequence[Invocation], moment: float) -> Invocation:
    return next((spell for spell in reversed(spells) if spell.started <= moment), spells[0])


def seconds_spent(checks: Sequence[Check]) -> float:
    return sum(check.seconds for check in checks if not check.cached)


def gate_runs(candidate: Candidate, events: Sequence[Event]) -> list[GateRun]:
    """One for its first work, and one for each repair. The earlier ones include any wait for a turn at the gate."""
    own = [event for event in events if event.subject == candidate.id and event.kind.startswith("candidate.")]
    # A merge is saved for the first time with its verdict.
    before = [Event(candidate.started, "candidate.completed", candidate.id), *own]
    found = [
        GateRun(earlier.time, event.time, event.kind.removeprefix("candidate."))
        for earlier, event in zip(before, own[:-1] if candidate.failure else own, strict=False)
        if earlier.kind == "candidate.completed" and event.kind in _VERDICTS
    ]
    if found and candidate.checks:
        last = found[-1]
        found[-1] = last._replace(
            started=max(last.started, last.ended - seconds_spent(candidate.checks)),
            exit_code=next((check.exit_code for check in candidate.checks if not check.passed), 0),
        )
    return found
