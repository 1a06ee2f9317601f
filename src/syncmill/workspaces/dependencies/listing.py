"""Listing a dependency folder, and taking out of it what an attempt or a gate has left there."""

import os
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path

from syncmill.system import files
from syncmill.system.regex import regex

Listing = dict[str, str]
"""Each path within a file or folder, with a text that changes when it does. The empty path is that file or folder."""

FOLDER = "folder"
_CACHE = regex(
    r"(^|/)(\.cache|\.vite|\.vite-temp|\.vitest|\.tmp|\.lock|__pycache__|\.pnpm-[\w-]+-state[^/]*)(/|$)"
    r"|\.dist-info/uv_cache\.json$"
)
_RECORD = regex(
    r"(^|/)(\.package-lock\.json|\.modules\.yaml|\.pnpm/lock\.yaml|\.yarn-(integrity|state\.yml)|\.pnp\.[\w.]+"
    r"|install-state\.gz)$"
)


def is_cache(name: str) -> bool:
    return bool(_CACHE.search(name))


def is_record(name: str) -> bool:
    """True for a file in which an installer notes what it has installed."""
    return bool(_RECORD.search(name))


def _has_a_spare(name: str) -> bool:
    """True for what tools rewrite as they run. It is put back from a copy, so that the rest need not be made again."""
    return is_cache(name) or is_record(name)


def list_files(root: Path) -> Listing:
    """List a file, or a folder with all that it holds. Python's bytecode is left out, since it follows its source."""
    if not os.path.lexists(root):
        return {}
    if root.name == "install-state.gz":  # Yarn rewrites it when it has only checked that all is installed
        return {"": "0"}
    listing = {"": _describe("", root.lstat())}
    if listing[""] == FOLDER:
        for name, entry in walk(str(root)):
            if entry.name != "__pycache__" and not _is_bytecode(name):
                listing[name] = _describe(name, entry.stat(follow_symlinks=False))
    return listing


def walk(folder: str, prefix: str = "") -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Yield everything under a folder with its relative path, following no link."""
    for entry in list(os.scandir(folder)):
        name = prefix + entry.name
        yield name, entry
        if entry.is_dir(follow_symlinks=False):
            yield from walk(entry.path, name + "/")


def _is_bytecode(name: str) -> bool:
    return name.endswith(".pyc") and "__pycache__/" in name


def _describe(name: str, status: os.stat_result) -> str:
    if stat.S_ISDIR(status.st_mode):
        return FOLDER
    description = f"{status.st_size} {status.st_mtime_ns} {status.st_mode}"
    # Only the change time shows an edit that keeps the date, but it also moves with each new hard link to a file.
    if status.st_nlink > 1 or _has_a_spare(name):
        return description
    return f"{description} {status.st_ctime_ns}"


def size_of(description: str) -> int:
    """Return the size of a listed file."""
    return int(description.partition(" ")[0])


def differences(old: Listing, new: Listing) -> list[str]:
    """Name the paths that were added, changed or removed, each folder before what it holds."""
    return sorted({name for name, _ in old.items() ^ new.items()})


def copy_entry(source: Path, destination: Path) -> None:
    """Copy a file, a link or a folder with its times, in place of whatever is there."""
    files.remove(destination)
    destination.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir() and not source.is_symlink():
        shutil.copytree(source, destination, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    else:
        shutil.copy2(source, destination, follow_symlinks=False)


def save_caches(root: Path, listing: Listing, spare: Path) -> None:
    """Copy the files of a folder's caches and records to `spare`, from where `put_back` takes them."""
    for name, description in listing.items():
        if description != FOLDER and _has_a_spare(name):
            copy_entry(root / name, spare / name)


def put_back(root: Path, listing: Listing, changed: list[str], spare: Path) -> bool:
    """Undo these changes to a listed folder. Return False, and do nothing, if that takes making it again."""
    if any(name in listing and not _has_a_spare(name) for name in changed):
        return False
    # A folder goes before what it held, so that a link in its place is never followed.
    for name in changed:
        files.remove(root / name)
    for name in changed:
        if listing.get(name) == FOLDER:
            (root / name).mkdir()
        elif name in listing:
            copy_entry(spare / name, root / name)
    return True


def remove_bytecode(root: Path, since_ns: int) -> None:
    """Remove the bytecode that was written under a folder since some time."""
    for name, entry in walk(str(root)):
        if _is_bytecode(name) and entry.stat(follow_symlinks=False).st_ctime_ns >= since_ns:
            os.unlink(entry.path)
