"""Notes in LangGraph's SQLite store, ranked by cosine."""

import sqlite3
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from syncmill.config.schema import MemorySettings
from syncmill.memory.analyser import query_terms
from syncmill.memory.backend import Backend
from syncmill.memory.embeddings import DEFAULT_MODEL, embed
from syncmill.memory.libraries import loading, require_extensions, require_extra
from syncmill.memory.note import Hit, Note
from syncmill.memory.payload import label, payload, restore, tag_fields
from syncmill.state.project import open_home
from syncmill.system.files import private_directory
from syncmill.system.locks import Lock

# One for all: an id is then enough to find a note, and a change of space is a single write.
_NAMESPACE = ("syncmill",)
# Its pages are ordered by the second of the last write, so they can overlap or leave gaps.
_EVERYTHING = 1 << 30
_BATCH = 64


def _note(item: Any) -> Note:
    return restore(item.value["text"], item.value["record"])


class LangGraph:
    """A backend on LangGraph's `SqliteStore`. Writers take turns through a lock file."""

    def __init__(self, path: Path, model: str) -> None:
        with loading():
            from langgraph.store.sqlite import SqliteStore

        self.location = str(path)
        self.model = model
        self._lock = private_directory(path.parent) / f"{path.name}.lock"
        with Lock.wait(self._lock):
            if not path.exists():
                path.touch(0o600)
            self._connection = sqlite3.connect(path, timeout=30, isolation_level=None)
            # The store counts on a cascade to delete a vector, and does not switch cascades on.
            self._connection.executescript("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON")
            # The documented `fields` key is ignored, and `dims` is never read.
            self._store = SqliteStore(self._connection, index={"embed": partial(embed, model), "text_fields": ["text"]})
            self._store.setup()

    def put(self, notes: Sequence[Note]) -> None:
        with Lock.wait(self._lock):
            self._write([(note.id, note) for note in notes])

    def _write(self, changes: Sequence[tuple[str, Note | None]]) -> None:
        """Store each note under its id. None in place of a note deletes that id."""
        from langgraph.store.base import PutOp

        writes = [
            PutOp(_NAMESPACE, note_id, {"text": note.text, **payload(note, self.model)} if note else None)
            for note_id, note in changes
        ]
        for start in range(0, len(writes), _BATCH):
            self._store.batch(writes[start : start + _BATCH])

    def get(self, note_id: str) -> Note | None:
        item = self._store.get(_NAMESPACE, note_id)
        return _note(item) if item else None

    def _list(self, **conditions: object) -> list[Note]:
        return [*map(_note, self._store.search(_NAMESPACE, filter=conditions, limit=_EVERYTHING))]

    def search(self, query: str, spaces: Sequence[str], tags: Sequence[str], limit: int) -> list[Hit]:
        from langgraph.store.base import SearchOp

        if not query_terms(query):
            return []
        model = label(self.model)
        # Notes that another model embedded are written again first.
        if self._list(model={"$ne": model}):
            with Lock.wait(self._lock):
                self._write([(note.id, note) for note in self._list(model={"$ne": model})])
        searches = [
            SearchOp(_NAMESPACE, {"space": label(space), "model": model, **tag_fields(tags)}, limit, query=query)
            for space in dict.fromkeys(spaces)
        ]
        hits: list[Hit] = []
        for found in self._store.batch(searches):
            hits += [Hit(_note(item), item.score, item.score) for item in found if (item.score or 0) > 0]
        return sorted(hits, key=lambda hit: -hit.score)[:limit]

    def scan(self, scope: str | None = None) -> Iterator[Note]:
        return iter(self._list(scope=label(scope)) if scope else self._list())

    def delete(self, note_ids: Sequence[str]) -> None:
        with Lock.wait(self._lock):
            self._write([(note_id, None) for note_id in note_ids])
            # Another program may have given the file a write-ahead log.
            self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self._connection.close()


def connect(settings: MemorySettings) -> Backend:
    require_extra("langgraph", "langgraph.store.sqlite", "fastembed")
    require_extensions("langgraph")
    path = Path(settings.langgraph.db_path or open_home() / "langgraph.db").expanduser().resolve()
    return LangGraph(path, settings.embedding_model or DEFAULT_MODEL)
