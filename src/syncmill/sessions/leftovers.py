"""Keeping what a person left in a workspace that no checkpoint holds: ignored files, stashes and other branches."""

import filecmp
import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from syncmill.sessions.session import Session
from syncmill.snapshots.edits import rescued_workspaces
from syncmill.snapshots.store import Store
from syncmill.snapshots.workspace import Workspace
from syncmill.system import files
from syncmill.system.git import Git

_AS_A_PATCH = ("--patch", "--binary", "--no-ext-diff", "--no-textconv", "--src-prefix=a/", "--dst-prefix=b/")


def rescue_leftovers(store: Store, session: Session, workspace: Workspace, ignored: Sequence[bytes]) -> Path | None:
    """Return where they are, if there were any."""
    here, kept = workspace.directory, rescued_workspaces(store) / f"session-{session.id}"
    for name in (*map(os.fsdecode, ignored), *workspace.marked("included")):
        original = store.checkout.root / name
        if (here / name).is_file() and not (original.is_file() and filecmp.cmp(here / name, original, shallow=False)):
            files.private_directory((kept / name).parent)
            shutil.copy2(here / name, kept / name)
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
