"""Looking through the directories of a used workspace that have changed since its last reset."""

import os
import stat
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from syncmill.system import files

# File times can lag the clock by a tick, or be rounded to whole seconds.
_CLOCK_SLACK_NS = 2 * 10**9
_SUSPECTS_MAX = 100

# Threads that take turns at each `lstat` spend longer handing over the interpreter than working.
_SWEEPING = threading.Lock()


def sweep(root: Path, directories: Sequence[bytes], stamp: os.stat_result, keep: Sequence[str]) -> list[bytes] | None:
    """Clear what git overlooks in tracked directories: a nested `.git`, a pipe, a lost permission.

    Return the paths within which something new may lie, since an entry that is made changes its directory's time.
    None means anywhere. `stamp` is of a file that the last reset wrote.
    """
    kept = {os.fsencode(root / path) for path in keep}
    tracked = {b"", *directories}
    with _SWEEPING:
        touched = _touched(bytes(root), directories, stamp)
        for directory in touched:
            path = os.path.join(bytes(root), directory)
            if path not in kept:  # a submodule that the set-up has fetched
                _clear_strays(path, kept, stamp.st_mode)

    suspects = {directory for directory in touched if directory}
    suspects.update(name for name in os.listdir(bytes(root)) if name not in tracked)
    # A folder that only leads to a dependency is not among the tracked ones.
    suspects.update(_outermost_untracked(os.fsencode(path), tracked) for path in keep)
    shares_the_clock = root.stat().st_dev == stamp.st_dev and stamp.st_mtime_ns <= time.time_ns()
    return sorted(suspects) if shares_the_clock and len(suspects) <= _SUSPECTS_MAX else None


def _touched(root: bytes, directories: Sequence[bytes], stamp: os.stat_result) -> list[bytes]:
    """List the tracked directories that have changed, and give each back its owner's permissions."""
    real = {b""}
    touched = []
    for directory in (b"", *directories):
        path = root + b"/" + directory
        try:
            status = os.lstat(path.rstrip(b"/"))
        except (FileNotFoundError, NotADirectoryError):
            continue
        # Never look through a directory that became a link.
        parent = directory.rpartition(b"/")[0]
        if not stat.S_ISDIR(status.st_mode) or parent not in real:
            continue
        real.add(directory)
        if status.st_ctime_ns >= stamp.st_mtime_ns - _CLOCK_SLACK_NS:
            touched.append(directory)
            if status.st_mode & 0o700 != 0o700:
                os.chmod(path, status.st_mode | 0o700)
    return touched


def _outermost_untracked(path: bytes, tracked: set[bytes]) -> bytes:
    while os.path.dirname(path) not in tracked:
        path = os.path.dirname(path)
    return path


def _clear_strays(directory: bytes, kept: set[bytes], new_file_mode: int) -> None:
    for entry in list(os.scandir(directory)):
        if entry.path not in kept and _is_stray(entry, new_file_mode):
            files.remove(Path(os.fsdecode(entry.path)))


def _is_stray(entry: os.DirEntry[bytes], new_file_mode: int) -> bool:
    """True for what a checkout would not have made, and `git clean` would leave."""
    if entry.name == b".git":
        return True
    if entry.is_file(follow_symlinks=False):
        # Git misses a chmod made within the second of the checkout.
        return bool((entry.stat().st_mode ^ new_file_mode) & 0o666)
    return not (entry.is_symlink() or entry.is_dir())
