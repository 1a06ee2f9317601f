"""Runs as JSON documents. Scripts rely on these fields: add freely, and remove none."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from msgspec import to_builtins

from syncmill.model import Call, Candidate, Check, Evidence, Run, TestSummary
from syncmill.runs.spending import spending
from syncmill.state.project import Project

Document = dict[str, Any]


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")


def run_summary(run: Run) -> Document:
    return {
        "id": run.id,
        "state": run.state,
        "strategy": run.strategy,
        "agents": list(run.agents),
        "winner": run.winner,
        "parent": run.parent,
        "owner": run.owner,
        "prompt": run.prompt,
        "created": timestamp(run.created),
    }


def run_document(project: Project, run: Run) -> Document:
    calls, logs = project.run_store.calls(run.id), project.logs(run.id)
    judgement = run.judgement and to_builtins(run.judgement) | {"labels": dict(run.judgement.labels)}
    return run_summary(run) | {
        "reason": run.reason,
        "decided_by": run.decided_by,
        "notices": list(run.notices),
        "checkout": run.checkout,
        "gate": list(run.gate),
        "baseline": _checks(run.baseline, logs),
        "preflight": run.preflights[-1].outcome if run.preflights else None,
        "selection": run.selection,
        "evidence": _evidence(run.evidence) if run.evidence else None,
        "judgement": judgement,
        "recalled": list(run.recalled),
        "team": run.team,
        "remote": run.is_remote,
        "difficulty": to_builtins(run.difficulty),
        "applied": run.applied,
        "branch": run.branch,
        "seconds": round(run.seconds, 3),
        **spending(calls),
        "candidates": [
            _candidate(run, candidate, [call for call in calls if call.candidate == candidate.id], logs)
            for candidate in project.run_store.candidates(run.id)
        ],
        "calls": [_call(call) for call in calls],
    }


def _checks(checks: Sequence[Check], logs: Path) -> list[Document]:
    return [
        to_builtins(check) | {"log": str(logs / check.log), "report": check.report and str(logs / check.report)}
        for check in checks
    ]


def tests_document(candidate: Candidate) -> Document:
    """How a candidate's tests compare with the base. `summary` is null where only exit codes are known."""
    tests = candidate.tests or TestSummary()
    return {
        "summary": candidate.tests and candidate.tests.in_words,
        "fixed": list(tests.fixed),
        "broken": list(tests.broken),
        "still_failing": list(tests.still_failing),
        "changed": list(tests.changed),
        "proofs": list(candidate.proofs),
        "flaky": list(candidate.flaky),
    }


def _evidence(evidence: Evidence) -> Document:
    return {
        "contenders": list(evidence.contenders),
        "suites": to_builtins(evidence.suites),
        "votes": {name: evidence.votes(name) for name in evidence.contenders},
        "scores": {name: to_builtins(score) | {"total": score.total} for name, score in evidence.scores.items()},
        "disagreement": to_builtins(evidence.disagreement),
    }


def _candidate(run: Run, candidate: Candidate, calls: list[Call], logs: Path) -> Document:
    return {
        "id": candidate.id,
        "agent": candidate.agent,
        "step": candidate.step,
        "after": list(candidate.after),
        "status": candidate.status,
        "verdict": candidate.verdict,
        "outcome": candidate.outcome,
        "tests": tests_document(candidate),
        "doubts": candidate.doubts,
        "scratch": list(candidate.scratch),
        "failure": to_builtins(candidate.failure),
        "repairs": candidate.repairs,
        "edited_tests": list(candidate.edited_tests),
        "new_dependencies": candidate.new_dependencies,
        "weakening": candidate.weakening or None,
        "duplicate_of": dict(run.evidence.duplicates).get(candidate.id) if run.evidence else None,
        "files": list(candidate.files),
        "left_out": list(candidate.left_out),
        "added": candidate.added,
        "removed": candidate.removed,
        "seconds": round(candidate.seconds, 3),
        **spending(calls),
        "reply": next((call.reply for call in reversed(calls) if call.reply), ""),
        "checks": _checks(candidate.checks, logs),
    }


def _call(call: Call) -> Document:
    return {
        "number": call.number,
        "step": call.step,
        "agent": call.agent,
        "model": call.model,
        "candidate": call.candidate,
        "status": call.status,
        "failure": to_builtins(call.failure),
        "worker": call.worker,
        "session": call.conversation and call.conversation.session,
        "started": timestamp(call.started),
        "seconds": round(call.seconds, 3),
        **spending([call]),
    }


def conversations(project: Project, run: Run) -> list[Document]:
    """The conversation behind each of a run's candidates, the winner's first."""
    latest = {call.candidate: call for call in project.run_store.calls(run.id) if call.candidate and call.conversation}
    return [
        {
            "id": run.id,
            "candidate": call.candidate,
            "agent": call.agent,
            "model": call.model,
            "session": call.conversation and call.conversation.session,
            "state": "closed" if run.conversation_closed else "open",
            "parent": run.parent,
            "prompt": run.prompt,
        }
        for call in sorted(latest.values(), key=lambda call: call.candidate != run.winner)
    ]
