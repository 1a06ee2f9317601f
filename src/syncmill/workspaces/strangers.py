"""Keeping what a stranger's code leaves in a workspace from the user's own runs, and the other way round.

A reset keeps the dependencies, and cannot see all that was done to them, such as to their bytecode. So a workspace
starts from nothing whenever it passes to or from a run with a stranger's code.
"""

from pathlib import Path

from syncmill.system import files
from syncmill.workspaces.workspace import Workspace


def _record(home: Path) -> Path:
    # It lies beside the home, which a reset may remove.
    return home.with_suffix(".stranger")


def strangers_run_in(home: Path) -> str | None:
    """Return the run whose stranger's code was the last to be in a workspace, if any."""
    try:
        return _record(home).read_text()
    except FileNotFoundError:
        return None


def hand_over(workspace: Workspace, strangers_run: str | None) -> None:
    """Give a workspace to a run with a stranger's code, or with None to the user's own. Call it before a reset."""
    if strangers_run_in(workspace.home) == strangers_run:
        return
    workspace.clear()
    if strangers_run is None:
        _record(workspace.home).unlink()
    else:
        files.private_directory(workspace.home.parent)
        files.replace(_record(workspace.home), strangers_run.encode())
