"""The timeline: a row of bars for each candidate, and for each call that made none."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from syncmill.model import Run, all_passed
from syncmill.runs.reports.timeline import Invocation, gate_runs, invocations, seconds_spent
from syncmill.state.run_store import RunStore

_THINNEST_PERCENT = 0.4
_PREFLIGHT_OUTCOMES = {"allowed": "passed", "blocked": "failed"}


class Bar(NamedTuple):
    """One stretch of work, placed in percent of the chart's width."""

    kind: str
    outcome: str
    seconds: float
    left: float
    width: float


class Chart(NamedTuple):
    """A run's bars, by the label of their row, and the time that the chart spans."""

    seconds: float
    rows: dict[str, list[Bar]]


class _Stretch(NamedTuple):
    """One stretch of work, placed in seconds since the run began."""

    start: float
    seconds: float
    row: str
    kind: str
    outcome: str

    @property
    def end(self) -> float:
        return self.start + self.seconds


def chart(run_store: RunStore, run: Run) -> Chart:
    """Lay out a run's timeline. The pauses before resumes are left out."""
    run_invocations = invocations(run_store, run)
    stretches = _stretches(run_store, run, run_invocations)
    run_end = _elapsed(run_invocations, run_invocations[-1].ended)
    whole = max(run_end, *(stretch.end for stretch in stretches), 0.001)
    rows = defaultdict(list)
    for stretch in sorted(stretches):
        width = max(100 * stretch.seconds / whole, _THINNEST_PERCENT)
        left = min(100 * stretch.start / whole, 100 - width)
        rows[stretch.row].append(Bar(stretch.kind, stretch.outcome, stretch.seconds, round(left, 2), round(width, 2)))
    return Chart(whole, rows)


def _elapsed(run_invocations: Sequence[Invocation], moment: float) -> float:
    """Count the seconds for which the run had been at work by this moment."""
    return sum(max(min(moment, invocation.ended) - invocation.started, 0) for invocation in run_invocations)


def _stretches(run_store: RunStore, run: Run, run_invocations: Sequence[Invocation]) -> list[_Stretch]:
    """List a run's preflights, its gate on the base, its calls and its candidates' gates."""
    events = run_store.events(run.id)
    candidates = {candidate.id: candidate for candidate in run_store.candidates(run.id)}
    stretches = []
    for preflight in run.preflights:
        start = _elapsed(run_invocations, preflight.started)
        outcome = _PREFLIGHT_OUTCOMES.get(preflight.outcome, preflight.outcome)
        stretches.append(_Stretch(start, preflight.seconds, "Preflight", "preflight", outcome))
    if run.baseline:
        start = stretches[0].end if stretches else 0
        outcome = "passed" if all_passed(run.baseline) else "failed"
        stretches.append(_Stretch(start, seconds_spent(run.baseline), "Before any change", "gate", outcome))
    for call in run_store.calls(run.id):
        start = _elapsed(run_invocations, call.started)
        row = candidates[call.candidate].label if call.candidate in candidates else f"{call.step} {call.agent}"
        stretches.append(_Stretch(start, call.seconds, row, "agent", call.status))
    for candidate in candidates.values():
        for gate in gate_runs(candidate, events):
            start = _elapsed(run_invocations, gate.started)
            stretches.append(_Stretch(start, gate.ended - gate.started, candidate.label, "gate", gate.verdict))
    return stretches
