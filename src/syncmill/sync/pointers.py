"""The small files that have a tool load a channel, such as the manifest of Gemini's extension."""

import os
from contextlib import suppress

from syncmill.journal.journal import Drift
from syncmill.state.database import Database
from syncmill.sync.hidden import HiddenPaths, Replace
from syncmill.sync.records import load_part, save_part
from syncmill.sync.targets import Pointer
from syncmill.system.problem import Problem

_PART = "pointers"


class Pointers:
    """By the real path of its channel, each pointer that sync made. `replace_file` is the writer's."""

    def __init__(self, database: Database, hidden: HiddenPaths, replace_file: Replace) -> None:
        self._database = database
        self._hidden = hidden
        self._replace_file = replace_file
        self._made = load_part(database, _PART, dict[str, Pointer]) or {}

    def add(self, channel: str, pointer: Pointer) -> None:
        """Make a channel's pointer, unless it is there."""
        if not os.path.exists(pointer.file):
            self._hidden.add(pointer.file)
            self._made[channel] = pointer
            save_part(self._database, _PART, self._made)
            self._replace_file(pointer.file, None, pointer.text.encode())

    def remove(self, channel: str) -> None:
        """Remove a channel's pointer, unless the channel still has text or the user has changed the pointer."""
        if channel in self._made and not os.path.exists(channel):
            pointer = self._made.pop(channel)
            with suppress(Drift, Problem):
                self._replace_file(pointer.file, pointer.text.encode(), None)
            save_part(self._database, _PART, self._made)
