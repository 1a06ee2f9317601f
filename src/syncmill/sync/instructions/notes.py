"""The bridge to the shared memory: project facts become notes, and notes that a person added become entries."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from syncmill.config.load import Loaded, load
from syncmill.config.schema import MemorySettings, Settings
from syncmill.memory.backend import open_backend
from syncmill.memory.changes import changes_marker, forgotten_notes
from syncmill.memory.note import GLOBAL, SHARED, SYNCED, TEXT_MAX_BYTES, Note, note_id
from syncmill.state.database import Database, encode
from syncmill.state.project import Project
from syncmill.sync.disk import Disk
from syncmill.sync.instructions.formats import Context
from syncmill.sync.instructions.gather import Gatherer
from syncmill.sync.instructions.projects import SKIPPED_PROJECT, Projects
from syncmill.sync.records import USER, Entry, State
from syncmill.system.problem import Problem

_ORIGIN = "notes"


def _name(note: Note) -> str:
    """With its time, so that a note which is added again is news."""
    added = datetime.fromtimestamp(note.created, UTC)
    return f"note {note.id} of {added:%Y-%m-%d %H:%M:%S.%f}"


class NoteChanges(NamedTuple):
    settings: MemorySettings
    put: list[Note]
    delete: list[str]

    def carry_out(self) -> None:
        with open_backend(self.settings) as backend:
            backend.put(self.put)
            if self.delete:
                backend.delete(self.delete)


class _Scope(NamedTuple):
    id: str
    settings: MemorySettings
    stored: dict[str, Note]


class NoteBridge:
    def __init__(self, database: Database, disk: Disk, settings: Settings, state: State, gatherer: Gatherer) -> None:
        self._database, self._disk, self._settings, self._state, self._gatherer = (
            database,
            disk,
            settings,
            state,
            gatherer,
        )
        self._scopes: dict[str, _Scope] = {}
        self.is_broken = False

    def gather(self, projects: Projects) -> None:
        """Call it after the stores are gathered, which finds their projects."""
        self._disk.exists(str(changes_marker()))
        scopes = {USER: _Scope(GLOBAL, self._settings.memory, {})}
        for name, path in self._database.execute("SELECT id, path FROM projects").fetchall():
            # Nothing is gathered for it, so the notes that sync made there are removed.
            if projects.of_directory(path.partition(":")[2].removesuffix("/.git")) == SKIPPED_PROJECT:
                scopes[SKIPPED_PROJECT + name] = _Scope(name, self._settings.memory, {})
        for root in [root for root in projects.checkouts if projects.of_directory(root) == root]:
            project = Project(projects.checkouts[root], self._loaded(root))
            project.database = self._database
            scopes[root] = _Scope(project.id, project.settings.memory, {})
        for settings in {
            encode(each.settings): each.settings for each in scopes.values() if each.settings.backend != "none"
        }.values():
            self._read(settings, {root: scope for root, scope in scopes.items() if scope.settings == settings})
        forgotten = forgotten_notes(self._database)
        for name, entries in self._groups():
            if name in forgotten:
                self._state.deleted.update(entry.id for entry in entries)

    def _loaded(self, root: str) -> Loaded:
        self._disk.exists(f"{root}/syncmill.toml")
        try:
            return load(Path(root))
        except Problem:
            return load(None)

    def _read(self, settings: MemorySettings, scopes: Mapping[str, _Scope]) -> None:
        try:
            with open_backend(settings) as backend:
                self._scopes |= {
                    root: scope._replace(stored={n.id: n for n in backend.scan(scope.id)})
                    for root, scope in scopes.items()
                }
        except Problem as problem:
            self.is_broken = True
            self._gatherer.notices.append(f"notes are left as they were: {problem.cause}")
            for name, source in self._state.sources.items():
                if source.origin == _ORIGIN and all(entry.project in scopes for entry in source.entries):
                    self._gatherer.add(name, source)
            return
        for root in (root for root in scopes if not root.startswith(SKIPPED_PROJECT)):
            for note in sorted(self._scopes[root].stored.values(), key=lambda note: (note.created, note.id)):
                if note.durable and note.namespace == SHARED and note.is_offered:
                    name = _name(note)
                    context = Context(name, _ORIGIN, "rules", root, "Notes")
                    self._gatherer.add(name, self._gatherer.parse(note.text, context, self._state.sources.get(name)))

    def _groups(self) -> Iterator[tuple[str, list[Entry]]]:
        """One note's id and entries for each section of a project's file, and for each entry that was typed."""
        files = [each.entries for each in self._gatherer.gathered.values()]
        for entries in (*files, *([entry] for entry in self._state.typed)):
            sections = defaultdict(list)
            for entry in entries:
                if entry.project in self._scopes and entry.project and entry.origin != _ORIGIN and entry.is_for_all:
                    sections[entry.project, entry.heading].append(entry)
            for (root, heading), inside in sections.items():
                yield note_id(self._scopes[root].id, heading, *(entry.key for entry in inside)), inside

    def changes(self, canon: Sequence[Entry]) -> list[NoteChanges]:
        alive = {entry.id for entry in canon}
        wanted: dict[str, dict[str, Note]] = {root: {} for root in self._scopes}
        for name, entries in self._groups():
            if texts := [entry.text for entry in entries if entry.id in alive]:
                first = entries[0]
                text = "\n\n".join([*filter(None, [first.heading.partition(": ")[2]]), *texts])
                note = Note(name, text, self._scopes[first.project].id, tags=(SYNCED,), agent=first.origin)
                wanted[first.project][name] = note.cut_to(TEXT_MAX_BYTES)
        promoted = {name for scope in self._scopes.values() for name, note in scope.stored.items() if note.durable}
        changes = []
        for root, scope in self._scopes.items():
            fresh = [
                n
                for n in wanted[root].values()
                if n.id not in promoted and getattr(scope.stored.get(n.id), "text", None) != n.text
            ]
            stale = [name for name, note in scope.stored.items() if self._is_stale(note, name in wanted[root])]
            if fresh or stale:
                changes.append(
                    NoteChanges(scope.settings, [replace(note, created=time.time()) for note in fresh], stale)
                )
        return changes

    def _is_stale(self, note: Note, wanted: bool) -> bool:
        if not note.durable:
            return SYNCED in note.tags and not wanted
        # A person's note goes only when all of it was deleted from a block.
        gathered = self._gatherer.gathered.get(_name(note))
        ids = {entry.id for entry in gathered.entries} if gathered and gathered.whole else set()
        return (
            bool(ids) and ids <= self._state.deleted and not any(entry.replaces in ids for entry in self._state.typed)
        )

    def remove_synced(self) -> None:
        for scope in self._scopes.values():
            if ours := [name for name, note in scope.stored.items() if SYNCED in note.tags and not note.durable]:
                NoteChanges(scope.settings, [], ours).carry_out()
