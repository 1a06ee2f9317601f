"""Carrying out changes, in either direction and any number of times, with each file swapped in whole."""

import errno
import io
import os
import shutil
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from syncmill.journal.plan import Change, Content, is_directory, look, parents
from syncmill.system import debug, files
from syncmill.system.letter_case import respell, respelt


def same(one: Content | None, other: Content | None) -> bool:
    """True if two contents are equal, or are both directories, whatever their modes."""
    return one == other or (is_directory(one) and is_directory(other))


class Writer:
    """Writes changes under a root, taking each content from a directory that holds them by digest."""

    def __init__(self, root: Path, contents: Path) -> None:
        self._root = root
        self._contents = contents
        self._draft_name = f".syncmill-{contents.name}.tmp"
        self._respelt: dict[bytes, list[bytes]] = {}

    def _look(self, path: bytes) -> Content | None:
        return look(self._root, path, self._respelt)

    def _target(self, path: bytes) -> Path:
        return self._root / os.fsdecode(path)

    def write(self, changes: Sequence[Change]) -> Iterator[bytes]:
        """Make the changes, and yield each path that is skipped because someone else changed it."""
        self._respelt = respelt(change.path for change in changes)
        for change in reversed(changes):
            if change.before and _removes(change):
                found = self._look(change.path)
                if same(found, change.before):
                    self._remove(change)
                elif found and change.after is None:
                    yield change.path
        for change in changes:
            if change.after is None:
                continue
            found = self._look(change.path)
            if same(found, change.after):
                continue
            expected = None if _removes(change) else change.before
            has_parent = self._has_parent(change.path)
            written = found == expected and has_parent and self._put(change.path, change.after, expected)
            if not written:
                yield change.path
        for directory in {self._target(change.path).parent for change in changes}:
            with debug.ignoring("flushing a directory", OSError):  # it may be gone, and not every file system can
                files.flush(directory)

    def _has_parent(self, path: bytes) -> bool:
        directories = parents(path)
        return not directories or is_directory(self._look(directories[-1]))

    def _remove(self, change: Change) -> None:
        target = self._target(change.path)
        if not is_directory(change.before):
            target.unlink()
        # Leave the user's shell a directory to stand in.
        elif change.after or not target.samefile("."):
            try:
                target.rmdir()
            except OSError as error:
                if error.errno != errno.ENOTEMPTY:
                    raise

    def _put(self, path: bytes, content: Content, expected: Content | None) -> bool:
        """Put a content at a path. Return False if what is there is no longer what was expected."""
        target = self._target(path)
        if expected is None and path in self._respelt and os.path.lexists(target):
            return self._take_over(path, content)
        if content.kind == "directory":
            target.mkdir()
            inherited = target.stat().st_mode & stat.S_ISGID
            target.chmod(content.mode | inherited)
            return True
        draft = target.with_name(self._draft_name)
        source = self._contents / content.digest
        try:
            if content.kind == "link":
                os.symlink(source.read_bytes(), draft)
            else:
                os.close(os.open(draft, os.O_CREAT | os.O_EXCL, 0o600))
                shutil.copyfile(source, draft)
                files.flush(draft)
                with suppress(FileNotFoundError, PermissionError):
                    old = target.lstat()
                    os.chown(draft, old.st_uid, old.st_gid)
                draft.chmod(content.mode)
            return self._swap_in(draft, path, expected)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(target)) from None

    def _take_over(self, path: bytes, content: Content) -> bool:
        """Deal with the old spelling of a path, which is still there. Return False if it has to stay.

        A folder is left only by files that git ignores, and they move with it. A file was edited by someone.
        """
        if not (is_directory(content) and is_directory(look(self._root, path))):
            return False
        target = self._target(path)
        respell(target.with_name(self._target(self._respelt[path][0]).name), target)
        return True

    def _swap_in(self, draft: Path, path: bytes, expected: Content | None) -> bool:
        """Rename a draft over its path, unless that has changed.

        The draft took time to reach the disk, so look again; and carry over an append that comes later still.
        """
        target = self._target(path)
        replaces_a_file = expected is not None and expected.kind == "file" and target.is_file()
        with target.open("rb") if replaces_a_file else io.BytesIO() as old:
            old.seek(0, os.SEEK_END)
            if self._look(path) != expected:
                draft.unlink()
                return False
            draft.replace(target)
            appended = b""
            with suppress(FileNotFoundError):  # some FUSE file systems forget a replaced file, though it is open
                appended = old.read()
            if appended:
                with target.open("ab") as new:
                    new.write(appended)
        return True

    def remove_drafts(self, changes: Sequence[Change]) -> None:
        """Remove the drafts that an interrupted write has left."""
        for directory in {os.path.dirname(change.path) for change in changes}:
            draft = os.path.join(directory, self._draft_name.encode())
            if os.path.lexists(self._target(draft)):
                self._target(draft).unlink()


def _removes(change: Change) -> bool:
    """True if the old thing has to go first, which a rename cannot do for a directory."""
    return change.after is None or is_directory(change.before) != is_directory(change.after)
