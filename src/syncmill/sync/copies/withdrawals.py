"""Making a deletion stick. Text that a person takes out of one file is withdrawn: its copies are no longer shared."""

import os
from collections import Counter, defaultdict

from syncmill.sync.copies.statements import OwnFile, own_files, statement_of, words_of
from syncmill.sync.disk import Disk
from syncmill.sync.instructions.gather import Gatherer
from syncmill.sync.records import Entry, Reading, State, plain
from syncmill.system.text import name_some, one_line, path_name


class Withdrawals:
    """Compares each file with what it last said, and keeps the withdrawn text out of the gathered entries."""

    def __init__(self, disk: Disk, state: State, gatherer: Gatherer) -> None:
        self._disk = disk
        self._state = state
        self._gatherer = gatherer
        self._files = {path_name(path): file for path, file in own_files(gatherer).items()}
        self._deleted_before = set(state.deleted)

    def track(self) -> None:
        """Take the files' changes into the state, and have the gatherer withhold what is withdrawn."""
        state = self._state
        removed: dict[str, str] = {}
        written = set[str]()
        readings = {name: Reading(reading.statements, is_away=True) for name, reading in state.readings.items()}
        for name, file in self._files.items():
            # An empty file is as likely an accident as a decision, so it counts as absent.
            if not (file.statements or self._has_text(file)):
                continue
            last = state.readings.get(name) or self._reading_from_source(name, file)
            removed |= dict.fromkeys(self._removed_from(file, last), name)
            written |= file.statements - last.statements
            readings[name] = Reading(file.statements)

        held = Counter(statement for reading in readings.values() for statement in reading.statements)
        state.withdrawn = {
            statement: name
            for statement, name in (state.withdrawn | removed).items()
            if statement in held and statement not in written
        }
        # An absent file is remembered only for as long as it could come back as a copy.
        state.readings = {
            name: reading
            for name, reading in readings.items()
            if not reading.is_away or any(held[said] > 1 or said in state.withdrawn for said in reading.statements)
        }
        for file in self._files.values():
            self._gatherer.withheld[file.path] = {entry.id for said, entry in file.entries if said in state.withdrawn}

    def _reading_from_source(self, name: str, file: OwnFile) -> Reading:
        """Work out what a file said from its entries at the last sync, for a state that has no readings yet.

        Such entries lack their context, so they are known by their words and the name of their section.
        """
        source = self._state.sources.get(name)
        if not source:
            return Reading()
        had = {words_of(entry) for entry in source.entries}
        kept = {said for said, entry in file.entries if words_of(entry) in had}
        gone = had - {words_of(entry) for _, entry in file.entries}
        sections = {entry.heading for entry in source.entries if words_of(entry) in gone}
        for other in self._files.values() if gone else ():
            for said, entry in other.entries:
                section = " / ".join(entry.headings[2:])
                is_in_place = entry.heading in sections or section in sections or len(entry.headings) == 1
                if is_in_place and words_of(entry) in gone:
                    kept.add(said)
        return Reading(frozenset(kept))

    def _has_text(self, file: OwnFile) -> bool:
        return os.path.isabs(file.path) and bool(self._gatherer.file(file.path).parts.outside.strip())

    def _removed_from(self, file: OwnFile, last: Reading) -> frozenset[str]:
        removed = last.statements - file.statements
        is_fresh_start = last.is_away and 2 * len(removed) > len(last.statements)
        if not removed or is_fresh_start:
            return frozenset()
        # A person who removes what the same tool also loads from another file is only tidying up.
        others = [other for other in self._files.values() if other.readers >= file.readers]
        return removed.difference(*(other.statements for other in others))

    def notices(self) -> list[str]:
        """Name each file that still has withdrawn text, and the cure. Call it once the blocks' edits are taken in."""
        return [*self._of_withdrawn_text(), *self._of_edited_blocks()]

    def _of_edited_blocks(self) -> list[str]:
        """Name, once, each file that has the original of what was just changed or deleted in a block."""
        deleted = self._state.deleted - self._deleted_before
        typed = {words_of(entry) for entry in self._state.typed}
        notices = []
        for file in self._files.values() if deleted else ():
            entries = [entry for _, entry in file.entries if entry.id in deleted and words_of(entry) not in typed]
            if entries:
                notices.append(
                    f"{self._disk.short(file.path)} still has what you changed or removed in a block: "
                    f"{_quoted(entries)}; its own agent goes on reading that until you change it there"
                )
        return notices

    def _of_withdrawn_text(self) -> list[str]:
        if not self._state.withdrawn:
            return []
        typed_again = {statement_of(entry) for entry in self._state.typed}
        left: defaultdict[tuple[str, str], list[Entry]] = defaultdict(list)
        for file in self._files.values():
            for statement, entry in file.entries:
                if statement in self._state.withdrawn and statement not in typed_again:
                    left[file.path, self._state.withdrawn[statement]].append(entry)
        return [self._notice(path, edited, entries) for (path, edited), entries in left.items()]

    def _notice(self, path: str, edited: str, entries: list[Entry]) -> str:
        short = self._disk.short
        notice = f"{short(path)} still has what you changed or removed in {short(edited)}: {_quoted(entries)}"
        cure = "remove it there"
        if edited in self._files:
            cure += f", or run `syncmill sync source {self._gatherer.sources[self._files[edited].path].origin}`"
        return f"{notice} (not shared); {cure}"


def _quoted(entries: list[Entry]) -> str:
    return name_some([f'"{one_line(plain(entry.text), 50)}"' for entry in entries], 3)
