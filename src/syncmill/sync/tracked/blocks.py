"""All the repository blocks of one plan, and how their edits and this machine's reach each other."""

import os
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from syncmill.sync.block import Damaged, Parts, split
from syncmill.sync.disk import Disk, Unreadable, decode
from syncmill.sync.exposure import Exposure
from syncmill.sync.instructions.arrangement import arranged
from syncmill.sync.instructions.audience import Audiences
from syncmill.sync.instructions.gather import Gatherer
from syncmill.sync.instructions.identity import NOTES
from syncmill.sync.instructions.outputs import Update
from syncmill.sync.records import Entry, State, Written, digest, plain
from syncmill.sync.scanned import KnownScanner
from syncmill.sync.sharing.facts import ORIGIN, Facts
from syncmill.sync.targets import InstalledTarget
from syncmill.sync.tracked import part
from syncmill.sync.tracked.block import TrackedBlock
from syncmill.sync.tracked.files import TrackedFiles, label_of
from syncmill.sync.tracked.layout import read_body
from syncmill.sync.work_trees import Repository

_SIGNS = "+-="
"""Starts the marks of each field of a `_Seen`."""


class _Seen(NamedTuple):
    """How a block stood when this machine last kept it up. Only what differs from that is news.

    It is stored as the marks of the block's record, so it is saved if and only if the block is written.
    """

    typed: set[str]
    deleted: set[str]
    sources: set[str]
    """The digests of the names of those that this machine gathered."""

    @classmethod
    def of(cls, written: Written | None) -> "_Seen":
        marks = written.marks.split() if written else []
        return cls(*({mark[1:] for mark in marks if mark[0] == sign} for sign in _SIGNS))

    @property
    def marks(self) -> str:
        return " ".join(sign + value for sign, values in zip(_SIGNS, self, strict=True) for value in sorted(values))


