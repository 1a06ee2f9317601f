"""Copying a dependency directory so that nothing in the copy leads back to the checkout."""

import hashlib
import os
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path

from syncmill.system import files

_CACHES = {"__pycache__", ".cache", ".vite", ".vite-temp", ".vitest", ".tmp", ".lock"}
_NAMES_PATHS = re.compile(r"/\.?bin/[^/]+$|\.(pth|egg-link)$|/direct_url\.json$|/site-packages/_[^/]*\.py$")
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
    if path.is_dir() and not path.is_symlink():
        statuses = [(entry.path, entry.stat(follow_symlinks=False)) for entry in _entries(str(path))]
    else:
        statuses = [("", path.lstat())]
    listing = sorted((name, status.st_size, status.st_mtime_ns, status.st_mode) for name, status in statuses)
    return hashlib.sha256(ascii(listing).encode()).hexdigest()


def copy_relocated(source: Path, destination: Path, moves: Moves) -> None:
    """Copy a directory, and rewrite the paths in the copy's links, scripts and `.pth` files."""
    files.remove(destination)
    destination.parent.mkdir(parents=True, exist_ok=True)
    files.copy_tree(source, destination)
    for entry in _entries(str(destination)):
        path = Path(entry.path)
        if entry.is_symlink():
            _retarget(path, source / path.relative_to(destination), source, moves)
        elif _NAMES_PATHS.search(entry.path) and entry.stat().st_size < _SCRIPT_MAX_BYTES:
            old = os.fsdecode(path.read_bytes())
            is_binary = "\0" in old
            new = old if is_binary else moves(old)
            if new != old:
                files.replace(path, os.fsencode(_with_usable_shebang(new, destination)))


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
