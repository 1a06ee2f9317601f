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

    def own_mode(self, path: str) -> int:
        """Return the mode that the user gave a file, as if we had not tightened it. Raises OSError."""
        mode = stat.S_IMODE(os.stat(path).st_mode)
        earlier = self._modes.get(path, mode)
        return earlier if mode == earlier & _OWNER else mode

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
        with suppress(OSError):
            os.chmod(path, self.own_mode(path))
        del self._modes[path]
        save_part(self._database, _PART, self._modes)
