"""Notes as JSON documents, and the memory's health."""

from msgspec.structs import asdict

from syncmill.config.schema import MemorySettings
from syncmill.memory.note import GLOBAL, Note
from syncmill.memory.notebook import open_notebook
from syncmill.views.runs import Document


def note_document(note: Note) -> Document:
    return asdict(note) | {"scope": GLOBAL if note.scope == GLOBAL else "project"}


def memory_status(settings: MemorySettings, project_id: str | None) -> Document:
    """Raises Problem unless a note can be written and read back."""
    if settings.backend == "none":
        return {"backend": "none", "location": None, "notes": {}}
    with open_notebook(settings, project_id) as notebook:
        notebook.probe()
        counts = {scope: sum(1 for _ in notebook.backend.scan(scope)) for scope in notebook.scopes}
        named = {GLOBAL if scope == GLOBAL else "project": number for scope, number in counts.items()}
        return {"backend": settings.backend, "location": notebook.backend.location, "notes": named}
