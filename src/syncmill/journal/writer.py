"""Carrying out changes, in either direction and any number of times, with each file swapped in whole."""

import errno
import io
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from syncmill.journal.plan import Change, Content, is_directory, look, parents
from syncmill.system import files


def same(one: Content | None, other: Content | None) -> bool:
    return one == other or (is_directory(one) and is_directory(other))


class Writer:
    def __init__(self, root: Path, contents: Path) -> None:
        self._root, self._contents = root, contents
        self._draft_name = f".syncmill-{contents.name}.tmp"

    def _target(self, path: bytes) -> Path:
        return self._root / os.fsdecode(path)

    def write(self, changes: Sequence[Change]) -> Iterator[bytes]:
        """Make the changes, and yield each path that is skipped because someone else changed it."""
        for change in reversed(changes):
            if change.before and _removes(change):
                found = look(self._root, change.path)
                if same(found, change.before):
                    self._remove(change)
                elif found and change.after is None:
                    yield change.path
        for change in changes:
            if change.after and not same(found := look(self._root, change.path), change.after):
                expected = None if _removes(change) else change.before
                has_parent = all(is_directory(look(self._root, up)) for up in parents(change.path)[-1:])
                if not (found == expected and has_parent and self._put(change.path, change.after, expected)):
                    yield change.path
        for directory in {self._target(change.path).parent for change in changes}:
            with suppress(OSError):  # it may be gone, and not every file system can
                files.flush(directory)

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
        target = self._target(path)
        if content.kind == "directory":
            target.mkdir()
            target.chmod(content.mode | target.stat().st_mode & 0o2000)
            return True
        draft, source = target.with_name(self._draft_name), self._contents / content.digest
        try:
            if content.kind == "link":
                os.symlink(source.read_bytes(), draft)
            else:
                os.close(os.open(draft, os.O_CREAT | os.O_EXCL, 0o600))
                shutil.copyfile(source, draft)
                files.flush(draft)
                with suppress(FileNotFoundError, PermissionError):
                    os.chown(draft, (old := target.lstat()).st_uid, old.st_gid)
                draft.chmod(content.mode)
            return self._swap_in(draft, path, expected)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(target)) from None

    def _swap_in(self, draft: Path, path: bytes, expected: Content | None) -> bool:
        """The draft took time to reach the disk, so look again; and carry over an append that comes later still."""
        target = self._target(path)
        with target.open("rb") if expected and expected.kind == "file" and target.is_file() else io.BytesIO() as old:
            old.seek(0, os.SEEK_END)
            if look(self._root, path) != expected:
                draft.unlink()
                return False
            draft.replace(target)
            if appended := old.read():
                with target.open("ab") as new:
                    new.write(appended)
        return True

    def remove_drafts(self, changes: Sequence[Change]) -> None:
        for directory in {os.path.dirname(change.path) for change in changes}:
            draft = os.path.join(directory, self._draft_name.encode())
            if os.path.lexists(self._target(draft)):
                self._target(draft).unlink()


def _removes(change: Change) -> bool:
    """Whether the old thing has to go first, which a rename cannot do for a directory."""
    return change.after is None or is_directory(change.before) != is_directory(change.after)
