"""Who can read a text besides its owner. A block gives it no reader that its source does not have."""

import os
import stat
from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path

from syncmill.state.project import open_database
from syncmill.sync.disk import Disk
from syncmill.sync.instructions.gather import Gatherer
from syncmill.sync.modes import TightenedModes
from syncmill.sync.records import Entry, State

_EVERYONE = stat.S_IRGRP | stat.S_IROTH
_NOBODY = 0


class Audiences:
    """Finds the readers of files and entries, as the read bits of the group and of others."""

    def __init__(self, disk: Disk, state: State, gatherer: Gatherer) -> None:
        self._disk = disk
        self._state = state
        self._gatherer = gatherer
        self._home = Path(os.path.realpath(disk.home))
        self._modes = TightenedModes(open_database())
        self._of_source = cache(self._find_of_source)
        self._of_folder = cache(self._find_of_folder)

    def would_widen(self, path: str, entries: Sequence[Entry]) -> bool:
        """True if someone who can read this file cannot read the source of one of these entries."""
        try:
            readers = os.stat(path).st_mode & self._of_folder(Path(path).parent)
        except OSError:  # a new file is made private
            return False
        return bool(readers) and any(readers & ~self._of_entry(entry) for entry in entries)

    def _of_entry(self, entry: Entry) -> int:
        if not entry.is_typed:
            return self._of_gathered.get(entry.id, _NOBODY)
        readers = _NOBODY
        for path, written in self._state.written.items():
            if (written.target, written.project, written.rule) == (entry.origin, entry.project, entry.rule):
                # The mode of a file that we made was not the user's choice.
                readers |= _EVERYONE if written.created else self._of_source(path)
        # A correction may keep most of what it corrects.
        return readers & self._of_gathered.get(entry.replaces, _EVERYONE)

    @cached_property
    def _of_gathered(self) -> dict[str, int]:
        """By id, the readers of each entry's sources. Notes, and what a model wrote, are only in the private state."""
        readers: dict[str, int] = {}
        for name, gathered in self._gatherer.gathered.items():
            of_source = self._of_source(name) if os.path.isabs(name) else _NOBODY
            for entry in gathered.entries:
                is_published = entry.origin.startswith("pack-")
                readers[entry.id] = readers.get(entry.id, _NOBODY) | (_EVERYONE if is_published else of_source)
        return readers

    def _find_of_source(self, path: str) -> int:
        """Find who may read a file's own text. A mode that we tightened for our block says nothing about that."""
        try:
            return self._modes.own_mode(path) & self._of_folder(Path(path).parent)
        except OSError:
            return _NOBODY

    def _find_of_folder(self, folder: Path) -> int:
        """Find who can enter a folder. The home's own mode does not count: it says nothing about one file in it."""
        if self._home.is_relative_to(folder):
            return _EVERYONE
        self._disk.is_directory(str(folder))  # for the stamp
        can_enter = os.stat(folder).st_mode & (stat.S_IXGRP | stat.S_IXOTH)
        return can_enter << 2 & self._of_folder(folder.parent)
