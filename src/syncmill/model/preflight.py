"""What the policy check said before a run called any agent."""

from typing import Literal

from msgspec import Struct


class Objection(Struct, frozen=True):
    """One thing that the policy holds against an agent or a plan."""

    kind: Literal["denied", "unknown", "drift", "unavailable"]
    reason: str
    """A code, as in `NOT_GRANTED`."""
    principal: str | None = None
    tool: str | None = None

    @property
    def in_words(self) -> str:
        subject = " with ".join(filter(None, (self.principal, self.tool)))
        return f"{subject} ({self.reason})" if subject else self.reason


class Ruling(Struct, frozen=True):
    """What Toolgraph said of one agent, or of a workflow's plan."""

    subject: str
    decision: str
    objections: tuple[Objection, ...] = ()
    exposures: int = 0
    artifact: str | None = None
    """A file in the run's log directory."""
    artifact_digest: str | None = None
    graph_generation: int | None = None


class Preflight(Struct, frozen=True):
    """One policy check of a run."""

    started: float
    seconds: float
    mode: str
    profile: str
    outcome: Literal["allowed", "warned", "blocked"]
    rulings: tuple[Ruling, ...]
    """The gravest first."""
    plan_digest: str | None = None
