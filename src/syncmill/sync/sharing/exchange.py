"""Passing typed lines, deletions and memories to the shared folder, and taking in those of other machines."""

import os
import re
from collections.abc import Collection, Iterable

from msgspec.structs import replace

from syncmill.config.schema import SyncSettings
from syncmill.sync.disk import Disk
from syncmill.sync.instructions.gather import Gatherer
from syncmill.sync.instructions.identity import NOTES, UNFILED
from syncmill.sync.records import Entry, Sharing, Source, State, digest
from syncmill.sync.scanned import KnownScanner
from syncmill.sync.sharing.facts import ORIGIN, Facts, FileChange
from syncmill.sync.sharing.folder import named_folder, shared_folder
from syncmill.system.text import count

_MEMORIES = "shared memories"
"""The name of the source that the folder's memories make."""


def is_of_user(entry_id: str) -> bool:
    """True unless the id is of a project's entry, which has that project's path after its key."""
    return re.fullmatch(r"[0-9a-f]{16}", entry_id) is not None


class Exchange:
    """One plan's dealings with the shared folder. With no folder, it takes in nothing and sends nothing."""

    def __init__(self, disk: Disk, settings: SyncSettings, state: State, scanner: KnownScanner) -> None:
        self._disk = disk
        self._settings = settings
        self._state = state
        rules = shared_folder(disk, settings, "rules")
        memories = shared_folder(disk, settings, "memories")
        self.rules_folder = f"{rules}/rules" if rules else None
        self.rules = Facts(disk, f"{rules}/rules", scanner) if rules else None
        self._memories = Facts(disk, f"{memories}/memories", scanner, are_memories=True) if memories else None
        self.notices = [notice for facts in (self.rules, self._memories) if facts for notice in facts.notices]

        folder = rules or memories
        if folder and (folder != state.sharing.folder or not disk.names(folder)):
            # What a new or empty folder lacks was not taken out of it.
            state.sharing = replace(state.sharing, folder=folder, seen={})
        if settings.shared and not disk.is_directory(named_folder(disk, settings.shared)):
            self.notices.append(f"nothing is shared until the folder {settings.shared} is there")

    def gather_memories(self, gatherer: Gatherer) -> None:
        """Give the gatherer the other machines' memories. What cannot be read stays as it was."""
        if not self._settings.shared or "memories" not in self._settings.share:
            return
        known = self._state.sources.get(_MEMORIES)
        entries = list(known.entries) if known else []
        if self._memories:
            entries = [entry for entry in entries if entry.id in self._memories.unreadable]
            entries += [fact.entry for fact in self._memories.latest.values() if fact.entry]
        # This machine's own copy decides, also when it has just been removed.
        local = self._state.sharing.offered | {entry.id for entry in gatherer.entries}
        foreign = [entry for entry in entries if entry.id not in local]
        foreign.sort(key=lambda entry: (entry.headings, entry.leads, entry.text))
        if foreign:
            gatherer.add(_MEMORIES, Source(digest(repr(foreign)), ORIGIN, tuple(foreign)))

    def take_in(self) -> None:
        """Bring into the state what has changed in the folder since the last sync."""
        if not self.rules:
            return
        state = self._state
        seen = {entry_id: fact.signature for entry_id, fact in self.rules.latest.items()}
        seen |= {entry_id: old for entry_id, old in state.sharing.seen.items() if entry_id in self.rules.unreadable}
        typed = {entry.id: entry for entry in state.typed}
        news = {entry_id for entry_id, _ in seen.items() ^ state.sharing.seen.items()}
        for entry_id in news:
            event = self.rules.event_of(entry_id)
            if event != "written":
                typed.pop(entry_id, None)
            if event == "deleted":
                state.deleted.add(entry_id)
            elif event == "cleared":
                state.deleted.discard(entry_id)
        for entry in filter(None, (fact.entry for fact in self.rules.written())):
            local = typed.get(entry.id)
            if entry.id in news:
                # Our own copy knows the file that it was typed in, where `revert` leaves it.
                typed[entry.id] = replace(entry, origin=local.origin) if local else entry
            elif entry.id not in state.deleted:  # it leaves the state while the text that it was cut from is away
                typed.setdefault(entry.id, entry)
        state.typed = list(typed.values())
        state.sharing = replace(state.sharing, seen=seen)

    def changes(self, gathered: Iterable[Entry], dormant: Collection[str]) -> list[FileChange]:
        """Plan the files that tell other machines what has changed here."""
        own_memories = {
            entry.id: entry for entry in gathered if entry.is_memory and entry.is_general and entry.origin != ORIGIN
        }
        changes = self._rule_changes(self.rules, own_memories) if self.rules else []
        if self._memories:
            changes += self._memory_changes(self._memories, own_memories, dormant)
        if changes:
            folder = self._disk.short(self._state.sharing.folder)
            new_files = count(sum(change.old is None for change in changes), "new file")
            self.notices.append(f"{new_files} in {folder}, for you to commit")
        return changes

    def forget(self) -> None:
        """Drop all that came from the folder, which itself stays as it is for the other machines."""
        state = self._state
        state.typed = [entry for entry in state.typed if entry.origin != ORIGIN]
        state.sharing = Sharing(offered=state.sharing.offered)

    def _rule_changes(self, rules: Facts, own_memories: Collection[str]) -> list[FileChange]:
        state = self._state
        typed = [entry for entry in state.typed if not entry.project]
        private = [] if self._memories else [entry for entry in typed if self._repeats_memory(entry, own_memories)]
        if private:
            lines = count(len(private), "line")
            self.notices.append(f"not shared, since memories are not: {lines} that you typed among them")

        changes = []
        for entry in typed:
            if entry not in private:
                changes += rules.record(entry.id, "written", self._portable(entry))
        # Without its correction, the other machine would have neither version.
        stay = {entry.id for entry in typed} | {entry.replaces for entry in private}
        for entry_id in sorted(filter(is_of_user, state.deleted - stay)):
            changes += rules.record(entry_id, "deleted")
        for entry_id, fact in rules.latest.items():
            if fact.event == "deleted" and entry_id not in state.deleted and entry_id not in stay:
                changes += rules.record(entry_id, "cleared")
        return changes

    def _repeats_memory(self, entry: Entry, memories: Collection[str]) -> bool:
        """True if a typed entry corrects a memory or a fold, or stands under a memory's heading."""
        if entry.origin == ORIGIN:
            return False
        is_among_memories = any(heading.startswith("Memories from ") for heading in entry.headings[:1])
        return is_among_memories or entry.replaces in memories or entry.headings[:1] == (UNFILED,)

    def _memory_changes(self, facts: Facts, own: dict[str, Entry], dormant: Collection[str]) -> list[FileChange]:
        state = self._state
        wanted = {entry_id: entry for entry_id, entry in own.items() if entry_id not in state.deleted}
        changes = []
        for entry_id, entry in wanted.items():
            changes += facts.record(entry_id, "written", self._portable(entry))
        still_there = {entry_id for entry_id in state.sharing.offered if facts.event_of(entry_id) == "written"}
        for entry_id in sorted(still_there.difference(wanted, dormant)):
            changes += facts.record(entry_id, "cleared")
        state.sharing = replace(state.sharing, offered=frozenset(still_there.union(wanted)))
        return changes

    def _portable(self, entry: Entry) -> Entry:
        """Write this machine's home as `~`, and leave out a label that names a path outside it."""
        homes = sorted({self._disk.home, os.path.realpath(self._disk.home)}, key=len, reverse=True)
        home = re.compile(rf"(?<![\w/.-])(?:{'|'.join(map(re.escape, homes))})(?![\w-]|\.\w)")
        headings = [NOTES if heading.startswith("From /") else home.sub("~", heading) for heading in entry.headings]
        return replace(
            entry,
            text=home.sub("~", entry.text),
            headings=tuple(headings),
            leads=tuple(home.sub("~", lead) for lead in entry.leads),
        )
