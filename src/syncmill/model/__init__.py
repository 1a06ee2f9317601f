"""The records that every layer shares. They are stored as JSON, so a new field needs a default."""

from syncmill.model.calls import Call, Conversation, Failure, FailureKind, Status, ToolUse, Usage, total_usage
from syncmill.model.candidates import (
    Candidate,
    Check,
    Substance,
    TestCounts,
    TestSummary,
    Verdict,
    all_passed,
    run_of,
    tests_in_words,
)
from syncmill.model.evidence import Disagreement, Evidence, Judgement, Score, Suite
from syncmill.model.preflight import Objection, Preflight, Ruling
from syncmill.model.request import DifficultyChoice, RunRequest
from syncmill.model.runs import (
    DecidedBy,
    Difficulty,
    Owner,
    OwnerKind,
    Run,
    RunChanges,
    RunKind,
    RunState,
    TraceState,
    run_kind,
)

__all__ = [
    "Call",
    "Candidate",
    "Check",
    "Conversation",
    "DecidedBy",
    "Difficulty",
    "DifficultyChoice",
    "Disagreement",
    "Evidence",
    "Failure",
    "FailureKind",
    "Judgement",
    "Objection",
    "Owner",
    "OwnerKind",
    "Preflight",
    "Ruling",
    "Run",
    "RunChanges",
    "RunKind",
    "RunRequest",
    "RunState",
    "Score",
    "Status",
    "Substance",
    "Suite",
    "TestCounts",
    "TestSummary",
    "ToolUse",
    "TraceState",
    "Usage",
    "Verdict",
    "all_passed",
    "run_kind",
    "run_of",
    "tests_in_words",
    "total_usage",
]
