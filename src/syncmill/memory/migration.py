"""Copying notes from one backend to another. The source is only ever read."""

import hashlib
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from syncmill.config.schema import MemorySettings
from syncmill.memory.backend import Backend, open_backend
from syncmill.memory.note import SHARED, Note, private
from syncmill.state.database import Database, encode
from syncmill.state.ids import unused_id
from syncmill.system import files
from syncmill.system.problem import Problem

_BATCH = 50


class Migration(msgspec.Struct, frozen=True):
    id: str
    source: str
    destination: str
    location: str
    """The destination's, which may not change."""
    namespaces: tuple[str, ...]
    notes: int
    digest: str
    created: float
    state: Literal["planned", "applying", "applied", "rolling_back", "rolled_back"] = "planned"
    begun: int = 0
    """How many of the snapshot's notes it may have written."""
    written: int = 0


class Verification(NamedTuple):
    same: list[str]
    changed: list[str]
    missing: list[str]


class Migrations:
    """The caller holds the job for migrations. Notes keep their ids, so writing one twice does no harm."""

    def __init__(self, database: Database, settings: MemorySettings) -> None:
        self._database, self._settings = database, settings
        self._directory = files.private_directory(database.path.parent / "migrations")

    def snapshot_path(self, migration: Migration) -> Path:
        return self._directory / f"{migration.id}.json"

    def find(self, prefix: str) -> Migration:
        found = [each for each in self.all() if prefix and each.id.startswith(prefix)]
        if len(found) != 1:
            raise Problem(f"{prefix!r} fits no single migration", "`syncmill memory migration list` shows them.")
        return found[0]

    def all(self) -> list[Migration]:
        return self._database.records(
            Migration, "SELECT record FROM migrations ORDER BY json_extract(record, '$.created')"
        )

    def _save(self, migration: Migration) -> Migration:
        with self._database.transaction(durable=True):
            self._database.execute("REPLACE INTO migrations VALUES (?, ?)", migration.id, encode(migration))
        return migration

    def plan(self, source: str, destination: str, namespaces: Sequence[str]) -> Migration:
        if source == destination:
            raise Problem("the source and the destination are the same", "Name two backends.")
        patterns = tuple(namespaces or (SHARED, private("*")))
        with open_backend(self._settings, source) as backend:
            notes = [note for note in backend.scan() if any(fnmatchcase(note.namespace, each) for each in patterns)]
        with open_backend(self._settings, destination) as backend:
            _require_room(backend, destination, notes)
            location = backend.location
        content = msgspec.json.encode(notes)
        taken = {migration.id for migration in self.all()}
        name = unused_id(lambda name: name in taken)
        digest = hashlib.sha256(content).hexdigest()
        migration = Migration(name, source, destination, location, patterns, len(notes), digest, time.time())
        self.snapshot_path(migration).touch(0o600)
        files.replace(self.snapshot_path(migration), content)
        return self._save(migration)

    @contextmanager
    def _opened(self, migration: Migration) -> Iterator[tuple[Backend, list[Note]]]:
        path = self.snapshot_path(migration)
        if not path.exists() or hashlib.sha256(content := path.read_bytes()).hexdigest() != migration.digest:
            raise Problem(f"the snapshot {path} is missing or was changed", "Plan the migration again.")
        with open_backend(self._settings, migration.destination) as backend:
            if backend.location != migration.location:
                raise Problem(
                    f"migration {migration.id} was planned for {migration.location}, not {backend.location}",
                    "Nothing was changed. Use the settings that it was planned with, or plan again.",
                )
            yield backend, msgspec.json.decode(content, type=list[Note])

    def apply(self, migration: Migration) -> Migration:
        if migration.state in ("rolling_back", "rolled_back"):
            raise Problem(f"migration {migration.id} was rolled back", "Finish its rollback, and plan a new one.")
        with self._opened(migration) as (backend, notes):
            if migration.state == "planned":
                _require_room(backend, migration.destination, notes)
            for start in range(migration.written, len(notes), _BATCH):
                batch = notes[start : start + _BATCH]
                migration = self._save(replace(migration, state="applying", begun=start + len(batch), written=start))
                # One that differs was edited in the destination since a kill.
                backend.put([note for note in batch if backend.get(note.id) in (None, note)])
        return self._save(replace(migration, state="applied", written=len(notes)))

    def verify(self, migration: Migration) -> Verification:
        with self._opened(migration) as (backend, notes):
            return _compare(backend, notes)

    def roll_back(self, migration: Migration) -> tuple[Migration, Verification]:
        """Delete the notes that it wrote, unless they have changed since."""
        with self._opened(migration) as (backend, notes):
            found = _compare(backend, [] if migration.state == "rolled_back" else notes[: migration.begun])
            migration = self._save(replace(migration, state="rolling_back"))
            backend.delete(found.same)
        return self._save(replace(migration, state="rolled_back")), found


def _require_room(backend: Backend, name: str, notes: Sequence[Note]) -> None:
    spaces, ids = {note.space for note in notes}, {note.id for note in notes}
    if taken := sorted({note.space for note in backend.scan() if note.space in spaces or note.id in ids}):
        raise Problem(
            f"{name} already has notes in {', '.join(taken[:5])}",
            "A migration needs those empty; `memory export` and `memory import` merge instead.",
        )


def _compare(backend: Backend, notes: Sequence[Note]) -> Verification:
    stored, found = {note.id: note for note in backend.scan()}, Verification([], [], [])
    for note in notes:
        (found.missing if note.id not in stored else found.same if stored[note.id] == note else found.changed).append(
            note.id
        )
    return found
