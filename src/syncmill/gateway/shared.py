"""All that a client can reach: the shared notes of one project, and the user's global shared notes."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from syncmill.config.schema import MemorySettings
from syncmill.memory.note import SHARED, Hit, Note
from syncmill.memory.notebook import Notebook, open_notebook
from syncmill.system.problem import Problem


class SharedNotes:
    def __init__(self, settings: MemorySettings, project_id: str | None) -> None:
        self._settings = settings
        self._project_id = project_id
        self._turn = threading.Lock()

    @contextmanager
    def _open(self) -> Iterator[Notebook]:
        # Some stores admit one opener at a time, so calls take turns, and nothing stays open between them.
        with self._turn, open_notebook(self._settings, self._project_id) as notebook:
            yield notebook

    def search(self, query: str, limit: int) -> list[Hit]:
        with self._open() as notebook:
            return notebook.search(query, agents=(), tags=(), limit=limit, offered_only=True)

    def read(self, note_id: str) -> Note:
        """By the whole id: an answer about a prefix would tell of notes that are out of reach."""
        with self._open() as notebook:
            note = notebook.backend.get(note_id.encode(errors="replace").decode())
            if note and note.scope in notebook.scopes and note.namespace == SHARED:
                return note
        raise Problem("there is no shared note with that id", "Use a whole id, as `shared_search` gives it.")

    def scan(self) -> list[Note]:
        with self._open() as notebook:
            notes = (note for scope in notebook.scopes for note in notebook.backend.scan(scope))
            return [note for note in notes if note.namespace == SHARED]
