"""One tracked file's repository block: which sources it has, what was edited in it, and what it should hold."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from syncmill.sync.block import Parts
from syncmill.sync.instructions.arrangement import arranged
from syncmill.sync.instructions.canon import lacking
from syncmill.sync.instructions.rendering import closing_heading
from syncmill.sync.records import Entry, plain
from syncmill.sync.scanned import KnownScanner
from syncmill.sync.tracked import part
from syncmill.sync.tracked.files import NotNow, TrackedFiles, label_of
from syncmill.sync.tracked.layout import NO_SOURCE, Layout, Part, write_body
from syncmill.sync.tracked.merge import marks_of
from syncmill.sync.tracked.part import Edits, Original
from syncmill.sync.tracked.versions import Versions, read_versions

Added = Callable[[str], Sequence[Entry]]
"""Gives what a source has beside its own text: what was typed into its block, or the rules of a shared folder."""


class _Merged(NamedTuple):
    original: Original
    lines: list[str]
    edits: Edits

    @property
    def shown(self) -> list[Entry]:
        return [entry for entry in self.original.entries if entry.id not in self.edits.deleted] + self.edits.typed


class TrackedBlock:
    """A repository block, from its file as it was read to the body that it should have.

    It names its sources and its tools, so a machine that has fewer of either writes the same bytes.
    """

    def __init__(self, files: TrackedFiles, path: str, old: Parts, tools: Iterable[str], scanner: KnownScanner) -> None:
        self.files = files
        self.path = path
        self.name = files.name_of(path)
        self.old = old
        self.displaced = ""
        """The text that moves to just below the block."""
        self._scanner = scanner
        self._versions = read_versions(files, self.name, old)
        self.tools = self._versions.layout.tools.union(tools)
        self.sources = set(self._versions.layout.parts)
        self._entries: dict[str, list[Entry]] = {}
        self._neighbours: dict[str, set[tuple[str, str]]] = {}
        self._imported = {self.name}
        self._unreadable = set[str]()
        self._parts: dict[str, _Merged] = {}
        for name in (self.name, *self.sources):
            self._read(name)

    def _read(self, name: str) -> None:
        self._entries[name] = []
        try:
            if name == self.name or (name != NO_SOURCE and self.files.holds(name)):
                reading = self.files.read(name, self.name)
                self._entries[name] = reading.entries
                self._neighbours[name] = reading.neighbours
                self._imported |= reading.names - {name}
        except NotNow:
            self._unreadable.add(name)

    @property
    def is_in_conflict(self) -> bool:
        return self._versions.is_in_conflict

    @property
    def must_wait(self) -> bool:
        """True if it cannot be written until a file can be read again, as in the middle of a merge."""
        return self.name in self._unreadable or (self.is_in_conflict and bool(self._unreadable))

    @property
    def origin(self) -> str:
        return min(self.tools, default="")

    def reads_the_same(self, name: str, gathered: Iterable[Entry]) -> bool:
        """True if the repository alone gives these entries as this machine gathered them.

        It does not if a file outside imports them, under a heading or a condition of its own.
        """
        with suppress(NotNow):
            entries = self.files.read(name, self.name).entries
            alone = {(entry.key, entry.only, entry.skip) for entry in entries}
            texts = {plain(entry.original or entry.text) for entry in entries}
            in_both = [entry for entry in gathered if plain(entry.original or entry.text) in texts]
            return all((entry.key, entry.only, entry.skip) in alone for entry in in_both)
        return False

    def add_source(self, name: str, added: Added, room: int) -> bool:
        """Add a source if it has anything new. Return False if the file has no room for that."""
        if name in self.sources or name in self._imported:
            return True
        self._read(name)
        said = {entry.id for source in (self.name, *self.sources) for entry in self._entries[source]}
        if not self._original(name, added, said).lines:
            return True
        self.sources.add(name)
        self.merge(added)
        if len(self.old.before + self.body + self.old.after) <= room:
            return True
        self.sources.remove(name)
        return False

    def drop_source(self, name: str) -> None:
        """Drop a source, unless someone's edit would go with it."""
        found = self._versions.layout.parts.get(name)
        if found and not self.is_in_conflict and marks_of(found.lines) == found.marks:
            self.sources.discard(name)

    def _original(self, name: str, added: Added, said: Collection[str]) -> Original:
        if name in self._unreadable:
            return part.as_last_given(self._versions.layout.parts.get(name, Part([], [])))
        entries = arranged(self._entries[name], added(name) if name != self.name else ())
        wanted = lacking([entry for entry in entries if self._is_for_its_tools(entry)], said)
        return part.rendered(wanted, self._neighbours.get(name, ()))

    def _is_for_its_tools(self, entry: Entry) -> bool:
        is_named = not entry.only or (bool(self.tools) and self.tools.issubset(entry.only))
        return is_named and self.tools.isdisjoint(entry.skip) and not entry.rule

    def merge(self, added: Added) -> None:
        """Bring each part up to its source, and read its edits. Nothing is said twice, or that the file itself says."""
        said = self.own
        self._parts = {}
        for name in sorted(self.sources):
            original = self._original(name, added, said)
            said.update(entry.id for entry in original.entries)
            if name in self._unreadable:
                self._set(name, original, self._versions.layout.parts[name].lines)
            else:
                self._set(name, original, self._versions.text(name, original))

    def _set(self, name: str, original: Original, lines: list[str]) -> None:
        self._parts[name] = _Merged(original, lines, part.edits_in(lines, original, self.origin, self._scanner))

    @property
    def typed(self) -> list[Entry]:
        return [entry for merged in self._parts.values() for entry in merged.edits.typed]

    @property
    def typed_as_own(self) -> list[Entry]:
        """What was typed here, under this file's label, as another repository block gets it."""
        return [replace(entry, headings=(label_of(self.name), *entry.headings[1:])) for entry in self.typed]

    @property
    def shown(self) -> dict[str, Entry]:
        return {entry.id: entry for merged in self._parts.values() for entry in merged.shown}

    @property
    def deleted(self) -> set[str]:
        return {entry_id for merged in self._parts.values() for entry_id in merged.edits.deleted} - self.shown.keys()

    @property
    def own(self) -> set[str]:
        """The ids of the entries in the file's own text."""
        return {entry.id for entry in self._entries[self.name]}

    def shown_as_read(self) -> set[str]:
        """Return the ids that the file itself showed, and that did not only now come from a source."""
        words = part.words_in([line for found in self._versions.layout.parts.values() for line in found.lines])
        return {entry_id for entry_id, entry in self.shown.items() if part.words_of(entry) in words}

    def edit(self, *, delete: Collection[str], restore: Collection[str]) -> None:
        """Make the edits that were made in other blocks. What was typed with a secret becomes `displaced`."""
        secrets = []
        for name, merged in list(self._parts.items()):
            original = merged.original
            lines = part.without_secret(merged.lines, original, merged.edits.secret)
            lines = part.without(lines, [entry for entry in merged.shown if entry.id in delete])
            missing = merged.edits.deleted.intersection(restore)
            lines = part.with_restored(lines, original, [entry for entry in original.entries if entry.id in missing])
            secrets.append(merged.edits.secret)
            if lines != merged.lines:
                self._set(name, original, lines)
        self.displaced = "\n\n".join(filter(None, secrets))

    def keep_typed(self, entries: Sequence[Entry]) -> None:
        """Start a new block with the lines that were typed into the one that the file had before."""
        lines = part.rendered(entries).lines
        self._versions = Versions(Layout(self.tools, {NO_SOURCE: Part(lines, [])}))
        self._set(NO_SOURCE, Original([], []), lines)

    @property
    def body(self) -> str:
        after = f"\n{self.displaced}\n{self.old.after}" if self.displaced else self.old.after
        return write_body(Layout(self.tools, self._laid_out()), closing_heading(self.old.before, after))

    def _laid_out(self) -> Mapping[str, Part]:
        parts = {}
        for name, merged in self._parts.items():
            if name in self._unreadable:
                parts[name] = Part(merged.lines, self._versions.layout.parts[name].marks)
            elif merged.lines or merged.original.lines or self.files.tracks(name):
                parts[name] = Part(merged.lines, marks_of(merged.original.lines))
        return parts
