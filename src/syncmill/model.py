"""The records that every layer shares. They are stored as JSON, so a new field needs a default."""

from typing import Literal

from msgspec import Struct

RunState = Literal[
    "running", "pending", "no_changes", "failed", "interrupted", "applied", "discarded", "superseded"
]
Status = Literal["running", "completed", "failed", "timeout", "interrupted"]
Verdict = Literal["passed", "edits_tests", "failed", "unchecked"]
FailureKind = Literal[
    "auth",
    "quota",
    "rate_limit",
    "server",
    "session",
    "turns",
    "refused",
    "timeout",
    "output",
    "launch",
    "error",
]


class Usage(Struct, frozen=True):
    """Tokens and money. `input` includes `cached`; an unknown cost is None."""

    input: int = 0
    cached: int = 0
    output: int = 0
    cost_usd: float | None = None


class Failure(Struct, frozen=True):
    kind: FailureKind
    message: str
    resets_at: float | None = None
    """When a limit lifts, in Unix time, if the agent said."""


class Conversation(Struct, frozen=True):
    """An agent's own session, which resumes only in the workspace where it began."""

    session: str
    workspace: int
    totals: Usage = Usage()
    """What the whole session has used, for the CLIs that report nothing else."""


class Call(Struct, frozen=True):
    """One launch of an agent."""

    run: str
    number: int
    step: str
    agent: str
    candidate: str | None
    started: float
    model: str | None = None
    status: Status = "running"
    seconds: float = 0
    reply: str = ""
    failure: Failure | None = None
    usage: Usage | None = None
    conversation: Conversation | None = None


class Check(Struct, frozen=True):
    """One gate command's result."""

    command: str
    passed: bool
    summary: str
    seconds: float
    log: str
    """A file in the run's log directory."""


class Candidate(Struct, frozen=True):
    """What one attempt left in its workspace, as a commit in the store."""

    run: str
    number: int
    step: str
    agent: str
    commit: str
    workspace: int
    started: float
    status: Status = "running"
    seconds: float = 0
    failure: Failure | None = None
    files: tuple[str, ...] = ()
    added: int = 0
    removed: int = 0
    verdict: Verdict = "unchecked"
    checks: tuple[Check, ...] = ()

    @property
    def id(self) -> str:
        return f"{self.run}-{self.number}"

    @property
    def eligible(self) -> bool:
        return self.status == "completed" and self.verdict != "failed"


class Run(Struct, frozen=True):
    id: str
    project: str
    checkout: str
    prompt: str
    strategy: str
    agents: tuple[str, ...]
    gate: tuple[str, ...]
    base: str
    """The checkout's files when the run began, as a commit in the store."""
    head: str | None
    """The user's HEAD at that moment."""
    created: float
    parent: str | None = None
    state: RunState = "running"
    seconds: float = 0
    winner: str | None = None
    reason: str = ""
    notices: tuple[str, ...] = ()
    applied: str | None = None
    """The candidate that is in the checkout, or on `branch`."""
    branch: str | None = None
    branch_commit: str | None = None
    conversation_closed: bool = False
