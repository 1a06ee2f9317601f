"""A call: one launch of an agent, with what it used and how it ended."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

Status = Literal["running", "completed", "failed", "timeout", "interrupted"]
FailureKind = Literal[
    "auth", "quota", "rate_limit", "server", "session", "turns", "refused", "timeout", "output", "launch", "error"
]


class Usage(Struct, frozen=True):
    """Tokens and money. `input` includes `cached`; an unknown cost is None."""

    input: int = 0
    cached: int = 0
    output: int = 0
    cost_usd: float | None = None
    estimated: bool = False
    """True if the cost was worked out from the tokens, and not stated by the CLI."""


class ModelRequest(Struct, frozen=True):
    """The tokens of one request to a model. A price depends on each request's size, so they are kept apart."""

    model: str | None
    """None if the CLI did not say."""
    input: int = 0
    """It includes `cached` and `cache_written`."""
    cached: int = 0
    cache_written: int = 0
    output: int = 0
    is_sum: bool = False
    """True if these are the tokens of several requests, which the CLI does not tell apart."""


def total_usage(usages: Sequence[Usage | None]) -> Usage | None:
    """Add usages up. The cost is unknown if any part of it is."""
    usages = [usage for usage in usages if usage != Usage()]
    known = [usage for usage in usages if usage]
    if not known:
        return None
    costs = [usage.cost_usd for usage in known if usage.cost_usd is not None]
    return Usage(
        sum(usage.input for usage in known),
        sum(usage.cached for usage in known),
        sum(usage.output for usage in known),
        round(sum(costs), 8) if len(costs) == len(usages) else None,
        any(usage.estimated for usage in known),
    )


class Failure(Struct, frozen=True):
    """Why a call did not complete."""

    kind: FailureKind
    message: str
    resets_at: float | None = None
    """When a limit lifts, in Unix time, if the agent said."""

    @property
    def cuts_off(self) -> bool:
        """True for a limit, a lost login or an outage, which say nothing against the work so far."""
        return self.kind in ("auth", "quota", "rate_limit", "server")


class Conversation(Struct, frozen=True):
    """An agent's own session, which resumes only in the workspace where it began."""

    session: str
    workspace: int
    totals: Usage = Usage()
    """What the whole session has used, for the CLIs that report nothing else."""
    worker: str | None = None
    """The machine whose workspace that is, if it is not this one."""
    folder: str | None = None
    """The workspace's path within its place; empty on a worker. None if it began in a pool of release 0.3.0."""


class ToolUse(Struct, frozen=True):
    """One use of a tool by an agent."""

    name: str
    started: float
    ended: float | None = None
    failed: bool | None = None
    """None if the CLI did not say."""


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
    exit_code: int | None = None
    usage: Usage | None = None
    tools: tuple[ToolUse, ...] = ()
    """The tools that it used, if they are traced."""
    conversation: Conversation | None = None
    job: str | None = None
    """Its name in the cluster, as `worker` is that of the machine that made it."""
    worker: str | None = None
    inbox_position: int = 0
    """The last message of the run's inbox that its agent had been given."""
    effort: str | None = None
    answered_by: str | None = None
    """The model that answered, if the CLI said. `model` is the one that was asked for."""
    question: str = ""
    """What the agent asked the user with its tool for questions."""
