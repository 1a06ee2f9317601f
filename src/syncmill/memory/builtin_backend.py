"""The default backend: SQLite's FTS5, ranked by BM25. It needs no extension and no download."""

from collections import Counter
from collections.abc import Iterator, Sequence

import msgspec

from syncmill.config.schema import MemorySettings
from syncmill.memory.analyser import is_unspaced, query_terms, terms
from syncmill.memory.backend import Backend
from syncmill.memory.note import Hit, Note
from syncmill.state.database import Database, encode
from syncmill.state.project import open_home

MIGRATIONS = [
    (
        """CREATE TABLE notes (
            number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, scope TEXT NOT NULL, space TEXT NOT NULL,
            tags TEXT NOT NULL, record TEXT NOT NULL)""",
        "CREATE INDEX notes_by_scope ON notes (scope)",
        "CREATE VIRTUAL TABLE terms USING fts5 (text, tokenize = 'porter unicode61')",
        """CREATE TABLE vectors (
            number INTEGER PRIMARY KEY REFERENCES notes ON DELETE CASCADE,
            model TEXT NOT NULL, vector BLOB NOT NULL)""",
    )
]

# A long prompt is cut to its rarest terms: common ones cost the most, and say the least.
_QUERY_CHARACTERS = 20_000
_TERMS_WEIGHED = 300
_TERMS_KEPT = 16
_RERANKED = 100
_COMMON = 2000
_POSTINGS_WANTED = 4 * _COMMON

IN_REACH = """space IN (SELECT value FROM json_each(?))
    AND NOT EXISTS (SELECT value FROM json_each(?) EXCEPT SELECT value FROM json_each(tags))"""
"""A condition on `notes`, given the spaces and the tags as JSON."""


_UPSERT = """INSERT INTO notes (id, scope, space, tags, record) VALUES (?1, ?2, ?3, ?4, ?5)
    ON CONFLICT (id) DO UPDATE SET scope = ?2, space = ?3, tags = ?4, record = ?5
    RETURNING number"""


def _quoted(term: str) -> str:
    """Write a term as an FTS5 query. A lone unspaced character matches every pair that it begins."""
    if len(term) == 1 and is_unspaced(term):
        return f'"{term}"*'
    return f'"{term}"'


class Builtin:
    """Notes in `memory.db`, with a full-text index of their terms."""

    def __init__(self) -> None:
        self.database = Database(open_home() / "memory.db", MIGRATIONS)
        self.database.execute("PRAGMA secure_delete = ON")
        self.location = str(self.database.path)

    def put(self, notes: Sequence[Note]) -> None:
        with self.database.transaction():
            for note in notes:
                old = self.get(note.id)
                is_indexed = old is not None and old.text == note.text
                if old and not is_indexed:
                    self._remove(note.id)
                ((number,),) = self.database.execute(
                    _UPSERT, note.id, note.scope, note.space, encode(note.tags), encode(note)
                )
                if not is_indexed:
                    text = " ".join(terms(note.text))
                    self.database.execute("INSERT INTO terms (rowid, text) VALUES (?, ?)", number, text)

    def get(self, note_id: str) -> Note | None:
        return self.database.record(Note, "SELECT record FROM notes WHERE id = ?", note_id)

    def search(self, query: str, spaces: Sequence[str], tags: Sequence[str], limit: int) -> list[Hit]:
        reach = (encode(list(spaces)), encode(list(tags)))
        weighed = query_terms(query[:_QUERY_CHARACTERS])[:_TERMS_WEIGHED]
        chosen = self._rarest([_quoted(term) for term in weighed], reach)
        if not chosen:
            return []
        best = self.database.execute(
            f"""SELECT number, -bm25(terms) AS score FROM terms CROSS JOIN notes ON number = terms.rowid
                WHERE terms MATCH ? AND {IN_REACH} ORDER BY score DESC, number DESC LIMIT ?""",
            " OR ".join(chosen),
            *reach,
            max(limit, _RERANKED),
        )
        return self._reranked(dict(best), chosen)[:limit]

    def _reranked(self, scores: dict[int, float], chosen: Sequence[str]) -> list[Hit]:
        """Raise the notes that have more of the terms, and the longer ones.

        FTS5's BM25 has fixed constants, which favour a very short note with one of the terms.
        """
        among = "IN (SELECT value FROM json_each(?))"
        having = f"SELECT rowid FROM terms WHERE terms MATCH ? AND +rowid {among}"
        numbers = encode(list(scores))
        matched: Counter[int] = Counter()
        for term in chosen:
            matched.update(row[0] for row in self.database.execute(having, term, numbers))
        hits = []
        for number, record in self.database.execute(f"SELECT number, record FROM notes WHERE number {among}", numbers):
            note = msgspec.json.decode(record, type=Note)
            score = scores[number] * max(matched[number], 1) ** 0.5 * len(note.text) ** 0.2
            hits.append(Hit(note, score))
        return sorted(hits, key=lambda hit: (-hit.score, -hit.note.created))

    def _rarest(self, candidates: list[str], reach: tuple[str, str]) -> list[str]:
        """Cut a long query's terms to the rarest few that some note within reach has."""
        if len(candidates) <= _TERMS_KEPT:
            return candidates
        # Counting stops at `_COMMON`. Among such terms, the further it had to go, the rarer the term.
        counting = "SELECT count(*), -max(rowid) FROM (SELECT rowid FROM terms WHERE terms MATCH ? LIMIT ?)"
        rarity = {term: self.database.execute(counting, term, _COMMON).fetchone() for term in candidates}
        counts = {term: found[0] for term, found in rarity.items()}
        present = (
            f"SELECT 1 FROM terms CROSS JOIN notes ON number = terms.rowid WHERE terms MATCH ? AND {IN_REACH} LIMIT 1"
        )
        chosen: list[str] = []
        postings = 0
        occurring = [term for term in candidates if counts[term]]
        for term in sorted(occurring, key=rarity.__getitem__):
            if len(chosen) == _TERMS_KEPT or postings >= _POSTINGS_WANTED:
                break
            # A term that only another project has would waste its place.
            if self.database.execute(present, term, *reach).fetchone():
                chosen.append(term)
                postings += counts[term]
        return chosen

    def scan(self, scope: str | None = None) -> Iterator[Note]:
        if scope:
            return iter(self.database.records(Note, "SELECT record FROM notes WHERE scope = ? ORDER BY number", scope))
        return iter(self.database.records(Note, "SELECT record FROM notes ORDER BY number"))

    def delete(self, note_ids: Sequence[str]) -> None:
        with self.database.transaction():
            for note_id in note_ids:
                self._remove(note_id)
            # FTS5 only marks a term as deleted until its segments are merged.
            self.database.execute("INSERT INTO terms (terms) VALUES ('optimize')")
        self.database.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def _remove(self, note_id: str) -> None:
        self.database.execute("DELETE FROM terms WHERE rowid = (SELECT number FROM notes WHERE id = ?)", note_id)
        self.database.execute("DELETE FROM notes WHERE id = ?", note_id)

    def close(self) -> None:
        self.database.close()


def connect(settings: MemorySettings) -> Backend:
    return Builtin()
