"""Keeping what a person left in a workspace that no candidate holds: ignored or large files, stashes and commits."""

import filecmp
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from syncmill.snapshots.store import Store
from syncmill.system import files
from syncmill.system.git import Git
from syncmill.system.regex import regex
from syncmill.workspaces.capture.capture import Captured, uncaptured
from syncmill.workspaces.capture.edits import rescued_workspaces
from syncmill.workspaces.capture.oversize import set_aside
from syncmill.workspaces.capture.products import is_product
from syncmill.workspaces.included.included import is_rewritten_copy
from syncmill.workspaces.surroundings import strays
from syncmill.workspaces.workspace import Workspace

_AS_A_PATCH = ("--patch", "--binary", "--no-ext-diff", "--no-textconv", "--src-prefix=a/", "--dst-prefix=b/")
_LEFT_A_DETACHED_HEAD = regex(r"^checkout: moving from ([0-9a-f]{40,64}) to ", re.MULTILINE)


def rescue_leftovers(
    store: Store, name: str, workspace: Workspace, captured: Captured | None, *, with_products: bool = True
) -> Path | None:
    """Move what no candidate holds out of a workspace, to a folder of this name. Return that, if there was any."""
    kept = files.private_directory(rescued_workspaces(store)) / name
    if captured:
        _rescue_inside(store, workspace, captured, kept, with_products)
    # Such as what `git worktree add ../idea` makes.
    for path in list(strays(workspace.place, workspace.directory)):
        shutil.move(path, files.private_directory(kept / "beside-the-workspace"))
    return kept if kept.exists() else None


def _rescue_inside(store: Store, workspace: Workspace, captured: Captured, kept: Path, with_products: bool) -> None:
    here = workspace.directory

    def differs_from_checkout(name: bytes) -> bool:
        path = here / os.fsdecode(name)
        original = store.checkout.root / os.fsdecode(name)
        if is_rewritten_copy(workspace, path):
            return False
        return path.is_file() and not (original.is_file() and filecmp.cmp(path, original, shallow=False))

    names = {*uncaptured(workspace), *captured.products}
    if not with_products:
        folders = {directory.path for directory in store.directories(captured.tree)}
        names = {name for name in names if not is_product(here, name, folders)}
    set_aside(here, {*filter(differs_from_checkout, names), *captured.oversize}, kept)
    for name, patch in _work_set_aside(Git(here, {"GIT_DIR": here / ".git"}), Git(store.checkout.root)):
        (files.private_directory(kept) / f"{name}.patch").write_bytes(patch)


def _work_set_aside(git: Git, checkout_git: Git) -> Iterator[tuple[str, bytes]]:
    """Make a named patch of each stash, and of each line of commits that HEAD and the user's refs lack."""
    stashes = git.attempt("rev-list", "--walk-reflogs", "refs/stash", "--").stdout.split()
    for number, stash in enumerate(stashes):
        yield f"stash-{number}", git("stash", "show", "--include-untracked", *_AS_A_PATCH, stash)
    # The workspace began with the user's branches and tags.
    seen = {*checkout_git.line("for-each-ref", "--format=%(objectname)").split()}
    kept_elsewhere = "".join(f"^{commit}\n" for commit in (*seen, git.resolve("HEAD")) if commit).encode()
    for name, tip in _tips(git):
        if tip in seen:
            continue
        seen.add(tip)
        own_commits = git.attempt("rev-list", "-1", "--ignore-missing", tip, "--stdin", stdin=kept_elsewhere).stdout
        if not own_commits:
            continue
        # A history that shares nothing with HEAD's is compared with the empty tree.
        fork = git.attempt("merge-base", "HEAD", tip).stdout.strip() or git.line("hash-object", "-ttree", "--stdin")
        if patch := git("diff", *_AS_A_PATCH, fork, tip, "--"):
            yield name.replace("/", "%2F"), patch


def _tips(git: Git) -> Iterator[tuple[str, str]]:
    """List each place where commits can have been left, as a name and a commit."""
    for kind, folder in (("branch", "refs/heads"), ("tag", "refs/tags")):
        listed = git.attempt("for-each-ref", "--format=%(objectname) %(refname:lstrip=2)", folder).stdout
        for tip, name in map(bytes.split, listed.splitlines()):
            yield f"{kind}-{os.fsdecode(name)}", tip.decode()
    moves = os.fsdecode(git.attempt("log", "--walk-reflogs", "--format=%gs", "HEAD", "--").stdout)
    for commit in _LEFT_A_DETACHED_HEAD.findall(moves):
        yield f"detached-{commit[:8]}", commit
