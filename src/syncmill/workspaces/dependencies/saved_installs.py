"""Keeping what an agent installed with its candidate, and laying that over any workspace's dependencies."""

import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path

from syncmill.system import files
from syncmill.system.regex import regex
from syncmill.workspaces.dependencies.listing import copy_entry, walk
from syncmill.workspaces.dependencies.packages import python_packages
from syncmill.workspaces.dependencies.relocate import Moves

_POINTER = regex(r"\.(pth|egg-link)$|^(__editable__|direct_url|\.modules)")
_INDEX = "index.json"
_SCRIPT_MAX_BYTES = 1 << 20


def save_installs(kept: Mapping[str, list[str]], locate: Callable[[str], Path], workspace: Path, saved: Path) -> None:
    """Copy these paths of each dependency folder to `saved`. `locate` finds a folder in the workspace by its name."""
    files.private_directory(saved)
    folders = []
    for number, (name, paths) in enumerate(kept.items()):
        root = locate(name)
        paths = _outermost(paths)
        folders.append({"name": name, "root": str(root), "paths": paths})
        for path in paths:
            if os.path.lexists(root / path) and _is_within(root, path):
                copy_entry(root / path, saved / str(number) / path)
    # The index comes last, so that what a crash leaves is never laid.
    files.replace(saved / _INDEX, json.dumps({"workspace": str(workspace), "folders": folders}).encode())


def lay_installs(saved: Path, locate: Callable[[str], Path | None], workspace: Path) -> list[str]:
    """Lay saved installs over a workspace's dependencies, and name the folders that they went into."""
    if not (saved / _INDEX).exists():  # their run was pruned
        return []
    index = json.loads((saved / _INDEX).read_bytes())
    laid = []
    for number, folder in enumerate(index["folders"]):
        root = locate(folder["name"])
        if root is None:
            continue
        moves = Moves({Path(index["workspace"]): workspace, Path(folder["root"]): root})
        _uninstall_other_versions(root, saved / str(number))
        for path in folder["paths"]:
            source = saved / str(number) / path
            if not _is_within(root, path):
                continue
            if os.path.lexists(source):
                copy_entry(source, root / path)
                _relocate(root / path, moves)
            else:
                _uninstall(root, path)
        laid.append(folder["name"])
    return laid


def _outermost(paths: list[str]) -> list[str]:
    """Drop each path that lies in another of them."""
    unique = set(paths)
    return sorted(path for path in unique if unique.isdisjoint(map(str, Path(path).parents)))


def _is_within(root: Path, path: str) -> bool:
    """False if a link on the way to a path leads out of the folder, as one to a package of the project does."""
    return not path or (root / path).parent.resolve().is_relative_to(root.resolve())


def _uninstall_other_versions(root: Path, saved: Path) -> None:
    """Remove the Python packages that saved ones replace. The user may have installed any version since."""

    def entries(environment: Path) -> list[str]:
        return [str(path.relative_to(environment)) for path in environment.glob("lib/python*/site-packages/*")]

    replaced = {package.place for package in python_packages(saved, entries(saved))}
    if not replaced:
        return
    for package in python_packages(root, entries(root)):
        if package.place in replaced:
            for path in package.paths:
                _uninstall(root, path)


def _uninstall(root: Path, path: str) -> None:
    """Remove a path, and the folders that this leaves empty, since Python would import those."""
    if not _is_within(root, path):
        return
    files.remove(root / path)
    for parent in Path(path).parents[:-1]:
        folder = root / parent
        if folder.name == "site-packages" or not folder.is_dir() or set(os.listdir(folder)) - {"__pycache__"}:
            break
        files.remove(folder)


def _relocate(path: Path, moves: Moves) -> None:
    """Rewrite the paths of the workspace where they were installed, in links and in the files that start programs."""
    paths = [path]
    if path.is_dir() and not path.is_symlink():
        paths = [Path(entry.path) for _, entry in walk(str(path)) if not entry.is_dir(follow_symlinks=False)]
    for file in paths:
        if file.is_symlink():
            target = moves(os.readlink(file))
            file.unlink()
            file.symlink_to(target)
        elif _may_name_paths(file):
            status = file.stat()
            old = os.fsdecode(file.read_bytes())
            if "\0" not in old and moves(old) != old:
                files.replace(file, os.fsencode(moves(old)))
                os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))


def _may_name_paths(file: Path) -> bool:
    is_pointer = bool(_POINTER.search(file.name))
    is_script = file.parent.name in ("bin", ".bin")
    return (is_pointer or is_script) and file.stat().st_size < _SCRIPT_MAX_BYTES
