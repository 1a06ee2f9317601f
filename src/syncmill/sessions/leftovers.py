"""Keeping what a person left in a workspace that no checkpoint holds: ignored or large files, stashes and branches."""

import filecmp
import os
from collections.abc import Iterator
from pathlib import Path

from syncmill.sessions.session import Session
from syncmill.snapshots.capture import Captured, uncaptured
from syncmill.snapshots.edits import rescued_workspaces
from syncmill.snapshots.oversize import set_aside
from syncmill.snapshots.store import Store
from syncmill.snapshots.workspace import Workspace
from syncmill.system import files
from syncmill.system.git import Git

_AS_A_PATCH = ("--patch", "--binary", "--no-ext-diff", "--no-textconv", "--src-prefix=a/", "--dst-prefix=b/")


def rescue_leftovers(store: Store, session: Session, workspace: Workspace, captured: Captured) -> Path | None:
    """Return where they are, if there were any."""
    here, kept = workspace.directory, rescued_workspaces(store) / f"session-{session.id}"

    def is_news(name: bytes) -> bool:
        path, original = (folder / os.fsdecode(name) for folder in (here, store.checkout.root))
        return path.is_file() and not (original.is_file() and filecmp.cmp(path, original, shallow=False))

    files.private_directory(kept.parent)
    set_aside(here, {*filter(is_news, uncaptured(workspace)), *captured.oversize}, kept)
    for name, patch in _work_set_aside(Git(here, {"GIT_DIR": here / ".git"})):
        (files.private_directory(kept) / f"{name}.patch").write_bytes(patch)
    return kept if kept.exists() else None


def _work_set_aside(git: Git) -> Iterator[tuple[str, bytes]]:
    for number, stash in enumerate(git.attempt("rev-list", "--walk-reflogs", "refs/stash", "--").stdout.split()):
        yield f"stash-{number}", git("stash", "show", "--include-untracked", *_AS_A_PATCH, stash)
    unmerged = git.attempt("for-each-ref", "--no-merged=HEAD", "--format=%(refname)", "refs/heads").stdout
    for branch in map(os.fsdecode, unmerged.splitlines()):
        if patch := git.attempt("diff", *_AS_A_PATCH, f"HEAD...{branch}", "--").stdout:
            yield "branch-" + branch.removeprefix("refs/heads/").replace("/", "%2F"), patch
