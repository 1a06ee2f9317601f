"""Letting a command add entries to a folder in which it may not change everything, such as /tmp.

Landlock cannot give that right, and takes no new rule once the command runs. But a rule stays with its file. So spare
files and folders get their rules beforehand, and the supervisor moves one into place when the command asks for it.
"""

import errno
import fcntl
import os
import stat

from syncmill.system.sandbox.landlock import kernel, ledger
from syncmill.system.sandbox.landlock.options import Area
from syncmill.system.sandbox.landlock.request import Place
from syncmill.system.sandbox.landlock.ruleset import CONNECT, MAKE_SOCKET, WRITE, Ruleset

_TMP = os.path.realpath("/tmp")
_SPARES_OF_EACH_KIND = 32


class _Spares:
    """The unused files and folders for one shared folder. They lie in it, since a rename cannot leave a mount."""

    def __init__(self, folder: str, ruleset: Ruleset, ledger_path: str) -> None:
        # It is named and locked as `files.scratch_directory` would, which clears it from /tmp if we are killed.
        self._store = os.path.join(folder, f"syncmill-{os.urandom(6).hex()}")
        draft = f"{self._store}.new"
        os.mkdir(draft, 0o700)
        fcntl.flock(os.open(draft, os.O_RDONLY), fcntl.LOCK_SH)
        os.rename(draft, self._store)
        ledger.record(ledger_path, self._store, os.lstat(self._store).st_ino)
        self.files = [f"{self._store}/file-{number}" for number in range(_SPARES_OF_EACH_KIND)]
        self.folders = [f"{self._store}/folder-{number}" for number in range(_SPARES_OF_EACH_KIND)]
        for path in self.files:
            os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
        for path in self.folders:
            os.mkdir(path)
        for path in (*self.files, *self.folders):
            ruleset.allow(path, WRITE)

    def take_back(self, path: str) -> bool:
        """Make a spare of what the command wants removed, if nothing would notice. True if that was done."""
        status = os.lstat(path)
        spare = f"{self._store}/{status.st_ino}"
        if stat.S_ISDIR(status.st_mode) and not os.listdir(path):
            os.rename(path, spare)
            self.folders.insert(0, spare)
            return True
        if stat.S_ISREG(status.st_mode) and status.st_nlink == 1 and _is_unused(path):
            os.rename(path, spare)
            os.truncate(spare, 0)
            self.files.insert(0, spare)
            return True
        return False


def _is_unused(path: str) -> bool:
    """True if no process has a file open, which is when the kernel grants a lease on it."""
    try:
        with open(path, "r+b") as file:
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
    except OSError:
        return False
    return True


class SharedFolders:
    """/tmp, whose new entries end with the command, and the writable folders that hold something read-only."""

    def __init__(self, writable: Area, ruleset: Ruleset, ledger_path: str | None) -> None:
        self._writable = writable
        self._mixed = writable.mixed_folders()
        self._ledger = ledger_path or ""
        self._temporary: set[str] = set()
        self._spares: dict[str, _Spares] = {}
        if not ledger_path:
            return
        folders = self._mixed if _TMP in writable else {_TMP, *self._mixed}
        for folder in folders:
            try:
                self._spares[folder] = _Spares(folder, ruleset, ledger_path)
            except OSError:  # the user could not write there either
                continue
            # There are no spare sockets. The supervisor checks each use of these rights.
            ruleset.allow(folder, MAKE_SOCKET | CONNECT)

    def is_whole(self, folder: str) -> bool:
        """True if the command may change everything in a folder."""
        return folder in self._writable and folder not in self._mixed

    def is_vacant(self, place: Place) -> bool:
        """True if this is a free name in a shared folder."""
        return place.folder in self._spares and not os.path.lexists(place.pinned)

    def holds(self, place: Place) -> bool:
        """True if this is an entry of a shared folder that the command may remove or rename."""
        if place.folder not in self._spares or place.path in self._mixed:
            return False
        if place.folder in self._mixed:
            return place.path in self._writable
        return place.path in self._temporary

    def make(self, place: Place, mode: int, *, is_folder: bool) -> None:
        """Put a spare in a vacant place."""
        spares = self._spares[place.folder]
        unused = spares.folders if is_folder else spares.files
        if not unused:
            raise kernel.error(errno.EACCES)
        kernel.rename(unused[-1], place.pinned, kernel.RENAME_NOREPLACE)
        unused.pop()
        os.utime(place.pinned)
        os.chmod(place.pinned, mode)
        self.adopt(place, os.lstat(place.pinned).st_ino)

    def adopt(self, place: Place, inode: int) -> None:
        """Count a new entry as the command's own."""
        if place.folder in self._spares and place.folder not in self._mixed:
            ledger.record(self._ledger, place.path, inode)
            self._temporary.add(place.path)
            self._writable.verdicts[place.path] = True

    def remove(self, place: Place, *, is_folder: bool) -> None:
        """Remove an entry that the command holds, as `rmdir` or `unlink` would."""
        is_that_kind = stat.S_ISDIR(os.lstat(place.pinned).st_mode) == is_folder
        if not (is_that_kind and self._spares[place.folder].take_back(place.pinned)):
            remove = os.rmdir if is_folder else os.unlink
            remove(place.pinned)
        self.forget(place)

    def forget(self, place: Place) -> None:
        """Stop counting a name as the command's own, since another program may take it."""
        if place.path in self._temporary:
            ledger.record(self._ledger, place.path, ledger.GONE)
            self._temporary.remove(place.path)
            del self._writable.verdicts[place.path]
