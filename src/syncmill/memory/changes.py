"""What sync needs to know of a person's changes to the notes, whichever backend holds them."""

from collections.abc import Iterable
from pathlib import Path

from syncmill.state.database import Database
from syncmill.state.project import open_home


def changes_marker() -> Path:
    """Name the file that each change touches, so that a sync with nothing to do need not open a backend."""
    return open_home() / "notes-changed"


def mark_forgotten(database: Database, note_ids: Iterable[str]) -> None:
    with database.transaction():
        for note_id in note_ids:
            database.execute("REPLACE INTO forgotten VALUES (?)", note_id)


def forgotten_notes(database: Database) -> set[str]:
    """List the ids of the notes that a person deleted, which sync must not bring back."""
    return {row[0] for row in database.execute("SELECT id FROM forgotten")}
