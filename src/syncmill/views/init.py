"""What `init` wrote."""

from msgspec import Struct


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
    setup: tuple[str, ...] = ()
    """The set-up commands in it."""
    no_setup_because: str | None = None
    """Why the set-up that the lock files call for was tried and left out."""
