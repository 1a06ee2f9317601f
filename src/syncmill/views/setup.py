"""What `init` wrote, and what `doctor` found."""

from typing import Literal

from msgspec import Struct

Level = Literal["ok", "warn", "fail"]


class TriedGate(Struct, frozen=True):
    """What happened when a guessed gate was run."""

    works: bool
    """True if it ran tests, or passed with no report of them."""
    summary: str
    """How it ended, in a line."""


class InitView(Struct, frozen=True):
    """The settings file that was written."""

    path: str
    """The file."""
    gate: tuple[str, ...]
    """The gate's commands in it."""
    because: str | None
    """What in the project suggested them."""
    tried: TriedGate | None
    """Null if the gate was not run."""


class Finding(Struct, frozen=True):
    """The result of one check."""

    name: str
    """What was checked."""
    level: Level
    """How it stands."""
    detail: str
    """What was found."""
    hint: str = ""
    """What to do about it."""


class DoctorView(Struct, frozen=True):
    """Whether a run could work here."""

    ready: bool
    """True if no check failed."""
    checks: tuple[Finding, ...]
    """The checks, in the order that they were made."""
