"""The timeline: a row of bars for each candidate, and for each call that made none."""

from collections import defaultdict
from typing import NamedTuple

from syncmill.model import Run, all_passed
from syncmill.runs.reports.timeline import gate_runs, invocations, seconds_spent
from syncmill.state.run_store import RunStore

_THINNEST_PERCENT = 0.4


class Bar(NamedTuple):
    kind: str
    outcome: str
    seconds: float
    left: float
    width: float


class Chart(NamedTuple):
    seconds: float
    rows: dict[str, list[Bar]]


def chart(run_store: RunStore, run: Run) -> Chart:
    """The pauses before resumes are left out."""
    events, candidates = run_store.events(run.id), {each.id: each for each in run_store.candidates(run.id)}
    spells = invocations(run_store, run)

    def elapsed(moment: float) -> float:
        return sum(max(min(moment, spell.ended) - spell.started, 0) for spell in spells)

    marks: list[tuple[float, float, str, str, str]] = []
    for check in run.preflights:
        outcome = {"allowed": "passed", "blocked": "failed"}.get(check.outcome, check.outcome)
        marks.append((elapsed(check.started), check.seconds, "Preflight", "preflight", outcome))
    if run.baseline:
        outcome = "passed" if all_passed(run.baseline) else "failed"
        after_preflight = sum(marks[0][:2]) if marks else 0
        marks.append((after_preflight, seconds_spent(run.baseline), "Before any change", "gate", outcome))
    for call in run_store.calls(run.id):
        row = candidates[call.candidate].label if call.candidate in candidates else f"{call.step} {call.agent}"
        marks.append((elapsed(call.started), call.seconds, row, "agent", call.status))
    for each in candidates.values():
        for gate in gate_runs(each, events):
            marks.append((elapsed(gate.started), gate.ended - gate.started, each.label, "gate", gate.verdict))
    whole = max(elapsed(spells[-1].ended), *(start + seconds for start, seconds, *_ in marks), 0.001)
    rows = defaultdict(list)
    for start, seconds, row, kind, outcome in sorted(marks):
        width = max(100 * seconds / whole, _THINNEST_PERCENT)
        rows[row].append(Bar(kind, outcome, seconds, round(min(100 * start / whole, 100 - width), 2), round(width, 2)))
    return Chart(whole, rows)
