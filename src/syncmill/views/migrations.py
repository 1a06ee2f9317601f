"""Migrations of the notes from one backend to another."""

from msgspec import Struct

from syncmill.memory.migration import Migration


class MigrationView(Struct, frozen=True):
    """A copy of every project's notes to another backend."""

    id: str
    """The migration's id."""
    source: str
    """The backend that the notes come from."""
    destination: str
    """The backend that they go to."""
    location: str
    """Where the destination keeps them."""
    namespaces: tuple[str, ...]
    """The patterns of the namespaces that are copied."""
    notes: int
    """How many notes its snapshot holds."""
    digest: str
    """The digest of that snapshot."""
    created: float
    """When it was planned, in Unix time."""
    state: str
    """`planned`, `applying`, `applied`, `rolling_back` or `rolled_back`."""
    begun: int
    """How many of the notes it may have written."""
    written: int
    """How many it is known to have written."""


class PlannedMigration(MigrationView, frozen=True):
    """A migration that has just been planned."""

    snapshot: str
    """The file that holds the notes, in plain text."""


class VerifiedMigration(MigrationView, frozen=True):
    """A migration whose destination was compared with its snapshot."""

    ok: bool
    """True if the destination holds every note exactly."""
    same: int
    """How many notes are the same."""
    changed: tuple[str, ...]
    """The ids of those that differ."""
    missing: tuple[str, ...]
    """The ids of those that are not there."""


class RolledBackMigration(MigrationView, frozen=True):
    """A migration that was taken back."""

    deleted: int
    """How many notes were deleted from the destination."""
    kept: tuple[str, ...]
    """The ids of those that stay, since they had changed."""


def migration_view(migration: Migration) -> MigrationView:
    return MigrationView(
        id=migration.id,
        source=migration.source,
        destination=migration.destination,
        location=migration.location,
        namespaces=migration.namespaces,
        notes=migration.notes,
        digest=migration.digest,
        created=migration.created,
        state=migration.state,
        begun=migration.begun,
        written=migration.written,
    )
