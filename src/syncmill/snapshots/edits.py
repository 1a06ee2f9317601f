"""Saving what an agent left in its workspace as its candidate."""

import shutil
from pathlib import Path

from msgspec.structs import replace

from syncmill.model import Candidate, Failure
from syncmill.snapshots.capture import capture
from syncmill.snapshots.store import Store
from syncmill.snapshots.workspace import Workspace
from syncmill.system import files
from syncmill.system.problem import Problem
from syncmill.system.text import path_name


def rescued_workspaces(store: Store) -> Path:
    return store.directory.with_name("rescued")


def save_edits(store: Store, workspace: Workspace, candidate: Candidate, base: str) -> Candidate:
    """Files that git cannot take are moved out of the pool instead, and the candidate fails."""
    try:
        tree, left_out = capture(store, workspace)
        commit = store.commit(tree, f"{candidate.id} by {candidate.agent}", base)
    except (Problem, OSError) as error:
        message = f"its edits could not be saved ({error})"
        if workspace.directory.is_dir():
            kept = files.private_directory(rescued_workspaces(store)) / candidate.id
            message += f"; its files are in {shutil.move(workspace.directory, kept)}"
        return replace(candidate, status="failed", failure=Failure("error", message))
    return with_commit(store, replace(candidate, left_out=tuple(map(path_name, left_out[:100]))), commit, base)


def with_commit(store: Store, candidate: Candidate, commit: str, base: str) -> Candidate:
    store.retain(candidate.run, str(candidate.number), commit)
    size = store.size(base, commit)
    return replace(candidate, commit=commit, files=size.files, added=size.added, removed=size.removed)