class RepositoryBlocks:
    """Finds the repository blocks that concern this machine, takes in their edits, and plans their updates."""

    def __init__(self, disk: Disk, exposure: Exposure, state: State, gatherer: Gatherer, scanner: KnownScanner) -> None:
        self._disk = disk
        self._exposure = exposure
        self._state = state
        self._gatherer = gatherer
        self._scanner = scanner
        self._audiences = Audiences(disk, state, gatherer)
        self._files: dict[Repository, TrackedFiles] = {}
        self._readers: dict[str, list[InstalledTarget]] = {}
        self._typed: dict[str, list[Entry]] = {}
        self._folders: dict[str, list[Entry]] = {}
        self._withdrawn = set[str]()
        self._moving: dict[str, list[Entry]] = {}
        self.blocks: dict[str, TrackedBlock] = {}
        """By the real path of each one's file."""
        self.source_repositories: list[TrackedFiles] = []
        """Those that track any of this machine's sources."""
        self.notices: list[str] = []

    def read(
        self,
        tools: Sequence[InstalledTarget],
        without_channel: Collection[str],
        rules_folder: str | None,
        skipped: Collection[str],
    ) -> None:
        """Read the blocks that are there, and start one for each tool that is named in `without_channel`."""
        sources = [path for path, found in self._gatherer.gathered.items() if os.path.isabs(path) and not found.store]
        for tool in tools:
            self._readers.setdefault(os.path.realpath(tool.file), []).append(tool)
        for path, readers in self._readers.items():
            is_wanted = any(tool.name in without_channel for tool in readers)
            if is_wanted or self._parts_of(path).is_repository_block:
                self._open(path)
        self._open_others(sources, skipped)

        for block in self.blocks.values():
            # A source goes once, when this machine stops gathering it. Another that still does will put it back.
            no_longer_gathered = self._seen(block).sources - self._gathered_sources(block)
            for name in [name for name in block.sources if digest(name) in no_longer_gathered]:
                block.drop_source(name)
            block.merge(partial(self._added, block))
        self._typed = {path: block.typed_as_own for path, block in self.blocks.items()}
        for block in self.blocks.values():
            self._add_sources(block, sources, rules_folder)
            block.merge(partial(self._added, block))

    def _files_of(self, repository: Repository) -> TrackedFiles:
        if repository not in self._files:
            self._files[repository] = TrackedFiles(repository, self._disk, self._gatherer, self._scanner)
        return self._files[repository]

    def _parts_of(self, path: str) -> Parts:
        """Cut a file around its block, also while its own text is in conflict: what was typed there still counts."""
        file = self._gatherer.file(path)
        if file.fault:
            with suppress(Unreadable, Damaged):
                return split(decode(self._disk.read(path) or b""))
        return file.parts

    def _open(self, path: str) -> None:
        standing = self._exposure.of(path)
        parts = self._parts_of(path)
        is_readable = parts.is_repository_block or not self._gatherer.file(path).fault
        if standing.is_exposed and standing.repository and is_readable and path not in self.blocks:
            tools = [tool.name for tool in self._readers.get(path, ())]
            self.blocks[path] = TrackedBlock(self._files_of(standing.repository), path, parts, tools, self._scanner)

    def take_in_untracked(self) -> dict[str, str]:
        """Take in what was typed into each repository block that has left its repository, as a copy does.

        A private block takes its place. Return, by path, the typed text that has a secret.
        """
        displaced: dict[str, str] = {}
        for path, (tool, *_) in self._readers.items():
            parts = self._gatherer.file(path).parts
            if path in self.blocks or not parts.is_repository_block:
                continue
            for found in read_body(parts.body).parts.values():
                edits = part.edits_in(found.lines, part.as_last_given(found), tool.name, self._scanner)
                known = {entry.id for entry in self._state.typed}
                typed = [replace(entry, stands_for=()) for entry in edits.typed if entry.id not in known]
                self._state.typed = [*self._state.typed, *typed]
                if edits.secret:
                    displaced[path] = f"{displaced.get(path, '')}\n\n{edits.secret}".strip()
        return displaced

    def _open_others(self, sources: Collection[str], skipped: Collection[str]) -> None:
        """Open the blocks of the tools that only other machines have, where they hold one of this machine's sources."""
        standings = [self._exposure.of(path) for path in sorted(sources) if os.path.isabs(path)]
        repositories = {standing.repository for standing in standings if standing.is_tracked and standing.repository}
        self.source_repositories = [self._files_of(repository) for repository in sorted(repositories)]
        for files in self.source_repositories:
            for path in map(files.path_of, files.with_blocks()):
                parts = self._parts_of(path)
                if path in self.blocks or not parts.is_repository_block:
                    continue
                block = TrackedBlock(files, path, parts, (), self._scanner)
                has_our_source = any(files.path_of(name) in sources for name in (block.name, *block.sources))
                if has_our_source and block.tools.isdisjoint(skipped):
                    self.blocks[path] = block

    def _added(self, block: TrackedBlock, name: str) -> list[Entry]:
        path = block.files.path_of(name)
        entries = self._typed.get(path, []) if block.files.holds(name) else self._shared_rules(block.files, name)
        return [entry for entry in entries if entry.id not in self._withdrawn]

    def _shared_rules(self, files: TrackedFiles, name: str) -> list[Entry]:
        """Read the rules of a shared folder, as far as the repository holds their files."""
        path = files.path_of(name)
        if not files.tracks_below(name):
            return []
        if path not in self._folders:
            facts = Facts(self._disk, path, self._scanner).written()
            self._folders[path] = [fact.entry for fact in facts if fact.entry and files.holds(files.name_of(fact.path))]
        return self._folders[path]

    def _add_sources(self, block: TrackedBlock, sources: Sequence[str], rules_folder: str | None) -> None:
        readers = self._readers.get(block.path, [])
        room = min((tool.target.max_characters or sys.maxsize for tool in readers), default=sys.maxsize)
        names = list(self._new_sources(block, sources, readers))
        if rules_folder and block.files.tracks_below(block.files.name_of(rules_folder)):
            names.append(block.files.name_of(rules_folder))
        for name in names:
            if not block.add_source(name, partial(self._added, block), room):
                self.notices.append(f"{block.origin} has no room in {self._disk.short(block.path)} for {name}")

    def _new_sources(
        self, block: TrackedBlock, sources: Sequence[str], readers: Sequence[InstalledTarget]
    ) -> Iterator[str]:
        """Yield the files of this machine that the block may hold.

        Only a machine that has one of its tools knows which files that tool loads anyway.
        """
        own = self._ids_in(block.path)
        for path in dict.fromkeys([*sources, *self.blocks]) if readers else ():
            name = block.files.name_of(path)
            if name in block.sources or not block.files.holds(name):
                continue
            other = self._ids_in(path) - own
            is_loaded = bool(other) and any(other <= self._gatherer.loaded[tool.name] for tool in readers)
            gathered = self._gatherer.gathered.get(path)
            written = [entry for entry in gathered.entries if not entry.is_memory] if gathered else []
            if not is_loaded and not any(entry.project for entry in written) and block.reads_the_same(name, written):
                yield name

    def _ids_in(self, path: str) -> set[str]:
        gathered = self._gatherer.gathered.get(path)
        return {entry.id for entry in gathered.entries} if gathered else set()

    def _gathered_sources(self, block: TrackedBlock) -> set[str]:
        return {digest(name) for name in block.sources if block.files.path_of(name) in self._gatherer.gathered}

    def _seen(self, block: TrackedBlock) -> _Seen:
        return _Seen.of(self._state.written.get(block.path) if block.old.is_repository_block else None)

    def take_in(self) -> None:
        """Bring into the state what was deleted from the blocks, or written again, since the last sync."""
        deleted = set[str]()
        written_again = set[str]()
        for block in self.blocks.values():
            seen = self._seen(block)
            typed_here = {entry.id for entry in block.typed}
            deleted |= block.deleted - seen.deleted
            written_again |= (typed_here - seen.typed) | (seen.deleted & block.shown_as_read())
        state = self._state
        state.deleted = (state.deleted - written_again) | deleted
        state.typed = [entry for entry in state.typed if entry.id not in deleted]

        # A block that holds a typed line decides on it from now on.
        words = {part.words_of(entry) for block in self.blocks.values() for entry in block.typed}
        held = {entry.id for entry in self._typed_elsewhere() if part.words_of(entry) in words} if words else set()
        state.typed = [entry for entry in state.typed if entry.id not in held]

    def _typed_elsewhere(self) -> list[Entry]:
        """List what was typed into this machine's other blocks, each with its context."""
        entries = arranged(self._gatherer.entries, self._state.typed)
        return [entry for entry in entries if entry.is_typed and entry.is_general and entry.origin != ORIGIN]

    def keep_former_typing(self) -> None:
        """Move into each new block the typed lines that its file's former block had, as the repository has them."""
        state = self._state
        for path, block in self.blocks.items():
            if block.old.is_repository_block or not block.old.block:
                continue
            body = plain(block.old.body)
            titles = {title for entry in block.shown.values() for title in entry.headings}
            kept = []
            for entry in self._typed_elsewhere():
                texts = (*entry.headings[1:], *entry.leads, entry.text)
                if all(text in titles or plain(text) in body for text in texts):
                    kept.append(replace(entry, headings=(NOTES, *entry.headings[1:])))
            block.keep_typed(kept)
            self._typed[path] = block.typed_as_own
            moved = {entry.id for entry in kept}
            self._moving[path] = [entry for entry in state.typed if entry.id in moved]
            state.typed = [entry for entry in state.typed if entry.id not in moved]

    @property
    def deleted(self) -> set[str]:
        return {entry_id for block in self.blocks.values() for entry_id in block.deleted}

    def with_typed(self, gathered: Sequence[Entry]) -> list[Entry]:
        """Put what was typed into the blocks among the gathered entries, since a file holds it as it does them."""
        labels = {}
        for block in self.blocks.values():
            for name in block.sources:
                source = self._gatherer.gathered.get(block.files.path_of(name))
                if source and source.entries:
                    labels[label_of(name)] = source.entries[0].headings[0]
        typed = []
        for block in self.blocks.values():
            for entry in block.typed:
                label, *titles = entry.headings
                if entry.id not in self._state.deleted:
                    typed.append(replace(entry, headings=(labels.get(label, label), *titles)))
        return arranged(gathered, typed) if typed else list(gathered)

    def plan(self, written_to: Collection[str] | None) -> list[Update]:
        """Make this machine's deletions in the blocks, and list their updates.

        With `written_to`, only the blocks of those tools are updated.
        """
        state = self._state
        unshared = state.deleted.union(*self._gatherer.withheld.values())
        self._withdrawn = unshared - {entry.id for entry in state.typed}
        updates = []
        for path, block in self.blocks.items():
            block.merge(partial(self._added, block))
            update = self._update(block)
            readers = [tool.name for tool in self._readers.get(path, ())]
            if block.must_wait:
                self.notices.append(f"the block of {self._disk.short(path)} waits until its sources can be read")
            elif written_to is None or set(readers).intersection(written_to):
                self._tell_of(block, update)
                updates.append(update)
        # A write may fail, so the lines that move into a block stay in the state until it is done.
        state.typed += [entry for entries in self._moving.values() for entry in entries]
        return updates

    def note_written(self, path: str) -> None:
        """Drop from the state the typed lines that this file's new block now holds."""
        moved = self._moving.pop(path, [])
        self._state.typed = [entry for entry in self._state.typed if entry not in moved]

    def _update(self, block: TrackedBlock) -> Update:
        state = self._state
        shown = block.shown
        # A line stays where its correction cannot follow, or other machines would have neither.
        in_file = block.own.union(shown, block.deleted)
        corrected = {entry.replaces for entry in state.typed if entry.id not in in_file}
        to_delete = (self._withdrawn - corrected) & shown.keys()
        block.edit(delete=to_delete, restore=block.deleted - self._withdrawn)

        absent = (self._seen(block).deleted | to_delete) & self._withdrawn
        deleted = block.deleted | (absent - block.shown.keys())
        seen = _Seen({entry.id for entry in block.typed}, deleted, self._gathered_sources(block))
        body = block.body
        # Another machine added the block, after a blank line.
        unknown = Written("", padding=int(block.old.before.endswith(("\n\n", "\n\r\n")) and bool(block.old.block)))
        recorded = state.written.get(block.path, unknown)
        written = replace(recorded, target=block.origin, digest=digest(body), marks=seen.marks)
        readers = self._readers.get(block.path)
        preamble = readers[0].target.preamble if readers else ""
        gathered = [entry for entry in self._gatherer.entries if entry.id in shown]
        must_tighten = bool(body) and self._audiences.would_widen(block.path, gathered)
        return Update(block.path, block.old, body, written, block.displaced, preamble, must_tighten=must_tighten)

    def _tell_of(self, block: TrackedBlock, update: Update) -> None:
        path = self._disk.short(block.path)
        if update.displaced:
            self.notices.append(f"held back a secret typed into the block of {path}; it moves below the block")
        if update.must_tighten:
            self.notices.append(f"{path} becomes readable by you alone, since it gets text from a private file")
        if block.is_in_conflict:
            self.notices.append(f"the conflict in the block of {path} is resolved with both sides' edits; `git add` it")

    @property
    def carried(self) -> dict[str, set[str]]:
        """By the name of each tool, the ids of the entries that it gets through a repository block."""
        carried: dict[str, set[str]] = {}
        for path, block in self.blocks.items():
            carried |= {tool.name: set(block.shown) for tool in self._readers.get(path, ())}
        return carried

    def typed_only_in(self, path: str, known: Collection[Entry]) -> list[Entry]:
        """List the new words that were typed into a file's block, less the `known` entries."""
        known_words = {plain(entry.text) for entry in known}
        typed = self.blocks[path].typed if path in self.blocks else []
        # A lead-in is written with what it introduces.
        known_words.update(plain(lead) for entry in typed for lead in entry.leads)
        return [entry for entry in typed if not entry.stands_for and plain(entry.text) not in known_words]
