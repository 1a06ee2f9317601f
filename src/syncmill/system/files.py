"""Writing and removing files so that a crash tears none."""

import fcntl
import os
import shutil
import stat
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from syncmill.system import debug


def private_directory(path: Path) -> Path:
    """Create a directory that only this user can enter, unless it exists, and return its path."""
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


@contextmanager
def scratch_directory(parent: Path | None = None) -> Iterator[Path]:
    """Make a temporary directory, and remove it afterwards.

    It is locked while in use, so that those which a killed process left can be told, and cleared here.
    """
    if parent is None:
        from tempfile import gettempdir

        parent = Path(gettempdir()).resolve()
    _clear_leftovers(parent)
    with ExitStack() as held:
        while True:
            path = private_directory(parent / f"syncmill-{os.urandom(6).hex()}")
            if _hold(path, held):
                break
        try:
            yield path
        finally:
            remove(path)


def _clear_leftovers(parent: Path) -> None:
    """Remove this user's scratch directories that no process holds."""
    for leftover in parent.glob("syncmill-" + "[0-9a-f]" * 12):
        with suppress(OSError), _opened(leftover) as descriptor:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.fstat(descriptor).st_uid == os.getuid():
                with debug.ignoring("clearing a scratch directory", OSError):
                    remove(leftover)


def _hold(directory: Path, held: ExitStack) -> bool:
    """Lock a new scratch directory. Return False if another process took it for a leftover first."""
    with suppress(FileNotFoundError):
        descriptor = held.enter_context(_opened(directory))
        with suppress(OSError):  # where a directory cannot be locked, as on NFS, none is cleared either
            fcntl.flock(descriptor, fcntl.LOCK_SH)
    return directory.exists()


@contextmanager
def _opened(path: Path | str, flags: int = os.O_DIRECTORY | os.O_NOFOLLOW) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY | flags)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def replace(path: Path, content: bytes) -> None:
    """Swap in new content at once, through a symlink and keeping the mode."""
    target = path.resolve()
    draft = target.with_name(f".syncmill-{os.urandom(6).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            file.write(content)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def flush(path: Path | str) -> None:
    """Have a file's content, or a directory's names, reach the disk."""
    with _opened(path, flags=0) as descriptor:
        os.fsync(descriptor)


def remove(path: Path) -> None:
    """Remove whatever is there, read-only directories too, following no link."""
    try:
        if not stat.S_ISDIR(path.lstat().st_mode):
            path.unlink()
            return
        try:
            shutil.rmtree(path)
        except PermissionError:
            make_writable(path)
            shutil.rmtree(path)
    except FileNotFoundError:
        pass


def copy_tree(source: Path, destination: Path) -> None:
    """Copy a directory with its modes, times and links.

    `cp` is several times as fast as shutil, and can share disk blocks.
    """
    if sys.platform == "darwin" and not os.path.lexists(destination):
        # Older versions of its `cp` fail where they cannot share, as between volumes, and GNU's has no `-c`.
        with debug.ignoring("cloning a directory", OSError):
            _copy(source, destination, ["-c"])
            return
        remove(destination)
    _copy(source, destination, ["--reflink=auto"] if sys.platform == "linux" else [])


def _copy(source: Path, destination: Path, options: list[str]) -> None:
    done = subprocess.run(["cp", "-pRP", *options, source, destination], capture_output=True, start_new_session=True)
    if done.returncode:
        raise OSError(done.stderr.decode(errors="replace").partition("\n")[0])


def make_writable(directory: Path) -> None:
    """Give the owner full access to a directory and to all those below it."""
    directory.chmod(stat.S_IMODE(directory.stat().st_mode) | 0o700)
    with os.scandir(directory) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                make_writable(Path(entry.path))


def tail(path: Path, size: int) -> str:
    """Return the last `size` bytes of a file as text."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - size))
        return file.read().decode(errors="replace")
