"""What `status` prints: the unfinished work, and the memory's health."""

from msgspec.structs import asdict

from syncmill.views.memory import MemoryFailure, MemoryStatus, Scope
from syncmill.views.overview import Overview


class Status(Overview, frozen=True, kw_only=True):
    """The work that is not finished, with the latest first in each list, and whether the memory works."""

    backend: str
    """The memory's backend, or `none`."""
    ok: bool
    """False if the memory could not write a note and read it back."""
    location: str | None = None
    """Where it keeps the notes."""
    notes: dict[Scope, int] | None = None
    """How many notes each scope has, if it works."""
    error: str | None = None
    """What went wrong with it."""


def status_view(work: Overview, memory: MemoryStatus | MemoryFailure) -> Status:
    return Status(**asdict(work), **asdict(memory))
