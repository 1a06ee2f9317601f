"""Notes, and the memory's health."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict

from syncmill.agents.catalogue import catalogue
from syncmill.config.schema import MemorySettings, Settings
from syncmill.memory.note import GLOBAL, Note, Outcome
from syncmill.memory.notebook import Notebook, open_notebook

Scope = Literal["global", "project"]


class NoteView(Struct, frozen=True):
    """A note in the memory."""

    id: str
    """The note's id."""
    text: str
    """What it says."""
    scope: Scope
    """Whether every project gets it, or only this one."""
    namespace: str
    """`shared`, or `agent-runtime:NAME` if it is for one agent."""
    tags: tuple[str, ...]
    """Its tags."""
    created: float
    """When it was written, in Unix time."""
    run: str | None
    """The run that left it."""
    agent: str | None
    """The agent whose work it records."""
    outcome: Outcome | None
    """What became of that work."""
    durable: bool
    """True if a person added or promoted it."""


class FoundNote(NoteView, frozen=True):
    """A note that a search found."""

    score: float
    """How well it matches. The scale depends on the backend."""


class ForgottenNotes(Struct, frozen=True):
    """The notes that were deleted."""

    forgotten: tuple[str, ...]
    """Their ids."""


class ImportedNotes(Struct, frozen=True):
    """What an import of notes added."""

    imported: int
    """How many notes are new."""
    present: int
    """How many were here already."""
    ids: tuple[str, ...]
    """The ids of the new ones."""


class MemoryStatus(Struct, frozen=True):
    """A memory that works, or is switched off."""

    backend: str
    """The backend, or `none`."""
    location: str | None
    """Where it keeps the notes."""
    notes: dict[Scope, int]
    """How many notes each scope has."""
    ok: bool = True
    """Always true."""


class MemoryFailure(Struct, frozen=True):
    """A memory that could not write a note and read it back."""

    backend: str
    """The backend."""
    ok: bool
    """Always false."""
    error: str
    """What went wrong."""


def _scope(stored_scope: str) -> Scope:
    return "global" if stored_scope == GLOBAL else "project"


def note_view(note: Note) -> NoteView:
    return NoteView(
        id=note.id,
        text=note.text,
        scope=_scope(note.scope),
        namespace=note.namespace,
        tags=note.tags,
        created=note.created,
        run=note.run,
        agent=note.agent,
        outcome=note.outcome,
        durable=note.durable,
    )


def found_notes(
    notebook: Notebook, settings: Settings, query: str, limit: int, tags: Sequence[str] = ()
) -> list[FoundNote]:
    """Search as the user does, who also sees each agent's own notes."""
    hits = notebook.search(query, list(catalogue(settings)), tags, limit)
    return [FoundNote(**asdict(note_view(hit.note)), score=hit.score) for hit in hits]


def memory_status(settings: MemorySettings, project_id: str | None) -> MemoryStatus:
    """Count the notes. Raises Problem unless a note can be written and read back."""
    if settings.backend == "none":
        return MemoryStatus(backend="none", location=None, notes={})
    with open_notebook(settings, project_id) as notebook:
        notebook.probe()
        counts = {}
        for scope in notebook.scopes:
            counts[_scope(scope)] = sum(1 for _ in notebook.backend.scan(scope))
        return MemoryStatus(backend=settings.backend, location=notebook.backend.location, notes=counts)


def note_counts(status: MemoryStatus) -> str:
    """Say how many notes each scope has, as in `3 project, 1 global`."""
    return ", ".join(f"{number} {scope}" for scope, number in status.notes.items())
