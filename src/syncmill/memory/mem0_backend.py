"""Notes in mem0, ranked by cosine.

Writes go straight to its vector store: `Memory.add` picks its own ids, and its history keeps deleted text.
"""

from collections.abc import Iterator, Sequence
from typing import Any
from uuid import UUID

from syncmill.config.schema import MemorySettings
from syncmill.memory.analyser import query_terms
from syncmill.memory.backend import Backend
from syncmill.memory.libraries import require_extra
from syncmill.memory.mem0_session import Mem0Session
from syncmill.memory.note import Hit, Note
from syncmill.memory.payload import label, payload, restore, tag_fields
from syncmill.system.problem import Problem

_OURS = {"user_id": "syncmill"}
_PAGE = 256


def _point_id(note_id: str) -> str:
    return str(UUID(label(note_id)))


def _note(point: Any) -> Note:
    return restore(point.payload["data"], point.payload["record"])


def _list(memory: Any, **conditions: object) -> list[Note]:
    """List the notes that meet the conditions, page by page. `Memory.get_all` gives only a first page."""
    store = memory.vector_store
    notes: list[Note] = []
    offset = None
    wanted = store._create_filter(_OURS | conditions)
    while True:
        points, offset = store.client.scroll(store.collection_name, wanted, limit=_PAGE, offset=offset)
        notes += map(_note, points)
        if offset is None:
            return notes


class Mem0:
    """A backend on mem0's Qdrant collection, with one point for each note."""

    def __init__(self, session: Mem0Session) -> None:
        self._session = session
        self.location = session.location

    def put(self, notes: Sequence[Note]) -> None:
        for start in range(0, len(notes), _PAGE):
            with self._session.turn() as memory:
                self._write(memory, notes[start : start + _PAGE])

    def _write(self, memory: Any, notes: Sequence[Note]) -> None:
        store = memory.vector_store
        model = self._session.model
        vectors = [memory.embedding_model.embed(note.text, "add") for note in notes]
        size = store.col_info().config.params.vectors.size
        if size != len(vectors[0]):
            raise Problem(
                f"mem0's collection holds vectors of {size} numbers, and {model} makes {len(vectors[0])}",
                "Go back to the earlier model; or `syncmill memory export`, name another collection, and import.",
            )
        payloads = [{"data": note.text, **_OURS, **payload(note, model)} for note in notes]
        store.insert(vectors, payloads, [_point_id(note.id) for note in notes])

    def get(self, note_id: str) -> Note | None:
        with self._session.turn() as memory:
            point = memory.vector_store.get(_point_id(note_id))
        return _note(point) if point else None

    def search(self, query: str, spaces: Sequence[str], tags: Sequence[str], limit: int) -> list[Hit]:
        if not (spaces and query_terms(query)):
            return []
        filters = {**_OURS, "space": {"in": [*map(label, spaces)]}, **tag_fields(tags)}
        with self._session.turn() as memory:
            stale = _list(memory, model={"ne": label(self._session.model)})
            for start in range(0, len(stale), _PAGE):
                self._write(memory, stale[start : start + _PAGE])
            results = memory.search(query, filters=filters, top_k=limit, threshold=0)["results"]
        return [
            Hit(restore(result["memory"], result["metadata"]["record"]), result["score"], result["score"])
            for result in results
            if result["score"] > 0
        ]

    def scan(self, scope: str | None = None) -> Iterator[Note]:
        with self._session.turn() as memory:
            return iter(_list(memory, scope=label(scope)) if scope else _list(memory))

    def delete(self, note_ids: Sequence[str]) -> None:
        with self._session.turn() as memory:
            for note_id in note_ids:
                memory.vector_store.delete(_point_id(note_id))
            self._session.scrub()

    def close(self) -> None:
        self._session.close()


def connect(settings: MemorySettings) -> Backend:
    require_extra("mem0", "mem0", "fastembed")
    return Mem0(Mem0Session(settings))
