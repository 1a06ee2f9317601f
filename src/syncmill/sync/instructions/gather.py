"""Gathering: every instruction file and store of every agent, as entries with a scope."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from syncmill.config.schema import SyncSettings
from syncmill.sync.block import Damaged, Parts, split
from syncmill.sync.disk import Disk, Unreadable, decode
from syncmill.sync.instructions.formats import UNKNOWN_PROJECT, Context, ImportResolver, read_source
from syncmill.sync.instructions.outputs import project_files
from syncmill.sync.instructions.projects import SKIPPED_PROJECT, Projects, matches
from syncmill.sync.markdown import mentions
from syncmill.sync.records import USER, Entry, Source, State, digest
from syncmill.sync.repository import why_unsafe, writes_in_checkout
from syncmill.sync.scanner import SecretScanner
from syncmill.sync.targets import CANON, InstalledTarget, MemoryStore
from syncmill.system.text import name_some, path_name

_TEXT_MAX_BYTES = 1 << 20
_IMPORT_DEPTH = 5
_IMPORTABLE = (".md", ".markdown", ".mdc", ".txt", "")


class AgentFile(NamedTuple):
    """One of an agent's files, as it was read. It has no content if it is absent, or has a fault."""

    content: bytes | None
    parts: Parts
    fault: str = ""


class Gathered(NamedTuple):
    """The entries of one source, each with its project found."""

    path: str
    entries: list[Entry]
    store: MemoryStore | None
    whole: bool
    """Every part of it became an entry: nothing was held back or left without a project."""


