"""Copying a dependency directory so that nothing in the copy leads back to the checkout."""

import hashlib
import json
import os
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import quote, unquote

from syncmill.system import files
from syncmill.system.manifests import lookup, read_manifest
from syncmill.system.regex import regex
from syncmill.workspaces.dependencies.toolchains import uv, yarn

_CACHES = {"__pycache__", ".cache", ".vite", ".vite-temp", ".vitest", ".tmp", ".lock", ".pnpm-task-run-state-v1"}
# A package manager rewrites these when it has only checked that all is installed.
_CHECK_RECORDS = {".pnpm-workspace-state.json", ".pnpm-workspace-state-v1.json", "install-state.gz", uv.RECORD}
_NAMES_PATHS = regex(
    r"/\.?bin/[^/]+$|\.(pth|egg-link)$|/site-packages/_[^/]*\.py$"
    r"|/node_modules/\.(modules\.yaml|pnpm-workspace-state[^/]*)$|/etc/conda/[^/]+/[^/]+$"
    # Poetry lists an editable package's files by their whole paths, and deletes those when it installs it again.
    r"|\.dist-info/RECORD$"
)
_SCRIPT_MAX_BYTES = 1 << 20
_SHEBANG_MAX_BYTES = 127


class Moves:
    """Rewrites absolute paths, each by the longest prefix that has moved."""

    def __init__(self, places: Mapping[Path, Path]) -> None:
        self._places = {str(old): str(new) for old, new in places.items()}
        choices = "|".join(map(re.escape, sorted(self._places, key=len, reverse=True)))
        self._pattern = re.compile(rf"(?<![\w.~-])({choices})(?![^/\s\"':,;)])")

    def __call__(self, text: str) -> str:
        return self._pattern.sub(lambda found: self._places[found[1]], text)


def _entries(directory: str) -> Iterator[os.DirEntry[str]]:
    """Yield every file and link under a directory, but for tools' caches."""
    for entry in list(os.scandir(directory)):
        if entry.name not in _CACHES:
            if entry.is_dir(follow_symlinks=False):
                yield from _entries(entry.path)
            else:
                yield entry


def signature(path: Path) -> str:
    """Return a digest that changes when a file, or any file under a directory, does. Tools' caches do not count."""
    if not os.path.lexists(path):
        return "absent"
    if path.name in _CHECK_RECORDS:
        return "present"
    if path.is_dir() and not path.is_symlink():
        start = len(str(path))
        entries = (entry for entry in _entries(str(path)) if entry.name not in _CHECK_RECORDS)
        statuses = [(entry.path[start:], entry.stat(follow_symlinks=False)) for entry in entries]
    else:
        statuses = [("", path.lstat())]
    listing = sorted((name, status.st_size, status.st_mtime_ns, status.st_mode) for name, status in statuses)
    return hashlib.sha256(ascii(listing).encode()).hexdigest()


def copy_relocated(source: Path, destination: Path, moves: Moves) -> None:
    """Copy a directory or a file, and rewrite the paths in the copy's links, scripts and tools' records."""
    files.remove(destination)
    destination.parent.mkdir(parents=True, exist_ok=True)
    files.copy_tree(source, destination)
    if source.name in yarn.TABLES:
        table = os.fsdecode(source.read_bytes())
        files.replace(destination, os.fsencode(yarn.relocated_table(table, source.parent, destination.parent, moves)))
    if not source.is_dir():
        return
    for entry in _entries(str(destination)):
        if entry.is_symlink():
            link = Path(entry.path)
            _retarget(link, source / link.relative_to(destination), source, moves)
        elif entry.name == "direct_url.json":
            _move_origin(Path(entry.path), moves)
        elif _NAMES_PATHS.search(entry.path):
            _move_paths(Path(entry.path), destination, moves)


def _move_paths(path: Path, environment: Path, moves: Moves) -> None:
    """Rewrite the paths in a text file."""
    if path.parent.name == "bin" and path.stat().st_size > _SCRIPT_MAX_BYTES:
        return
    old = os.fsdecode(path.read_bytes())
    is_binary = "\0" in old
    new = old if is_binary else moves(old)
    if new != old:
        files.replace(path, os.fsencode(_with_usable_shebang(new, environment)))


def _move_origin(record: Path, moves: Moves) -> None:
    """Rewrite the URL of the folder that a Python package was installed from, and uv's times for it."""
    origin = read_manifest(record)
    url = origin.get("url")
    if isinstance(url, str) and url.startswith("file://"):
        old = unquote(url.removeprefix("file://"))
        if moves(old) != old:
            origin["url"] = "file://" + quote(os.fsencode(moves(old)))
            files.replace(record, json.dumps(origin).encode())
            times = record.with_name(uv.RECORD)
            if lookup(origin, "dir_info", "editable"):
                uv.carry_over(times, times, Path(old), Path(moves(old)))


def _retarget(link: Path, original: Path, source: Path, moves: Moves) -> None:
    """Point a copied link to its target's new place. A relative link within the copy is right already."""
    written = os.readlink(link)
    target = os.path.normpath(original.parent / written)
    if os.path.isabs(written) or not Path(target).is_relative_to(source):
        # An interpreter that is installed in the checkout has no counterpart in the workspace.
        is_interpreter = link.parent.name == "bin" and not Path(target).is_relative_to(source)
        link.unlink()
        link.symlink_to(target if is_interpreter else moves(target))


def _with_usable_shebang(script: str, environment: Path) -> str:
    """Have a script start through `sh` if need be: the kernel takes no long interpreter path, nor one with a space."""
    first, _, rest = script.partition("\n")
    is_unusable = " " in str(environment) or len(first) > _SHEBANG_MAX_BYTES
    if first.startswith(f"#!{environment}/bin/python") and is_unusable:
        python = shlex.quote(f"{environment}/bin/python")
        return f"#!/bin/sh\n'''exec' {python} \"$0\" \"$@\"\n' '''\n{rest}"
    return script
