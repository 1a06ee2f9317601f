"""The envelope: who did what in a run, when, and at what cost. Every field is named here, and none is a body."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any

from msgspec import to_builtins

from syncmill import __version__
from syncmill.model import Call, Candidate, Preflight, Run, all_passed
from syncmill.runs.reports.timeline import Invocation, invocation_at, invocations
from syncmill.runs.spending import spending
from syncmill.snapshots.store import Store
from syncmill.state.run_store import RunStore
from syncmill.system.secrets import mask

KIND = "syncmill.envelope"

Envelope = dict[str, Any]


def digest_of(content: bytes) -> str:
    return f"sha256:{sha256(content).hexdigest()}"


def plain_name(name: str | None) -> str | None:
    """Return a name that someone was free to choose, or None if it may be a path, a sentence or a key."""
    if name and re.fullmatch(r"\w[\w.:@/+\[\]-]{0,127}", name) and mask(name) == name:
        return name
    return None


def moment(seconds: float) -> str:
    """Write a Unix time in ISO 8601, in UTC."""
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")


def _result(run: Run, candidates: Sequence[Candidate]) -> Candidate | None:
    """Find the candidate that was applied, or else the winner."""
    return next((candidate for candidate in candidates if candidate.id == (run.applied or run.winner)), None)


def headline(run: Run, candidates: Sequence[Candidate]) -> Envelope:
    """Give the fields of an envelope that a list shows."""
    result = _result(run, candidates)
    return {
        "id": run.id,
        "project": run.project,
        "state": run.state,
        "strategy": run.strategy,
        "agents": list(run.agents),
        "owner": run.stored_owner,
        "created": moment(run.created),
        "seconds": round(run.seconds, 3),
        "winner": run.winner,
        "applied": run.applied,
        "agent": result and result.agent,
        "verdict": result and result.verdict,
        "gate_passed": _gate_passed(result) if result else None,
        "files_changed": len(result.files) if result else 0,
        "preflight": run.preflights[-1].outcome if run.preflights else None,
        "trace": run.trace,
    }


def envelope(run_store: RunStore, store: Store, run: Run) -> Envelope:
    """Describe a run in full, from its stored rows."""
    candidates = run_store.candidates(run.id)
    calls = run_store.calls(run.id)
    events = run_store.events(run.id)
    result = _result(run, candidates)
    all_invocations = invocations(run_store, run)
    preflights = {invocation_at(all_invocations, preflight.started): preflight for preflight in run.preflights}
    return {
        "schema_version": 1,
        "kind": KIND,
        "producer": {"name": "syncmill", "version": __version__},
        **headline(run, candidates),
        "parent": run.parent,
        "team": run.team,
        "selection": run.selection,
        "head": run.head,
        "prompt_digest": digest_of(run.prompt.encode()),
        "patch_digest": digest_of(store.patch(run.base, result.commit)) if result else None,
        "notices": len(run.notices),
        **spending(calls),
        "invocations": [_invocation(invocation, preflights.get(invocation)) for invocation in all_invocations],
        "candidates": [_candidate(candidate, calls) for candidate in candidates],
        "calls": [_call(call) for call in calls],
        "events": [
            {"time": moment(event.time), "kind": event.kind, "subject": event.subject}
            for event in events
            if event.kind != "run.updated"
        ],
    }


def _invocation(invocation: Invocation, preflight: Preflight | None) -> Envelope:
    return {
        "number": invocation.number,
        "started": moment(invocation.started),
        "ended": None if invocation.state == "running" else moment(invocation.ended),
        "state": invocation.state,
        "preflight": _preflight(preflight) if preflight else None,
    }


def _preflight(preflight: Preflight) -> Envelope:
    return {**to_builtins(preflight), "started": moment(preflight.started)}


def _gate_passed(candidate: Candidate) -> bool | None:
    return all_passed(candidate.checks) if candidate.checks else None


def _test_counts(candidate: Candidate) -> Envelope | None:
    """Count its tests beside the base. Their names are the project's content, and stay out."""
    tests = candidate.tests
    if tests is None:
        return None
    return {"fixed": len(tests.fixed), "broken": len(tests.broken), "still_failing": len(tests.still_failing)}


def _candidate(candidate: Candidate, calls: list[Call]) -> Envelope:
    return {
        "id": candidate.id,
        "agent": candidate.agent,
        "step": candidate.step,
        "after": list(candidate.after),
        "status": candidate.status,
        "failure": candidate.failure and candidate.failure.kind,
        "verdict": candidate.verdict,
        "gate_passed": _gate_passed(candidate),
        "tests": _test_counts(candidate),
        "repairs": candidate.repairs,
        "files_changed": len(candidate.files),
        "added": candidate.added,
        "removed": candidate.removed,
        "seconds": round(candidate.seconds, 3),
        **spending([call for call in calls if call.candidate == candidate.id]),
    }


def _call(call: Call) -> Envelope:
    return {
        "number": call.number,
        "step": call.step,
        "agent": call.agent,
        "model": plain_name(call.model),
        "candidate": call.candidate,
        "status": call.status,
        "failure": call.failure and call.failure.kind,
        "started": moment(call.started),
        "seconds": round(call.seconds, 3),
        **spending([call]),
    }
