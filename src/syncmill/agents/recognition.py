"""Telling a CLI from another program of the same name, without running either."""

import mmap
import os
import shutil
from contextlib import suppress
from functools import cache


def find_marked(name: str, marks: tuple[str, ...]) -> str | None:
    """Return the first program of this name on PATH that bears one of the marks."""
    for folder in os.get_exec_path():
        found = shutil.which(name, path=folder or os.curdir)
        if found and bears_a_mark(found, marks):
            return found
    return None


def bears_a_mark(program: str | None, marks: tuple[str, ...]) -> bool:
    """True if one of these texts is in a program's real path or in its file, or if there are none to look for."""
    if not marks:
        return True
    if program is None:
        return False
    path = os.path.realpath(program)
    if any(mark in path for mark in marks):
        return True
    with suppress(OSError):
        return _holds_a_mark(path, os.stat(path).st_ctime_ns, marks)
    return False


@cache
def _holds_a_mark(path: str, _changed_at: int, marks: tuple[str, ...]) -> bool:
    """Search a file, once for each version of it, since a program can be hundreds of megabytes long."""
    # An empty file cannot be mapped.
    with (
        suppress(ValueError),
        open(path, "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
    ):
        return any(content.rfind(mark.encode()) >= 0 for mark in marks)
    return False
