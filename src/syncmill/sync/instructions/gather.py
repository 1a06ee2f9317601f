"""Gathering: every instruction file and store of every agent, as entries with a scope."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from syncmill.config.schema import SyncSettings
from syncmill.sync.block import Damaged, Parts, split
from syncmill.sync.disk import Disk, Unreadable, decode
from syncmill.sync.instructions.formats import UNKNOWN_PROJECT, Context, read_source
from syncmill.sync.instructions.projects import SKIPPED_PROJECT, Projects, matches
from syncmill.sync.markdown import mentions
from syncmill.sync.records import USER, Entry, Source, State, digest
from syncmill.sync.scanner import SecretScanner
from syncmill.sync.targets import InstalledTarget, MemoryStore
from syncmill.system.text import path_name

_TEXT_MAX_BYTES = 1 << 20
_IMPORT_DEPTH = 5
_IMPORTABLE = (".md", ".markdown", ".mdc", ".txt", "")


class File(NamedTuple):
    content: bytes | None
    parts: Parts
    fault: str = ""


class Gathered(NamedTuple):
    path: str
    entries: list[Entry]
    store: MemoryStore | None
    whole: bool
    """Every part of it became an entry: nothing was held back or left without a project."""


class Gatherer:
    def __init__(
        self, disk: Disk, settings: SyncSettings, state: State, projects: Projects, scanner: SecretScanner
    ) -> None:
        self._disk, self._settings, self._state, self._projects, self._scanner = (
            disk,
            settings,
            state,
            projects,
            scanner,
        )
        self._files: dict[str, File] = {}
        self.sources: dict[str, Source] = {}
        self.gathered: dict[str, Gathered] = {}
        self.loaded: defaultdict[str, set[str]] = defaultdict(set)
        """The ids of the entries that each target has without us."""
        self.notices: list[str] = []
        self.frozen: Collection[str] = ()
        """Origins whose files count as they were at the last sync."""

    def file(self, path: str) -> File:
        """Read once, so that the plan and the write agree on what was there."""
        self._disk.exists(path)
        if (real := os.path.realpath(path)) not in self._files:
            written = self._state.written.get(real)
            try:
                content = self._disk.read(real)
                self._files[real] = File(content, split(decode(content or b""), written.digest if written else ""))
            except (Unreadable, Damaged) as fault:
                self._files[real] = File(None, Parts(""), str(fault))
        return self._files[real]

    def gather(self, place: InstalledTarget) -> None:
        for path in (place.file, *(path for pattern in place.target.also_loads for path in self._find(place, pattern))):
            self.take(place, Context(path, place.name, "rules"))
        for store in place.target.stores:
            for path, project in self._store_files(place, store):
                self.take(place, Context(path, place.name, store.format, project), store)

    def _find(self, place: InstalledTarget, pattern: str) -> Iterator[str]:
        outside = pattern.startswith(("~", "/"))
        return self._disk.find(*(("/", self._disk.expand(pattern)[1:]) if outside else (place.directory, pattern)))

    def _store_files(self, place: InstalledTarget, store: MemoryStore) -> Iterator[tuple[str, str]]:
        if store.project is None:
            yield from ((path, USER) for path in self._find(place, store.pattern))
            return
        folder, _, rest = store.pattern.partition("/*/")
        for name in self._disk.names(parent := f"{place.directory}/{folder}"):
            if paths := list(self._disk.find(f"{parent}/{name}", rest)):
                project = (
                    self._projects.of_slug(name) if store.project == "slug" else self._projects.of_gemini_name(name)
                )
                yield from ((path, project) for path in paths if project != SKIPPED_PROJECT)

    def take(self, place: InstalledTarget, context: Context, store: MemoryStore | None = None, depth: int = 0) -> None:
        real = os.path.realpath(context.path)
        if any(matches(self._disk, path, self._settings.skip_files) for path in {context.path, real}):
            return
        is_new = real not in self.gathered
        if is_new:
            source = self._source(place, context, real)
            if source is None:
                return
            self.add(real, source, store)
        # A fact about the user in one project's store is loaded only in that project.
        loaded = (entry for entry in self.gathered[real].entries if entry.project or not context.project)
        self.loaded[place.name].update(entry.id for entry in loaded)
        for each in self.sources[real].imports if depth < _IMPORT_DEPTH and (is_new or not depth) else ():
            inherited = context._replace(
                path=each.path, heading=each.heading, rule=each.rule, only=each.only, skip=each.skip
            )
            self.take(place, inherited, depth=depth + 1)

    def _source(self, place: InstalledTarget, context: Context, real: str) -> Source | None:
        file, known = self.file(context.path), self._state.sources.get(path_name(real))
        if context.origin in self.frozen:
            return known
        text = file.parts.outside
        if fault := file.fault or ("it is over 1 MiB" if len(text.strip()) > _TEXT_MAX_BYTES else ""):
            self.notices.append(f"skipped {self._disk.short(context.path)}: {fault}")
            # The other agents keep what it said, since nobody deleted that.
            return known
        if file.content is None:
            return None
        return self.parse(text.rstrip("\n"), context, known, partial(self._import, place, context.path))

    def parse(
        self, text: str, context: Context, known: Source | None, resolve: Callable[[str], str | None] | None = None
    ) -> Source:
        imports = (
            [resolve(word) for word in mentions(text)] if resolve and "@" in text and context.format == "rules" else []
        )
        signature = digest(text, repr((context, imports)))
        if known and known.digest == signature:
            return known
        source = read_source(text, context, self._scanner.lines(text), resolve or (lambda _: None))
        return replace(source, digest=signature)

    def _import(self, place: InstalledTarget, importer: str, word: str) -> str | None:
        """The file that the agent itself would bring in, if it is a document and not, say, a .env."""
        path = self._disk.expand(word if word.startswith("~") else os.path.join(os.path.dirname(importer), word))
        reachable = place.target.imports == "anywhere" or (
            place.target.imports and path.startswith(f"{place.directory}/")
        )
        name = os.path.basename(path)
        is_document = os.path.splitext(name)[1] in _IMPORTABLE and not name.startswith(".")
        return path if reachable and is_document and self._disk.exists(path) and os.path.isfile(path) else None

    def add(self, name: str, source: Source, store: MemoryStore | None = None) -> None:
        entries = [self._placed(entry) for entry in source.entries]
        kept = [entry for entry in entries if entry.project not in (UNKNOWN_PROJECT, SKIPPED_PROJECT)]
        self.sources[name] = source
        self.gathered[name] = Gathered(name, kept, store, len(kept) == len(entries) and not source.held_back)
        self.notices += [f"held back a secret in {self._disk.short(name)}, {where}" for where in source.held_back]
        if any(entry.project == UNKNOWN_PROJECT for entry in entries):
            self.notices.append(
                f"left in {self._disk.short(os.path.dirname(name))}: facts of a project that is not found"
            )

    def _placed(self, entry: Entry) -> Entry:
        project = entry.project and self._projects.of_directory(entry.project)
        return entry if project == entry.project else replace(entry, project=project)

    @property
    def entries(self) -> Sequence[Entry]:
        return [entry for each in self.gathered.values() for entry in each.entries]
