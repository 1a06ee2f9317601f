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
_QUERY_CHARACTERS, _TERMS_WEIGHED, _TERMS_KEPT = 20_000, 300, 16
_RERANKED = 100
_COMMON = 2000
_POSTINGS_WANTED = 4 * _COMMON

IN_REACH = """space IN (SELECT value FROM json_each(?))
    AND NOT EXISTS (SELECT value FROM json_each(?) EXCEPT SELECT value FROM json_each(tags))"""
"""A condition on `notes`, given the spaces and the tags as JSON."""


def _quoted(term: str) -> str:
    return f'"{term}"' + "*" * (len(term) == 1 and is_unspaced(term))


class Builtin:
    def __init__(self) -> None:
        self.database = Database(open_home() / "memory.db", MIGRATIONS)
        self.database.execute("PRAGMA secure_delete = ON")
        self.location = str(self.database.path)

    def put(self, notes: Sequence[Note]) -> None:
        with self.database.transaction():
            for note in notes:
                if (old := self.get(note.id)) and old.text != note.text:
                    self._remove(note.id)
                ((number,),) = self.database.execute(
                    """INSERT INTO notes (id, scope, space, tags, record) VALUES (?1, ?2, ?3, ?4, ?5)
                       ON CONFLICT (id) DO UPDATE SET scope = ?2, space = ?3, tags = ?4, record = ?5
                       RETURNING number""",
                    *(note.id, note.scope, note.space, encode(note.tags), encode(note)),
                )
                if not (old and old.text == note.text):
                    self.database.execute(
                        "INSERT INTO terms (rowid, text) VALUES (?, ?)", number, " ".join(terms(note.text))
                    )

    def get(self, note_id: str) -> Note | None:
        return next(iter(self.database.records(Note, "SELECT record FROM notes WHERE id = ?", note_id)), None)

    def search(self, query: str, spaces: Sequence[str], tags: Sequence[str], limit: int) -> list[Hit]:
        reach = (encode(list(spaces)), encode(list(tags)))
        if not (
            chosen := self._rarest([*map(_quoted, query_terms(query[:_QUERY_CHARACTERS])[:_TERMS_WEIGHED])], reach)
        ):
            return []
        best = self.database.execute(
            f"""SELECT number, -bm25(terms) AS score FROM terms CROSS JOIN notes ON number = terms.rowid
                WHERE terms MATCH ? AND {IN_REACH} ORDER BY score DESC, number DESC LIMIT ?""",
            *(" OR ".join(chosen), *reach, max(limit, _RERANKED)),
        )
        return self._reranked(dict(best), chosen)[:limit]

    def _reranked(self, scores: dict[int, float], chosen: Sequence[str]) -> list[Hit]:
        """FTS5's BM25 has fixed constants, which favour a very short note with one of the terms."""
        among = "IN (SELECT value FROM json_each(?))"
        numbers, having = encode(list(scores)), f"SELECT rowid FROM terms WHERE terms MATCH ? AND +rowid {among}"
        matched = Counter(row[0] for term in chosen for row in self.database.execute(having, term, numbers))
        hits = []
        for number, record in self.database.execute(f"SELECT number, record FROM notes WHERE number {among}", numbers):
            note = msgspec.json.decode(record, type=Note)
            hits.append(Hit(note, scores[number] * max(matched[number], 1) ** 0.5 * len(note.text) ** 0.2))
        return sorted(hits, key=lambda hit: (-hit.score, -hit.note.created))

    def _rarest(self, candidates: list[str], reach: tuple[str, str]) -> list[str]:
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
        for term in sorted(filter(counts.get, candidates), key=rarity.__getitem__):
            if len(chosen) == _TERMS_KEPT or sum(counts[each] for each in chosen) >= _POSTINGS_WANTED:
                break
            # A term that only another project has would waste its place.
            if self.database.execute(present, term, *reach).fetchone():
                chosen.append(term)
        return chosen

    def scan(self, scope: str | None = None) -> Iterator[Note]:
        condition, values = ("WHERE scope = ?", [scope]) if scope else ("", [])
        return iter(self.database.records(Note, f"SELECT record FROM notes {condition} ORDER BY number", *values))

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
