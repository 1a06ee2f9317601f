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
    """One stretch of work on a run. Each resume adds one."""

    number: int
    started: float
    ended: float
    state: str


class GateRun(NamedTuple):
    """One run of the gate on a candidate."""

    started: float
    ended: float
    verdict: str
    exit_code: int | None = None
    """Of the first command that failed. Only a candidate's latest checks are kept."""


def invocations(run_store: RunStore, run: Run) -> list[Invocation]:
    """List a run's invocations, oldest first."""
    found: list[Invocation] = []
    for event in run_store.events(run.id):
        if event.kind == "run.running":
            started = event.time if found else run.created
            found.append(Invocation(len(found) + 1, started, event.time, "running"))
        elif found[-1].state == "running":
            changes_state = event.kind.startswith("run.") and event.kind != "run.updated"
            state = event.kind.removeprefix("run.") if changes_state else "running"
            ended = found[-1].ended if event.kind in _MAY_COME_LATE else event.time
            found[-1] = found[-1]._replace(ended=ended, state=state)
    # An invocation lasts at least as long as its calls.
    for call in run_store.calls(run.id):
        ended = call.started + call.seconds
        invocation = invocation_at(found, ended)
        found[invocation.number - 1] = invocation._replace(ended=max(invocation.ended, ended))
    return found


def invocation_at(all_invocations: Sequence[Invocation], moment: float) -> Invocation:
    """Find the last invocation that had started by this time, or else the first."""
    for invocation in reversed(all_invocations):
        if invocation.started <= moment:
            return invocation
    return all_invocations[0]


def seconds_spent(checks: Sequence[Check]) -> float:
    return sum(check.seconds for check in checks if not check.cached)


def gate_runs(candidate: Candidate, events: Sequence[Event]) -> list[GateRun]:
    """List a candidate's gate runs: one for its first work, and one for each repair.

    The earlier ones include any wait for a turn at the gate.
    """
    own = [event for event in events if event.subject == candidate.id and event.kind.startswith("candidate.")]
    # A merge is saved for the first time with its verdict.
    before = [Event(candidate.started, "candidate.completed", candidate.id), *own]
    # A failed candidate's last event is its failure, and no verdict of the gate's.
    after = own[:-1] if candidate.failure else own
    found = []
    for earlier, event in zip(before, after, strict=False):
        if earlier.kind == "candidate.completed" and event.kind in _VERDICTS:
            found.append(GateRun(earlier.time, event.time, event.kind.removeprefix("candidate.")))
    if found and candidate.checks:
        last = found[-1]
        found[-1] = last._replace(
            started=max(last.started, last.ended - seconds_spent(candidate.checks)),
            exit_code=next((check.exit_code for check in candidate.checks if not check.passed), 0),
        )
    return found
