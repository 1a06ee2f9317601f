"""Saving what an agent left in its workspace as its candidate."""

import errno
import os
import shutil
from pathlib import Path

from msgspec.structs import replace

from syncmill.model import Candidate, Failure
from syncmill.snapshots.store import Store
from syncmill.system import files
from syncmill.system.problem import Problem
from syncmill.system.text import name_some, path_name
from syncmill.workspaces.capture.capture import Captured, capture, without_copies
from syncmill.workspaces.capture.left_out import keep_left_out, left_out_folder, not_in_patch
from syncmill.workspaces.capture.oversize import set_aside
from syncmill.workspaces.workspace import Workspace

# Trouble with the disk, and not with the edits. Git quotes the system's words for it.
_DISK_TROUBLE = (os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT), os.strerror(errno.EROFS), "Out of diskspace")


def rescued_workspaces(store: Store) -> Path:
    """Return the directory for the files that could not be saved as a candidate."""
    return store.directory.with_name("rescued")


def save_edits(store: Store, workspace: Workspace, candidate: Candidate, base: str) -> Candidate:
    """Commit a workspace's files, and return the candidate with that commit.

    Files that git cannot take, or that are too large, are kept outside the pool instead, and the candidate fails.
    """
    kept = rescued_workspaces(store) / candidate.id
    try:
        captured = capture(store, workspace)
        set_aside(workspace.directory, captured.oversize, kept)
        if captured.left_out:
            work = without_copies(store, workspace, captured.left_out)
            keep_left_out(workspace, work, left_out_folder(store.logs_of(candidate.run), candidate))
        commit = store.commit(captured.tree, f"{candidate.id} by {candidate.agent}", base)
    except (Problem, OSError) as error:
        if any(words in str(error) for words in _DISK_TROUBLE):
            raise Problem(
                f"the edits of {candidate.id} cannot be saved yet: {error}",
                f"They are safe in {workspace.directory}. Put that right, and the next command saves them.",
            ) from None
        message = f"its edits could not be saved ({error})"
        if workspace.directory.is_dir():
            files.private_directory(kept.parent)
            moved_to = shutil.move(workspace.directory, kept)
            message += f"; its files are in {moved_to}"
        return replace(candidate, status="failed", failure=Failure("error", message))
    saved = with_commit(store, with_omissions(store, candidate, captured, kept), commit, base)
    # A repair begins without what the turn before it left out.
    left_out = {*saved.left_out, *not_in_patch(candidate.left_out, saved)}
    return replace(saved, left_out=tuple(sorted(left_out)))


def with_omissions(store: Store, candidate: Candidate, captured: Captured, kept: Path | str) -> Candidate:
    """Return the candidate with what its capture left out. `kept` is where the files are that were too large."""
    if captured.oversize:
        limit = f"`workspace.max_changed_bytes` ({store.max_changed_bytes:,})"
        message = f"its changes are over {limit}, so they lack {name_some(captured.oversize, 3)}, kept in {kept}"
        candidate = replace(candidate, status="failed", failure=Failure("output", message))
    return replace(candidate, left_out=tuple(map(path_name, captured.left_out)))


def with_commit(store: Store, candidate: Candidate, commit: str, base: str) -> Candidate:
    """Retain a commit, and return the candidate with it and with the size of its change."""
    store.retain(candidate.run, str(candidate.number), commit)
    size = store.size(base, commit)
    return replace(candidate, commit=commit, files=size.files, added=size.added, removed=size.removed)
