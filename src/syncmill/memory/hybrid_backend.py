"""The built-in backend with embeddings: BM25 and cosine count half each."""

from array import array
from collections.abc import Sequence

from syncmill.config.schema import MemorySettings
from syncmill.memory.analyser import query_terms
from syncmill.memory.backend import Backend
from syncmill.memory.builtin_backend import IN_REACH, Builtin
from syncmill.memory.embeddings import DEFAULT_MODEL, embed
from syncmill.memory.libraries import require_extra
from syncmill.memory.note import Hit, Note
from syncmill.state.database import encode

_KEYWORD_HITS = 200
_BATCH = 64
_LEAST_SCORE = 1e-6


class Hybrid(Builtin):
    """The built-in backend, with a vector beside each note."""

    def __init__(self, model: str) -> None:
        require_extra("embeddings", "fastembed")
        super().__init__()
        self.model = model

    def put(self, notes: Sequence[Note]) -> None:
        new = [note for note in notes if not self._has_text_of(note)]
        # Before the transaction, which holds up every other writer.
        vectors = embed(self.model, [note.text for note in new])
        with self.database.transaction():
            super().put(notes)
            self._store_vectors(new, vectors)

    def _has_text_of(self, note: Note) -> bool:
        stored = self.get(note.id)
        return stored is not None and stored.text == note.text

    def _store_vectors(self, notes: Sequence[Note], vectors: Sequence[list[float]]) -> None:
        statement = "REPLACE INTO vectors SELECT number, ?, ? FROM notes WHERE id = ?"
        with self.database.transaction():
            for note, vector in zip(notes, vectors, strict=True):
                # Another process may have changed or deleted it meanwhile.
                if self._has_text_of(note):
                    self.database.execute(statement, self.model, array("f", vector).tobytes(), note.id)

    def _back_fill(self, reach: tuple[str, str]) -> None:
        """Embed what was stored under no model or another. An interrupt loses one batch."""
        lacking = self.database.records(
            Note,
            f"SELECT record FROM notes LEFT JOIN vectors USING (number) WHERE model IS NOT ? AND {IN_REACH}",
            self.model,
            *reach,
        )
        for start in range(0, len(lacking), _BATCH):
            batch = lacking[start : start + _BATCH]
            self._store_vectors(batch, embed(self.model, [note.text for note in batch]))

    def _cosines(self, query: str, reach: tuple[str, str]) -> dict[str, float]:
        """Compare the query with every note within reach, and give the cosines by note id."""
        rows = self.database.execute(
            f"SELECT id, vector FROM notes JOIN vectors USING (number) WHERE model = ? AND {IN_REACH}",
            self.model,
            *reach,
        ).fetchall()
        if not rows:
            return {}
        import numpy

        ids, blobs = zip(*rows, strict=True)
        matrix = numpy.frombuffer(b"".join(blobs), numpy.float32).reshape(len(rows), -1)
        cosines = matrix @ numpy.array(embed(self.model, [query])[0], numpy.float32)
        return dict(zip(ids, cosines.tolist(), strict=True))

    def search(self, query: str, spaces: Sequence[str], tags: Sequence[str], limit: int) -> list[Hit]:
        if not query_terms(query):
            return []
        reach = (encode(list(spaces)), encode(list(tags)))
        self._back_fill(reach)
        cosines = self._cosines(query, reach)
        keyword = {hit.note.id: hit.score for hit in super().search(query, spaces, tags, max(limit, _KEYWORD_HITS))}
        # A note with none of the words scores 0 by BM25.
        by_words = _scaled(dict.fromkeys(cosines, 0.0) | keyword)
        by_meaning = _scaled(cosines)
        fused = {note_id: (score + by_meaning.get(note_id, 0)) / 2 for note_id, score in by_words.items()}
        hits = []
        for note_id in sorted(fused, key=fused.__getitem__, reverse=True)[:limit]:
            note = self.get(note_id)
            # Another process may have deleted or moved it meanwhile.
            if note and note.space in spaces:
                hits.append(Hit(note, max(fused[note_id], _LEAST_SCORE), cosines.get(note_id, 0)))
        return hits


def _scaled(scores: dict[str, float]) -> dict[str, float]:
    """Scale the scores to lie between 0 and 1, as if some note scored 0.

    Otherwise the weaker of two good notes would count for nothing.
    """
    low = min([0, *scores.values()])
    high = max([0, *scores.values()])
    spread = (high - low) or 1
    return {key: (score - low) / spread for key, score in scores.items()}


def connect(settings: MemorySettings) -> Backend:
    return Hybrid(settings.embedding_model or DEFAULT_MODEL)
