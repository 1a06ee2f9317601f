"""What `doctor` found."""

from typing import Literal

from msgspec import Struct

Level = Literal["ok", "warn", "fail"]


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
