"""Telling uv that a copied install of the project is as current as the user's.

uv builds a local package again when its manifests' change times differ from those that it recorded, and a build
needs the network. In a workspace the times always differ.
"""

import json
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from syncmill.system import files
from syncmill.system.manifests import lookup, read_manifest, table_at
from syncmill.workspaces.dependencies.toolchains.generated import have_same_content

RECORD = "uv_cache.json"
_DEFAULT_KEYS = ("pyproject.toml", "setup.py", "setup.cfg")
_BILLION = 10**9


def variables() -> dict[str, str]:
    """Return the variables that keep an edit in a workspace's packages from the user's, which uv would hard-link."""
    return {"UV_LINK_MODE": "copy"} if sys.platform == "linux" else {}


def carry_over(record: Path, copy: Path, source: Path, moved_source: Path) -> None:
    """Write the workspace's times into the `copy` of a record, if nothing that it stands for differs there."""
    if not copy.is_file() or copy.is_symlink():
        return
    recorded = read_manifest(record)
    names = _key_files(source)
    is_current = (
        recorded.get("timestamp") == _latest_change(source, names)
        and names == _key_files(moved_source)
        and have_same_content(source, moved_source, names)
    )
    if not is_current:
        return
    recorded["timestamp"] = _latest_change(moved_source, names)
    folders = table_at(recorded, "directories")
    for name in folders:
        folders[name] = _birth(moved_source / name)
    if recorded != read_manifest(copy):
        files.replace(copy, json.dumps(recorded).encode())


def force_a_build(copy: Path) -> None:
    """Have uv build a package again before it next runs a command."""
    files.remove(copy)


def _key_files(source: Path) -> list[str]:
    """List the files that uv watches in a package's folder."""
    keys = lookup(read_manifest(source / "pyproject.toml"), "tool", "uv", "cache-keys")
    names: list[str] = []
    for key in keys if isinstance(keys, list) else _DEFAULT_KEYS:
        pattern = key if isinstance(key, str) else lookup(key, "file")
        try:
            names += [str(path.relative_to(source)) for path in source.glob(pattern or "pyproject.toml")]
        except (ValueError, TypeError, NotImplementedError):
            return []
    return sorted({name for name in names if (source / name).is_file()})


def _latest_change(folder: Path, names: Sequence[str]) -> dict[str, int]:
    return _timestamp(max(((folder / name).stat().st_ctime_ns for name in names), default=0))


def _birth(folder: Path) -> Any:
    """Return what uv knows a folder by: the time that it was made, or its inode where that is not kept."""
    if not folder.is_dir():
        return None
    # Python does not give this time in nanoseconds.
    options = ["-f", "%.9FB"] if sys.platform == "darwin" else ["-c", "%.9W"]
    printed = subprocess.run(["stat", *options, folder], env={"PATH": "/usr/bin:/bin"}, capture_output=True).stdout
    digits = printed.strip().replace(b".", b"")
    if digits.isdigit() and int(digits):
        return _timestamp(int(digits))
    return folder.stat().st_ino


def _timestamp(nanoseconds: int) -> dict[str, int]:
    seconds, rest = divmod(nanoseconds, _BILLION)
    return {"secs_since_epoch": seconds, "nanos_since_epoch": rest}
