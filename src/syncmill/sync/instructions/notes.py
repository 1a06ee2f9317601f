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
from syncmill.sync.instructions.identity import NOTES
from syncmill.sync.instructions.projects import SKIPPED_PROJECT, Projects
from syncmill.sync.records import USER, Entry, State
from syncmill.system.problem import Problem

_ORIGIN = "notes"


def _name(note: Note) -> str:
    """Name a note as a source. The name has its time, so that a note which is added again is news."""
    added = datetime.fromtimestamp(note.created, UTC)
    return f"note {note.id} of {added:%Y-%m-%d %H:%M:%S.%f}"


class NoteChanges(NamedTuple):
    """The notes to put in one backend, and the ids of those to delete."""

    settings: MemorySettings
    put: list[Note]
    delete: list[str]

    def carry_out(self) -> None:
        with open_backend(self.settings) as backend:
            backend.put(self.put)
            if self.delete:
                backend.delete(self.delete)


class _Scope(NamedTuple):
    """The notes of one project, or the user's own."""

    id: str
    settings: MemorySettings
    stored: dict[str, Note]


class NoteBridge:
    """Gathers people's notes as entries, and works out which notes the canon's project facts should make."""

    def __init__(self, database: Database, disk: Disk, settings: Settings, state: State, gatherer: Gatherer) -> None:
        self._database = database
        self._disk = disk
        self._settings = settings
        self._state = state
        self._gatherer = gatherer
        self._scopes: dict[str, _Scope] = {}
        """By its project's root, each scope that could be read."""
        self.is_broken = False
        """A backend could not be read."""

    def gather(self, projects: Projects) -> None:
        """Gather the notes, and count as deleted the facts whose note was forgotten.

        Call it after the stores are gathered, which finds their projects.
        """
        self._disk.exists(str(changes_marker()))
        scopes = self._find_scopes(projects)
        backends = {encode(scope.settings): scope.settings for scope in scopes.values()}
        for settings in backends.values():
            if settings.backend != "none":
                self._read(settings, {root: scope for root, scope in scopes.items() if scope.settings == settings})

        forgotten = forgotten_notes(self._database)
        if not forgotten:
            return
        for name, entries in self._groups([*self._present(), *self._outdated(projects)]):
            if name in forgotten:
                self._state.deleted.update(entry.id for entry in entries)

    def _present(self) -> list[list[Entry]]:
        """List the entries of each source, and each typed entry by itself."""
        sources = [gathered.entries for gathered in self._gatherer.gathered.values()]
        return sources + [[entry] for entry in self._state.typed]

    def _outdated(self, projects: Projects) -> Iterator[list[Entry]]:
        """Yield the project facts that each changed source had at the last sync, whose notes may have other ids."""
        for name, source in self._state.sources.items():
            if self._gatherer.sources.get(name, source) is not source:
                facts = [entry for entry in source.entries if entry.project != USER]
                yield [replace(entry, project=projects.of_directory(entry.project)) for entry in facts]

    def _find_scopes(self, projects: Projects) -> dict[str, _Scope]:
        scopes = {USER: _Scope(GLOBAL, self._settings.memory, {})}
        for project_id, path in self._database.execute("SELECT id, path FROM projects").fetchall():
            directory = path.partition(":")[2].removesuffix("/.git")
            # Nothing is gathered for it, so the notes that sync made there are removed.
            if projects.of_directory(directory) == SKIPPED_PROJECT:
                scopes[SKIPPED_PROJECT + project_id] = _Scope(project_id, self._settings.memory, {})
        for root in projects.roots():
            project = Project(projects.checkouts[root], self._load_settings(root))
            project.database = self._database
            scopes[root] = _Scope(project.id, project.settings.memory, {})
        return scopes

    def _load_settings(self, root: str) -> Loaded:
        """Load a project's settings, or only the user's if its own are at fault."""
        self._disk.exists(f"{root}/syncmill.toml")
        try:
            return load(Path(root))
        except Problem:
            return load(None)

    def _read(self, settings: MemorySettings, scopes: Mapping[str, _Scope]) -> None:
        """Read the scopes that share one backend, and gather the notes that people added to them."""
        try:
            with open_backend(settings) as backend:
                read = {}
                for root, scope in scopes.items():
                    read[root] = scope._replace(stored={note.id: note for note in backend.scan(scope.id)})
                self._scopes |= read
        except Problem as problem:
            self.is_broken = True
            self._gatherer.notices.append(f"notes are left as they were: {problem.cause}")
            for name, source in self._state.sources.items():
                if source.origin == _ORIGIN and all(entry.project in scopes for entry in source.entries):
                    self._gatherer.add(name, source)
            return
        for root in scopes:
            if not root.startswith(SKIPPED_PROJECT):
                self._gather_scope(root)

    def _gather_scope(self, root: str) -> None:
        for note in sorted(self._scopes[root].stored.values(), key=lambda note: (note.created, note.id)):
            if note.durable and note.namespace == SHARED and note.is_offered:
                name = _name(note)
                context = Context(name, _ORIGIN, "rules", root, label=NOTES)
                source = self._gatherer.parse(note.text, context, self._state.sources.get(name))
                # A note is in no directory, so its links mean the same to every agent.
                self._gatherer.add(name, replace(source, stranded=()) if source.stranded else source)

    def _groups(self, sources: Sequence[list[Entry]]) -> Iterator[tuple[str, list[Entry]]]:
        """Yield a note's id and entries for each section of these sources that holds a project's facts."""
        for entries in sources:
            sections = defaultdict(list)
            for entry in filter(self._becomes_note, entries):
                sections[entry.project, entry.heading].append(entry)
            for (root, heading), inside in sections.items():
                keys = [entry.key for entry in inside]
                yield note_id(self._scopes[root].id, heading, *keys), inside

    def _becomes_note(self, entry: Entry) -> bool:
        is_project_fact = entry.project != USER and entry.project in self._scopes
        return is_project_fact and entry.origin != _ORIGIN and entry.is_for_all

    def changes(self, canon: Sequence[Entry]) -> list[NoteChanges]:
        """Work out what to put in and delete from each scope, so that its notes agree with the canon."""
        wanted = self._wanted_notes(canon)
        promoted = set[str]()
        for scope in self._scopes.values():
            promoted.update(name for name, note in scope.stored.items() if note.durable)

        changes = []
        for root, scope in self._scopes.items():
            fresh = []
            # A promoted note keeps its id, also when that of its facts changes.
            promoted_texts = {note.text for note in scope.stored.values() if note.durable}
            for note in wanted[root].values():
                stored = scope.stored.get(note.id)
                is_stored = stored is not None and stored.text == note.text
                if not is_stored and note.id not in promoted and note.text not in promoted_texts:
                    fresh.append(replace(note, created=time.time()))
            stale = [name for name, note in scope.stored.items() if self._is_stale(note, name in wanted[root])]
            if fresh or stale:
                changes.append(NoteChanges(scope.settings, fresh, stale))
        return changes

    def _wanted_notes(self, canon: Sequence[Entry]) -> dict[str, dict[str, Note]]:
        """Make the notes that each scope should have from us, by its root and their id."""
        alive = {entry.id for entry in canon}
        wanted: dict[str, dict[str, Note]] = {root: {} for root in self._scopes}
        for name, entries in self._groups(self._present()):
            paragraphs: list[str] = []
            for entry in entries:
                if entry.id in alive:
                    paragraphs += [*(lead for lead in entry.leads if lead not in paragraphs), entry.text]
            if not paragraphs:
                continue
            first = entries[0]
            title = ": ".join(first.headings[1:]) or first.heading.partition(": ")[2]
            if title:
                paragraphs.insert(0, title)
            scope = self._scopes[first.project]
            note = Note(name, "\n\n".join(paragraphs), scope.id, tags=(SYNCED,), agent=first.origin)
            wanted[first.project][name] = note.cut_to(TEXT_MAX_BYTES)
        return wanted

    def _is_stale(self, note: Note, is_wanted: bool) -> bool:
        """True if a stored note should be deleted."""
        if not note.durable:
            return SYNCED in note.tags and not is_wanted
        # A person's note goes only when all of it was deleted from a block.
        gathered = self._gatherer.gathered.get(_name(note))
        if not gathered or not gathered.whole or not gathered.entries:
            return False
        ids = {entry.id for entry in gathered.entries}
        if not ids <= self._state.deleted:
            return False
        was_corrected = any(entry.replaces in ids for entry in self._state.typed)
        return not was_corrected

    def remove_synced(self) -> None:
        """Delete the notes that sync made, unless a person has promoted them."""
        for scope in self._scopes.values():
            ours = [name for name, note in scope.stored.items() if SYNCED in note.tags and not note.durable]
            if ours:
                NoteChanges(scope.settings, [], ours).carry_out()
