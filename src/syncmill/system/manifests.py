"""Reading the files of package managers. One that is missing or broken is empty: its own tool will complain."""

import json
from pathlib import Path
from typing import Any


def read_text(path: Path) -> str:
    """Return a file's text, or nothing if it cannot be read."""
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""
    except OSError:
        return ""


def read_manifest(path: Path) -> dict[str, Any]:
    """Return the table in a JSON or TOML file."""
    text = read_text(path)
    if not text:
        return {}
    import tomllib

    try:
        content = json.loads(text) if path.suffix == ".json" else tomllib.loads(text)
    except (ValueError, RecursionError):
        return {}
    return content if isinstance(content, dict) else {}


def lookup(table: Any, *keys: str) -> Any:
    """Return the value under these keys of nested tables, or None."""
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table


def table_at(table: Any, *keys: str) -> dict[str, Any]:
    """Return the table under these keys, or an empty one."""
    found = lookup(table, *keys)
    return found if isinstance(found, dict) else {}


def entry_folders(package_json: Path) -> set[str]:
    """Return the first part of each path by which a Node package is imported, such as `dist`."""
    manifest = read_manifest(package_json)
    pending = [manifest.get(key) for key in ("main", "module", "types", "exports", "bin")]
    found = set()
    while pending:
        entry = pending.pop()
        if isinstance(entry, dict):
            pending += entry.values()
        elif isinstance(entry, list):
            pending += entry
        elif isinstance(entry, str):
            found.add(entry.removeprefix("./").partition("/")[0])
    return found - {"", ".", "..", "node_modules"}
