"""The folders and settings files that sync made, which it removes again once they are empty."""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from syncmill.state.database import Database
from syncmill.sync.records import load_part, save_part

_PART = "made"


class Made:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._recorded = load_part(database, _PART, set[str]) or set()

    def __contains__(self, path: str) -> bool:
        return path in self._recorded

    def announce(self, paths: Collection[str]) -> None:
        """Before they are made, so that they are known whenever a kill comes."""
        self._record(self._recorded.union(paths))

    def remove_empty(self, folder: Path) -> None:
        """This one, and those above it."""
        for path in map(str, (folder, *folder.parents)):
            if path in self._recorded:
                with suppress(OSError):  # something is in it
                    os.rmdir(path)

    def forget_absent(self) -> None:
        """Anything of that name would be someone else's."""
        self._record({path for path in self._recorded if os.path.exists(path)})

    def _record(self, paths: set[str]) -> None:
        if paths != self._recorded:
            save_part(self._database, _PART, paths)
            self._recorded = paths