class Gatherer:
    """Collects the entries of one sync. The files of `frozen` origins count as they were at the last sync."""

    def __init__(
        self,
        disk: Disk,
        settings: SyncSettings,
        state: State,
        projects: Projects,
        scanner: SecretScanner,
        frozen: Collection[str] = (),
    ) -> None:
        self._disk = disk
        self._settings = settings
        self._state = state
        self._projects = projects
        self._scanner = scanner
        self._frozen = frozen
        self._files: dict[str, AgentFile] = {}
        self.sources: dict[str, Source] = {}
        self.gathered: dict[str, Gathered] = {}
        self.loaded: defaultdict[str, set[str]] = defaultdict(set)
        """The ids of the entries that each target has without us."""
        self.notices: list[str] = []

    @property
    def entries(self) -> list[Entry]:
        entries = []
        for gathered in self.gathered.values():
            entries += gathered.entries
        return entries

    def file(self, path: str) -> AgentFile:
        """Read a file. It is read only once, so that the plan and the write agree on what was there."""
        self._disk.exists(path)
        real = os.path.realpath(path)
        if real not in self._files:
            self._files[real] = self._read(real)
        return self._files[real]

    def _read(self, real: str) -> AgentFile:
        written = self._state.written.get(real)
        last_digest = written.digest if written else ""
        try:
            content = self._disk.read(real)
            return AgentFile(content, split(decode(content or b""), last_digest))
        except (Unreadable, Damaged) as fault:
            return AgentFile(None, Parts(""), str(fault))

    def gather_targets(self, tools: Sequence[InstalledTarget]) -> None:
        """Gather each tool's instructions and stores."""
        agents_files = {tool.file for tool in tools if tool.name != CANON}
        # An agent's own file is that agent's, even if it also serves as the canon's.
        for tool in sorted(tools, key=lambda tool: tool.name == CANON and tool.file in agents_files):
            paths = [tool.file]
            for pattern in tool.target.also_loads:
                paths += self._find(tool, pattern)
            for path in paths:
                self._take(tool, Context(path, tool.name, "rules"))
            for store in tool.target.stores:
                for path, project in self._store_files(tool, store):
                    self._take(tool, Context(path, tool.name, store.format, project), store)

    def gather_archive(self, skipped: Collection[str]) -> None:
        """Gather the files that `compact` took from their agents."""
        for path, source in self._state.archived.items():
            if source.origin not in skipped and self._disk.exists(path):
                self.add(path, source)

    def gather_project_files(self, tools: Sequence[InstalledTarget]) -> None:
        """Gather the tools' private files inside each project that has been found so far."""
        tools = [tool for tool in tools if writes_in_checkout(tool.target)]
        for root in self._projects.roots():
            for tool in tools:
                (path,) = project_files(tool, root, self._projects)
                if self._disk.exists(path) and not why_unsafe(self._disk, self._projects.checkouts[root], path):
                    self._take(tool, Context(path, tool.name, "rules", root))

    def _find(self, tool: InstalledTarget, pattern: str) -> Iterator[str]:
        if pattern.startswith(("~", "/")):
            return self._disk.find("/", self._disk.expand(pattern)[1:])
        return self._disk.find(tool.directory, pattern)

    def _store_files(self, tool: InstalledTarget, store: MemoryStore) -> Iterator[tuple[str, str]]:
        """Yield the path and the project of each file in a store."""
        if store.project is None:
            for path in self._find(tool, store.pattern):
                yield path, USER
            return
        folder, _, rest = store.pattern.partition("/*/")
        parent = f"{tool.directory}/{folder}"
        project_of = self._projects.of_slug if store.project == "slug" else self._projects.of_gemini_name
        for name in self._disk.names(parent):
            paths = list(self._disk.find(f"{parent}/{name}", rest))
            if not paths:
                continue
            project = project_of(name)
            if project != SKIPPED_PROJECT:
                for path in paths:
                    yield path, project

    def _take(self, tool: InstalledTarget, context: Context, store: MemoryStore | None = None, depth: int = 0) -> None:
        """Gather one file and what it imports, and note that the tool loads them."""
        real = os.path.realpath(context.path)
        if any(matches(self._disk, path, self._settings.skip_files) for path in {context.path, real}):
            return
        is_new = real not in self.gathered
        if is_new:
            source = self._source(tool, context, real)
            if source is None:
                return
            self.add(real, source, store)

        # A fact about the user in one project's store is loaded only in that project.
        loaded = [entry.id for entry in self.gathered[real].entries if entry.project or not context.project]
        self.loaded[tool.name].update(loaded)

        is_repeated_import = depth > 0 and not is_new
        if is_repeated_import or depth >= _IMPORT_DEPTH:
            return
        for imported in self.sources[real].imports:
            inherited = context._replace(
                path=imported.path, heading=imported.heading, rule=imported.rule, only=imported.only, skip=imported.skip
            )
            self._take(tool, inherited, depth=depth + 1)

    def _source(self, tool: InstalledTarget, context: Context, real: str) -> Source | None:
        file = self.file(context.path)
        known = self._state.sources.get(path_name(real))
        if context.origin in self._frozen:
            return known
        text = file.parts.outside
        fault = file.fault
        if len(text.strip()) > _TEXT_MAX_BYTES:
            fault = "it is over 1 MiB"
        if fault:
            self.notices.append(f"skipped {self._disk.short(context.path)}: {fault}")
            # The other agents keep what it said, since nobody deleted that.
            return known
        if file.content is None:
            return None
        return self.parse(text.rstrip("\n"), context, known, partial(self._resolve_import, tool, context.path))

    def parse(self, text: str, context: Context, known: Source | None, resolve: ImportResolver | None = None) -> Source:
        """Read a text as entries, or return the `known` source if nothing that it depends on has changed."""
        imports = []
        if resolve and "@" in text and context.format == "rules":
            imports = [resolve(word) for word in mentions(text)]
        # The digest is stored. If a Context or a Rule came to print otherwise, every source would count as changed.
        signature = digest(text, repr((context, imports)))
        if known and known.digest == signature:
            return known
        source = read_source(text, context, self._scanner.lines(text), resolve or (lambda _: None))
        return replace(source, digest=signature)

    def _resolve_import(self, tool: InstalledTarget, importer: str, word: str) -> str | None:
        """Find the file that the agent itself would bring in, if it is a document and not, say, a .env."""
        if not word.startswith("~"):
            word = os.path.join(os.path.dirname(importer), word)
        path = self._disk.expand(word)
        imports = tool.target.imports
        is_reachable = imports == "anywhere" or (imports == "below" and path.startswith(f"{tool.directory}/"))
        name = os.path.basename(path)
        is_document = os.path.splitext(name)[1] in _IMPORTABLE and not name.startswith(".")
        if is_reachable and is_document and self._disk.exists(path) and os.path.isfile(path):
            return path
        return None

    def add(self, name: str, source: Source, store: MemoryStore | None = None) -> None:
        """Count a source as gathered, less its entries for projects that are skipped or not found."""
        entries = [self._with_project(entry) for entry in source.entries]
        kept = [entry for entry in entries if entry.project not in (UNKNOWN_PROJECT, SKIPPED_PROJECT)]
        is_whole = len(kept) == len(entries) and not source.held_back
        self.sources[name] = source
        self.gathered[name] = Gathered(name, kept, store, is_whole)
        for where in source.held_back:
            self.notices.append(f"held back a secret in {self._disk.short(name)}, {where}")
        if source.stranded:
            stranded = name_some(source.stranded)
            self.notices.append(f"in {self._disk.short(name)}, these lead nowhere for other agents: {stranded}")
        if any(entry.project == UNKNOWN_PROJECT for entry in entries):
            folder = self._disk.short(os.path.dirname(name))
            self.notices.append(f"left in {folder}: facts of a project that is not found")

    def _with_project(self, entry: Entry) -> Entry:
        """Replace the directory that an entry names with the project that it is in."""
        if entry.project == USER:
            return entry
        project = self._projects.of_directory(entry.project)
        return entry if project == entry.project else replace(entry, project=project)
