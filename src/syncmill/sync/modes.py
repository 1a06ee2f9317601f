"""The modes that sync has tightened, so that it can give them back."""

import os
import stat
from contextlib import suppress

from syncmill.state.database import Database
from syncmill.sync.records import load_part, save_part

_PART = "modes"
_OWNER = stat.S_IRWXU


class TightenedModes:
    """By its real path, the mode that each file had before private text went into it."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._modes = load_part(database, _PART, dict[str, int]) or {}

    @property
    def paths(self) -> list[str]:
        return list(self._modes)

    def tighten(self, path: str) -> None:
        """Leave a file to its owner alone. Raises OSError."""
        mode = stat.S_IMODE(os.stat(path).st_mode)
        self._modes[path] = mode
        save_part(self._database, _PART, self._modes)
        os.chmod(path, mode & _OWNER)

    def restore(self, path: str) -> None:
        """Give a file its mode back, unless the user has chosen another since."""
        if path not in self._modes:
            return
        mode = self._modes.pop(path)
        with suppress(OSError):
            if stat.S_IMODE(os.stat(path).st_mode) == mode & _OWNER:
                os.chmod(path, mode)
        save_part(self._database, _PART, self._modes)
