"""memtomem's keyword index, driven below its Markdown indexer and its search pipeline.

The indexer rewrites and splits text and refuses some code. The pipeline caches results and keeps hit query.
"""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path
from uuid import UUID

from syncmill.memory.analyser import STOP_WORDS
from syncmill.memory.libraries import loading
from syncmill.memory.note import Note

_PREFIX = "syncmill:"
_WORDS_KEPT = 200
_EVERYTHING = 1 << 30


def _folded(text: str) -> str:
    """Remove case and accents."""
    decomposed = unicodedata.normalize("NFKD", text.casefold())
    return "".join(character for character in decomposed if not unicodedata.combining(character))


def _words(query: str) -> list[str]:
    """List a query's distinct words. Stop words are kept only if there is nothing else."""
    found = list(dict.fromkeys(re.findall(r"[^\W_]+", query.lower())))
    return ([word for word in found if word not in STOP_WORDS] or found)[:_WORDS_KEPT]


class MemtomemIndex:
    """The index, with one chunk for each note. A chunk's id is the stem of the note's file."""

    def __init__(self, path: Path) -> None:
        with loading():
            from memtomem.config import StorageConfig
            from memtomem.storage.sqlite_backend import SqliteBackend

        # Its whole configuration would take in the user's MEMTOMEM_* variables, so none is built.
        self._storage = SqliteBackend(
            StorageConfig(sqlite_path=path), 0, "none", embedding_policy_fingerprint="none:v1", strict_dim_check=False
        )

    async def open(self) -> None:
        await self._storage.initialize()
        # A VACUUM cannot stand in for this: it may renumber the rows that the keyword index points at.
        self._storage._get_db().execute("PRAGMA secure_delete = ON")

    async def stems(self) -> set[str]:
        rows = self._storage._get_db().execute("SELECT id FROM chunks WHERE namespace GLOB ?", [f"{_PREFIX}*"])
        return {stem for (stem,) in rows}

    async def put(self, notes: Mapping[Path, Note]) -> None:
        from memtomem.models import Chunk, ChunkMetadata

        chunks = [
            Chunk(note.text, ChunkMetadata(file, tags=note.tags, namespace=_PREFIX + note.space), UUID(file.stem))
            for file, note in notes.items()
        ]
        await self._storage.upsert_chunks(chunks)

    async def search(self, query: str, spaces: Sequence[str], tags: Sequence[str], limit: int) -> dict[str, float]:
        """Give the score of each stem that matches, best first."""
        from memtomem.models import NamespaceFilter
        from memtomem.storage.base import SearchMetadataFilter

        words = _words(query)
        # To memtomem, no namespaces means all of them.
        if not (spaces and words):
            return {}
        reach = NamespaceFilter(tuple(_PREFIX + space for space in spaces))
        sources = None
        if tags:
            # Its own filter is content with any one tag.
            chunks = await self._storage.recall_chunks(
                limit=_EVERYTHING, namespace_filter=reach, metadata_filter=SearchMetadataFilter(tags_any=(tags[0],))
            )
            tagged = tuple(str(chunk.metadata.source_file) for chunk in chunks if {*tags} <= {*chunk.metadata.tags})
            if not tagged:
                return {}
            sources = SearchMetadataFilter(source_exact=tagged)
        results = await self._storage.bm25_search(" ".join(words), limit, reach, metadata_filter=sources)
        # When no text matches, it matches the files' paths instead.
        in_text = re.compile(rf"(?<![^\W_])(?:{'|'.join(re.escape(_folded(word)) for word in words)})")
        return {str(hit.chunk.id): hit.score for hit in results if in_text.search(_folded(hit.chunk.content))}

    async def delete(self, files: Sequence[Path]) -> None:
        await self._storage.delete_chunks([UUID(file.stem) for file in files])
        for file in files:
            # The user's own memtomem may have indexed the file too.
            await self._storage.delete_by_source(file)
        with self._storage._get_db() as connection:
            # FTS5 only marks a term as deleted until its segments are merged.
            connection.execute("INSERT INTO chunks_fts (chunks_fts) VALUES ('optimize')")
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    async def close(self) -> None:
        await self._storage.close()
