"""Keeping what was left out of a candidate with its run's logs, since the workspace's next reset removes it."""

import errno
import os
import shutil
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from syncmill.model import Candidate
from syncmill.system import debug, files
from syncmill.workspaces.capture.by_products import is_by_product

if TYPE_CHECKING:
    from syncmill.workspaces.workspace import Workspace

MOST_FILES = 2000
MOST_BYTES = 20 << 20


def left_out_folder(logs: Path, candidate: Candidate) -> Path:
    """Return the folder, among a run's logs, for what was left out of one of its candidates."""
    return logs / f"left-out-{candidate.number}"


def not_in_patch(names: Iterable[str], candidate: Candidate) -> list[str]:
    """List those of the files and folders that were left out earlier which a candidate has not brought in since."""

    def has_arrived(name: str) -> bool:
        return any(path == name or (name.endswith("/") and path.startswith(name)) for path in candidate.files)

    return [name for name in names if not has_arrived(name)]


def keep_left_out(workspace: "Workspace", names: Iterable[bytes], destination: Path) -> None:
    """Copy files and folders out of a workspace, each whole or not at all, the smallest first, up to the limits."""
    paths = [workspace.directory / os.fsdecode(name) for name in names]
    groups = [list(islice(_work_in(path), MOST_FILES + 1)) for path in paths if workspace.holds(path)]
    files_left = MOST_FILES
    bytes_left = MOST_BYTES
    for group in sorted(groups, key=_size):
        if len(group) > files_left or _size(group) > bytes_left:
            continue
        files_left -= len(group)
        bytes_left -= _size(group)
        for path in group:
            _copy(path, destination, path.relative_to(workspace.directory))


def _work_in(top: Path) -> Iterator[Path]:
    """Yield the files and links at or under a path, but for by-products and a repository's history."""
    paths = [top]
    while paths:
        path = paths.pop()
        if path.name == ".git" or is_by_product(path):
            continue
        if os.path.islink(path) or os.path.isfile(path):
            yield path
        elif os.path.isdir(path) and os.access(path, os.R_OK | os.X_OK):
            paths += path.iterdir()


def _size(paths: list[Path]) -> int:
    return sum(path.lstat().st_size for path in paths)


def _copy(source: Path, destination: Path, name: Path) -> None:
    """Copy a file or a link in place of what an earlier turn left there. A link of that turn is never followed."""
    try:
        files.private_directory(destination.parent)
        for parent in reversed(name.parents):
            folder = destination / parent
            if folder.is_symlink() or folder.is_file():
                folder.unlink()
            files.private_directory(folder)
        files.remove(destination / name)
        shutil.copy2(source, destination / name, follow_symlinks=False)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise
        debug.log("ignored", "keeping %s, which was left out: %s", source, error)
