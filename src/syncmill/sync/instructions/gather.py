"""Gathering: every instruction file and store of every agent, as entries with a scope."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from syncmill.config.schema import SyncSettings
from syncmill.sync.block import Damaged, Parts, split
from syncmill.sync.disk import Disk, Unreadable, decode
from syncmill.sync.instructions.formats import UNKNOWN_PROJECT, Context, ImportResolver, read_source
from syncmill.sync.instructions.merges import Merges
from syncmill.sync.instructions.outputs import project_files
from syncmill.sync.instructions.projects import SKIPPED_PROJECT, Projects, matches
from syncmill.sync.instructions.stores import StoreFolder, layout_of
from syncmill.sync.markdown import mentions
from syncmill.sync.records import USER, Entry, Source, State, digest
from syncmill.sync.repository import why_unsafe, writes_in_checkout
from syncmill.sync.scanner import SecretScanner
from syncmill.sync.targets import CANON, InstalledTarget, MemoryStore
from syncmill.system.text import name_some, path_name

_TEXT_MAX_BYTES = 1 << 20
_IMPORT_DEPTH = 5
_IMPORTABLE = (".md", ".markdown", ".mdc", ".txt", "")
# Text that tells the model who it is, or is a template for one tool to fill in.
_OF_ONE_TOOL = re.compile(r"\A(?:\s*#.*\n)*\s*You are\b|\$\{\w+\}")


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
        self._merges = Merges(disk)
        self._first_headings: dict[str, tuple[str, ...]] = {}
        self._folders: dict[tuple[str, str], StoreFolder] = {}
        """By its tool and path, each folder of a project's memories as it was gathered."""
        self.sources: dict[str, Source] = {}
        self.gathered: dict[str, Gathered] = {}
        self.loaded: defaultdict[str, set[str]] = defaultdict(set)
        """The ids of the entries that each target has without us."""
        self.readers: defaultdict[str, set[str]] = defaultdict(set)
        """By its real path, the targets that load each file."""
        self.withheld: dict[str, set[str]] = {}
        """By its source, the ids of the entries that stay in their file and are not shared."""
        self.notices: list[str] = []

    @property
    def entries(self) -> list[Entry]:
        """All the entries that are shared."""
        entries = []
        for name, gathered in self.gathered.items():
            withheld = self.withheld.get(name, ())
            entries += [entry for entry in gathered.entries if entry.id not in withheld]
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
            text = decode(content or b"")
            conflict = self._merges.fault_of(real, text)
            if conflict:
                return AgentFile(None, Parts(""), conflict)
            return AgentFile(content, split(text, last_digest))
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
            self._take_system_prompt(tool)
            self._take_inline_text(tool)
            for store in tool.target.stores:
                if store.project:
                    self._take_project_store(tool, store)
                    continue
                for path in self._find(tool, store.pattern):
                    self._take(tool, Context(path, tool.name, store.format), store)
        # Last, since a file that a tool falls back on is first of all its owner's.
        for tool in tools:
            self._take_fallback(tool, tools)
            if tool.setup.is_broken:
                self._keep_earlier_sources(tool)

    def _keep_earlier_sources(self, tool: InstalledTarget) -> None:
        """Go on sharing what a tool's settings led to before they broke, since nobody deleted that."""
        for name, source in self._state.sources.items():
            if source.origin != tool.name or name in self.gathered:
                continue
            if not os.path.isabs(name) or self._disk.exists(name):
                self.add(name, source)
                self.readers[name].add(tool.name)
                self.loaded[tool.name].update(entry.id for entry in source.entries)

    def _take_system_prompt(self, tool: InstalledTarget) -> None:
        """Gather the file that replaces a tool's built-in instructions, if it has rules that suit any agent."""
        path = tool.setup.system_prompt
        if not path:
            return
        if _OF_ONE_TOOL.search(self.file(path).parts.outside):
            self.notices.append(f"left in {self._disk.short(path)}: a system prompt that is written for {tool.name}")
        else:
            self._take(tool, Context(path, tool.name, "rules"))

    def _take_inline_text(self, tool: InstalledTarget) -> None:
        """Gather the instructions that are the value of a setting, less any block of ours."""
        inline = tool.setup.inline
        if not inline or matches(self._disk, inline.file, self._settings.skip_files):
            return
        name = f"{inline.key} in {self._disk.short(inline.file)}"
        source = self._state.sources.get(path_name(name))
        if tool.name not in self._frozen:
            try:
                text = split(inline.text).outside.rstrip("\n")
                source = self.parse(text, Context(inline.file, tool.name, "rules"), source)
            except Damaged as fault:
                self.notices.append(f"skipped {name}: {fault}")
        if source:
            self.add(name, source)
            self.readers[name].add(tool.name)
            self.loaded[tool.name].update(entry.id for entry in source.entries)

    def _take_fallback(self, tool: InstalledTarget, tools: Sequence[InstalledTarget]) -> None:
        """Gather what a tool loads for want of its own file. Once that is there for our block, the block carries it.

        Unless Claude loads it too, the text is for this tool alone.
        """
        path = tool.setup.fallback
        usual = os.path.join(tool.directory, tool.target.file)
        written = self._state.written.get(os.path.realpath(usual))
        is_only_ours = bool(written and written.created) and not self.file(usual).parts.outside.strip()
        if not path or (self._disk.exists(usual) and not is_only_ours):
            return
        if any(other.name == "claude" for other in tools):
            self._take(tool, Context(path, tool.name, "rules", only=(tool.name,)), is_loaded=False)
        elif self.file(path).parts.outside.strip():
            fallback = self._disk.short(path)
            self.notices.append(f"{tool.name} stops loading {fallback}, which is skipped, once it has a block")

    def gather_archive(self, skipped: Collection[str]) -> None:
        """Gather the files that `compact` took from their agents."""
        for path, source in self._state.archived.items():
            if source.origin not in skipped and self._disk.exists(path):
                self.add(path, source)

    def gather_project_files(self, tools: Sequence[InstalledTarget]) -> None:
        """Gather the tools' private files inside each project that has been found so far."""
        # A project that only its notes have shown may keep its memory elsewhere, or share another's.
        for tool in tools:
            for store in tool.target.stores:
                if store.project and tool.setup.memory_in:
                    self._take_project_store(tool, store)
            self.notices += tool.setup.notices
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

    def _take_project_store(self, tool: InstalledTarget, store: MemoryStore) -> None:
        """Gather each folder of a store, unless it has been gathered for the same projects."""
        for folder in self._projects.stores.folders(tool, store):
            earlier = self._folders.get((tool.name, folder.path))
            if folder == earlier:
                continue
            self._folders[tool.name, folder.path] = folder
            for path in self._disk.find(folder.path, layout_of(tool, store).files):
                real = os.path.realpath(path)
                if earlier:
                    self.gathered.pop(real, None)
                    self.sources.pop(real, None)
                if folder.project == SKIPPED_PROJECT:
                    continue
                self._take(tool, Context(path, tool.name, store.format, folder.project), store)
                if folder.is_for_all and real in self.gathered:
                    self.loaded[tool.name].update(entry.id for entry in self.gathered[real].entries)

    def _take(
        self,
        tool: InstalledTarget,
        context: Context,
        store: MemoryStore | None = None,
        importers: tuple[str, ...] = (),
        *,
        is_loaded: bool = True,
    ) -> None:
        """Gather one file and what it imports, and note that the tool loads them."""
        real = os.path.realpath(context.path)
        if any(matches(self._disk, path, self._settings.skip_files) for path in {context.path, real}):
            return
        if not store and tool.setup.is_excluded(context.path):
            return
        if real in importers:
            return
        name = self._name_of(real, context)
        is_new = name not in self.gathered
        if is_new:
            source = self._source(tool, context, name)
            if source is None:
                return
            self.add(name, source, store)
        if not is_loaded:
            return

        self.readers[name].add(tool.name)
        # A fact about the user in one project's store is loaded only in that project.
        loaded = [entry.id for entry in self.gathered[name].entries if entry.project or not context.project]
        self.loaded[tool.name].update(loaded)

        is_repeated_import = bool(importers) and not is_new
        if is_repeated_import or len(importers) >= _IMPORT_DEPTH:
            return
        for imported in self.sources[name].imports:
            inherited = context._replace(
                path=imported.path, heading=imported.heading, rule=imported.rule, only=imported.only, skip=imported.skip
            )
            self._take(tool, inherited, importers=(*importers, real))

    def _name_of(self, real: str, context: Context) -> str:
        """Name a file's source: by its path, or, if it is read again under other headings, by those too."""
        if self._first_headings.setdefault(real, context.above) == context.above:
            return real
        return f"the import of {self._disk.short(real)} under {' / '.join(context.above) or 'no heading'}"

    def _source(self, tool: InstalledTarget, context: Context, name: str) -> Source | None:
        file = self.file(context.path)
        known = self._state.sources.get(path_name(name))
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
            reason = (
                "in a folder that projects share"
                if self._is_in_shared_folder(name)
                else "of a project that is not found"
            )
            self.notices.append(f"left in {folder}: facts {reason}")

    def _is_in_shared_folder(self, path: str) -> bool:
        shared = [os.path.realpath(folder.path) for folder in self._folders.values() if folder.is_shared]
        return any(path.startswith(f"{folder}/") for folder in shared)

    def _with_project(self, entry: Entry) -> Entry:
        """Replace the directory that an entry names with the project that it is in."""
        if entry.project == USER:
            return entry
        project = self._projects.of_directory(entry.project)
        return entry if project == entry.project else replace(entry, project=project)
