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
    """The record of one copy between backends, with how far it has got."""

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
    """The ids of a migration's notes, by how the destination now has them."""

    same: list[str]
    changed: list[str]
    missing: list[str]


class Migrations:
    """Plans, applies, verifies and rolls back migrations.

    The caller holds the job for migrations. Notes keep their ids, so writing one twice does no harm.
    """

    def __init__(self, database: Database, settings: MemorySettings) -> None:
        self._database = database
        self._settings = settings
        self._directory = files.private_directory(database.path.parent / "migrations")

    def snapshot_path(self, migration: Migration) -> Path:
        return self._directory / f"{migration.id}.json"

    def find(self, prefix: str) -> Migration:
        found = [migration for migration in self.all() if prefix and migration.id.startswith(prefix)]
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
        """Save a snapshot of the source's notes in these namespaces, and record the migration."""
        if source == destination:
            raise Problem("the source and the destination are the same", "Name two backends.")
        patterns = tuple(namespaces or (SHARED, private("*")))
        with open_backend(self._settings, source) as backend:
            notes = [note for note in backend.scan() if _matches(note.namespace, patterns)]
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
        """Open the destination and read the snapshot, provided that both are as planned."""
        path = self.snapshot_path(migration)
        content = path.read_bytes() if path.exists() else None
        if content is None or hashlib.sha256(content).hexdigest() != migration.digest:
            raise Problem(f"the snapshot {path} is missing or was changed", "Plan the migration again.")
        with open_backend(self._settings, migration.destination) as backend:
            if backend.location != migration.location:
                raise Problem(
                    f"migration {migration.id} was planned for {migration.location}, not {backend.location}",
                    "Nothing was changed. Use the settings that it was planned with, or plan again.",
                )
            yield backend, msgspec.json.decode(content, type=list[Note])

    def apply(self, migration: Migration) -> Migration:
        """Write the snapshot's notes to the destination, going on from where an earlier try stopped."""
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
            written = [] if migration.state == "rolled_back" else notes[: migration.begun]
            found = _compare(backend, written)
            migration = self._save(replace(migration, state="rolling_back"))
            backend.delete(found.same)
        return self._save(replace(migration, state="rolled_back")), found


def _matches(namespace: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(namespace, pattern) for pattern in patterns)


def _require_room(backend: Backend, name: str, notes: Sequence[Note]) -> None:
    """Raise a Problem if the backend has a note in one of these notes' spaces, or with one of their ids."""
    spaces = {note.space for note in notes}
    ids = {note.id for note in notes}
    taken = sorted({note.space for note in backend.scan() if note.space in spaces or note.id in ids})
    if taken:
        raise Problem(
            f"{name} already has notes in {', '.join(taken[:5])}",
            "A migration needs those empty; `memory export` and `memory import` merge instead.",
        )


def _compare(backend: Backend, notes: Sequence[Note]) -> Verification:
    stored = {note.id: note for note in backend.scan()}
    found = Verification(same=[], changed=[], missing=[])
    for note in notes:
        if note.id not in stored:
            found.missing.append(note.id)
        elif stored[note.id] == note:
            found.same.append(note.id)
        else:
            found.changed.append(note.id)
    return found
