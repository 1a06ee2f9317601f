"""Noticing an agent's edits to its copies of the included files, which no patch carries."""

import hashlib
import json
import os
from pathlib import Path

from syncmill.system import files
from syncmill.workspaces.dependencies.relocate import signature
from syncmill.workspaces.workspace import Workspace

_RECORD = "included-as-copied"
_READ_MAX_BYTES = 64 << 10


def record_included(workspace: Workspace) -> None:
    """Note the state of the copies. Call it once they are made, and any paths in them are rewritten."""
    states = {name: _state(workspace.directory / name) for name in workspace.marked("included")}
    if states:
        files.replace(workspace.state / _RECORD, json.dumps(states).encode())


def edited_included(workspace: Workspace) -> list[bytes]:
    """List the copies that were changed or deleted since then."""
    names = workspace.marked("included")
    record = workspace.state / _RECORD
    if not names or not record.exists():
        return []
    states = json.loads(record.read_bytes())
    return [
        os.fsencode(name) for name in names if name in states and states[name] != _state(workspace.directory / name)
    ]


def _state(path: Path) -> str:
    """Describe a small file by its content, so that saving it unchanged is no edit, and anything else by its times."""
    try:
        if path.is_file() and path.stat().st_size <= _READ_MAX_BYTES:
            return hashlib.sha256(path.read_bytes()).hexdigest()
        return signature(path)
    except OSError:
        return "unreadable"
