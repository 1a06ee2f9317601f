"""Runs as JSON documents. Scripts rely on these fields: add freely, and remove none."""

from datetime import UTC, datetime
from typing import Any

from msgspec import to_builtins

from syncmill.model import Call, Candidate, Run, Usage, total_usage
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
        "prompt": run.prompt,
        "created": timestamp(run.created),
    }


def run_document(project: Project, run: Run) -> Document:
    calls = project.ledger.calls(run.id)
    return run_summary(run) | {
        "reason": run.reason,
        "notices": list(run.notices),
        "checkout": run.checkout,
        "gate": list(run.gate),
        "applied": run.applied,
        "branch": run.branch,
        "seconds": round(run.seconds, 3),
        **_spending(calls),
        "candidates": [
            _candidate(project, candidate, [call for call in calls if call.candidate == candidate.id])
            for candidate in project.ledger.candidates(run.id)
        ],
        "calls": [_call(call) for call in calls],
    }


def _spending(calls: list[Call]) -> Document:
    usage = total_usage([call.usage for call in calls])
    return {"tokens": _tokens(usage), "cost_usd": usage and usage.cost_usd}


def _tokens(usage: Usage | None) -> Document | None:
    return {"input": usage.input, "cached": usage.cached, "output": usage.output} if usage else None


def _candidate(project: Project, candidate: Candidate, calls: list[Call]) -> Document:
    logs = project.logs(candidate.run)
    return {
        "id": candidate.id,
        "agent": candidate.agent,
        "step": candidate.step,
        "status": candidate.status,
        "verdict": candidate.verdict,
        "outcome": candidate.outcome,
        "failure": to_builtins(candidate.failure),
        "files": list(candidate.files),
        "added": candidate.added,
        "removed": candidate.removed,
        "seconds": round(candidate.seconds, 3),
        **_spending(calls),
        "reply": next((call.reply for call in reversed(calls) if call.reply), ""),
        "checks": [to_builtins(check) | {"log": str(logs / check.log)} for check in candidate.checks],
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
        "session": call.conversation and call.conversation.session,
        "started": timestamp(call.started),
        "seconds": round(call.seconds, 3),
        **_spending([call]),
    }


def conversations(project: Project, run: Run) -> list[Document]:
    """The conversation behind each of a run's candidates, the winner's first."""
    latest = {
        call.candidate: call for call in project.ledger.calls(run.id) if call.candidate and call.conversation
    }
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
