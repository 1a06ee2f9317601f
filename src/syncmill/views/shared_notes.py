"""The notes that an outside client may see: the shared ones of a project, and the global ones.

An agent's private notes are out of reach, and nothing here may tell that they exist.
"""

from typing import NamedTuple

from syncmill.memory.note import GLOBAL, SHARED, Note
from syncmill.memory.notebook import Notebook
from syncmill.views.memory import NoteView, note_view


class SharedHit(NamedTuple):
    """A note that a search found."""

    note: NoteView
    score: float
    """1 for the best match."""


class SharedNote(NamedTuple):
    """A note that was asked for by its id."""

    note: NoteView
    is_offered: bool
    """False if searches leave it out because of its outcome."""


class SharedCounts(NamedTuple):
    """How many shared notes there are."""

    of_project: int
    of_user: int
    left_out: int
    """Those of either scope that searches leave out because of their outcome."""


def shared_hits(notebook: Notebook, query: str, limit: int) -> list[SharedHit]:
    """List the notes that match, best first."""
    hits = notebook.search(query, agents=(), tags=(), limit=limit, offered_only=True)
    # A raw score has no fixed scale, and BM25's tells how rare a word is among notes that are out of reach.
    return [SharedHit(note_view(hit.note), hit.score / hits[0].score) for hit in hits]


def shared_note(notebook: Notebook, note_id: str) -> SharedNote | None:
    """Find a note by its whole id. An answer about a prefix would tell of notes that are out of reach."""
    note = notebook.backend.get(note_id.encode(errors="replace").decode())
    if note and note.scope in notebook.scopes and note.reach == SHARED:
        return SharedNote(note_view(note), note.is_offered)
    return None


def shared_counts(notebook: Notebook) -> SharedCounts:
    notes: list[Note] = []
    for scope in notebook.scopes:
        notes += [note for note in notebook.backend.scan(scope) if note.reach == SHARED]
    of_user = sum(note.scope == GLOBAL for note in notes)
    left_out = sum(not note.is_offered for note in notes)
    return SharedCounts(len(notes) - of_user, of_user, left_out)
